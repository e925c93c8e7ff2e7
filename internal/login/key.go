package login

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/crypto/ssh"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

const maxKeyFile = 64 << 10

// GenerateKey writes a new private key to path, unless a key is there.
func GenerateKey(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return fmt.Errorf("making an SSH key: %w", err)
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return fmt.Errorf("encoding an SSH key: %w", err)
	}
	return safefile.Write(path, pem.EncodeToMemory(block), 0o600)
}

// PublicKey returns one clean authorized_keys line: the public key's if its path is
// given, else the private key's. If both are given, they must be a pair.
func PublicKey(privatePath, publicPath string) ([]byte, error) {
	var derived, given ssh.PublicKey
	var err error
	if privatePath != "" {
		derived, err = fromPrivate(privatePath)
		if err != nil {
			return nil, fmt.Errorf("the SSH private key %s: %w", privatePath, err)
		}
	}
	if publicPath == "" {
		return ssh.MarshalAuthorizedKey(derived), nil
	}
	data, err := readSSHKey(publicPath)
	if err == nil {
		given, _, _, _, err = ssh.ParseAuthorizedKey(data)
	}
	if err != nil {
		return nil, fmt.Errorf("the SSH public key %s: %w", publicPath, err)
	}
	if derived != nil && !bytes.Equal(derived.Marshal(), given.Marshal()) {
		return nil, fmt.Errorf("the SSH keys %s and %s are not a pair: name the private key alone, or its own public key", privatePath, publicPath)
	}
	return ssh.MarshalAuthorizedKey(given), nil
}

// ReadableKey returns path if other programs can read the private key there as it
// is. Otherwise it writes the key to copyPath without its byte order mark, and returns that.
// The key is masked from then on.
func ReadableKey(path, copyPath string) (string, error) {
	clean, err := readSSHKey(path)
	if err != nil {
		return "", fmt.Errorf("the SSH private key %s: %w", path, err)
	}
	redact.Add(string(clean))
	if raw, err := os.ReadFile(path); err == nil && bytes.HasPrefix(raw, clean) {
		return path, nil
	}
	return copyPath, safefile.Write(copyPath, append(clean, '\n'), 0o600)
}

func fromPrivate(path string) (ssh.PublicKey, error) {
	data, err := readSSHKey(path)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(data)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errors.New("it has a passphrase, which kops cannot enter; use a key without one, or name none")
	}
	if err != nil {
		return nil, err
	}
	return signer.PublicKey(), nil
}

func readSSHKey(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if len(data) > maxKeyFile {
		return nil, fmt.Errorf("it is over %d KiB, which no key is", maxKeyFile>>10)
	}
	return []byte(logs.DecodeBytes(data)), err
}
