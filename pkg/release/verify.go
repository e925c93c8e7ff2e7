package release

import (
	"bytes"
	"context"
	"debug/elf"
	"debug/macho"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"runtime"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
)

var checksumLine = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*([0-9a-fA-F]{64})(?:[ \t]+\*?(\S*))?\s*$`)

var errNoChecksum = fetch.Permanent(errors.New("no SHA-256 is published beside it; --allow-missing-checksum accepts it without one"))

// needsChecksum reports whether a program from address is refused without a published checksum.
func (c *Client) needsChecksum(address string) bool {
	return !c.options.AllowMissingChecksum && !isLocal(address)
}

// Checksum returns the SHA-256 that is published beside the file at address, or "" if there is none.
func (c *Client) Checksum(ctx context.Context, address string) (sum string, err error) {
	_, err = c.transport.firstOf(ctx, "a checksum", c.transport.mirrorsOfFile(address), func(ctx context.Context, address string) (err error) {
		sum, err = c.transport.checksum(ctx, address)
		return err
	})
	return sum, err
}

// checksum returns the SHA-256 that is published for address, or "" if none is.
func (t *transport) checksum(ctx context.Context, address string) (string, error) {
	list := terraformZip.ReplaceAllString(address, "${1}_SHA256SUMS")
	if list == address {
		list += ".sha256"
	}
	body, _, err := t.readSmall(ctx, list)
	if isMissing(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("reading its checksum: %w", err)
	}
	return parseChecksum(body, path.Base(address))
}

// parseChecksum reads a lone hash, or sha256sum's list of several.
func parseChecksum(body []byte, name string) (string, error) {
	lines := checksumLine.FindAllSubmatch(body, -1)
	for _, m := range lines {
		if len(lines) == 1 || string(m[2]) == name {
			return strings.ToLower(string(m[1])), nil
		}
	}
	return "", fetch.Permanent(fmt.Errorf("its checksum file holds no SHA-256 for it: %.40q", body))
}

// rejectPage refuses what proxies and buckets send, with status 200, in place of a file.
func rejectPage(start []byte) error {
	if bytes.HasPrefix(bytes.TrimLeft(start, "\ufeff \t\r\n"), []byte("<")) {
		return fetch.Permanent(errors.New("the answer is a web page, not the file"))
	}
	return nil
}

var elfMachines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// checkProgram checks that path is a whole program for this machine. A script
// passes only if it matched a published checksum.
func checkProgram(path string, checksummed bool) error {
	file, err := os.Open(path)
	if err != nil {
		return onDisk(err)
	}
	defer file.Close()
	if program, err := elf.NewFile(file); err == nil {
		if want, known := elfMachines[runtime.GOARCH]; known && program.Machine != want {
			return fetch.Permanent(fmt.Errorf("the program is for %s, not for this machine", program.Machine))
		}
		return nil
	}
	if _, err := macho.NewFile(file); err == nil {
		return nil
	}
	start := make([]byte, 512)
	n, _ := file.ReadAt(start, 0) // A short file gives fewer bytes to check.
	if checksummed && bytes.HasPrefix(start, []byte("#!")) {
		return nil
	}
	if err := rejectPage(start[:n]); err != nil {
		return err
	}
	return fetch.Permanent(errors.New("the file is not a program"))
}
