package dump

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/sshtest"
)

// localAgent runs scripts in a real shell, and cuts their output as SSM does.
func localAgent(dir string) Agent {
	return func(ctx context.Context, _, script string) (string, error) {
		cmd := exec.CommandContext(ctx, "sh", "-c", script)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+dir)
		output, err := cmd.Output()
		return string(output[:min(len(output), 24000)]), err
	}
}

func TestAgentScriptsInARealShell(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	remote, err := openAgentShell(t.Context(), localAgent(dir), "i-1")
	if err != nil {
		t.Fatal(err)
	}
	noise := make([]byte, 3*pieceSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	line := strings.Repeat("x", 999) + "\n"
	for name, c := range map[string]struct {
		content, want string
		err           error
	}{
		"empty":        {},
		"many pieces":  {content: string(noise), want: string(noise)},
		"at the limit": {content: strings.Repeat("x", agentTail), want: strings.Repeat("x", agentTail)},
		"too long":     {strings.Repeat(line, 2000), strings.Repeat(line, agentTail/len(line)), errOnlyTail},
	} {
		if err := os.WriteFile(filepath.Join(dir, "log"), []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		var got bytes.Buffer
		if err := remote.run(t.Context(), "cat log", &got); !errors.Is(err, c.err) || got.String() != c.want {
			t.Errorf("%s: got %d bytes, want %d: %v", name, got.Len(), len(c.want), err)
		}
	}
	remote.close(t.Context())
	if _, err := os.Stat(remote.dir); err == nil {
		t.Errorf("%s is left", remote.dir)
	}
}

func TestTheAgentIsOnlyAFallback(t *testing.T) {
	l := newLab(t)
	local := localAgent(t.TempDir())
	l.Agent = func(ctx context.Context, instance, script string) (string, error) {
		if instance != "registered" {
			return "", fmt.Errorf("%s is denied", instance)
		}
		// The commands for a real machine must not run on this one.
		if _, rest, isCommand := strings.Cut(script, ".err; } |"); isCommand {
			script = "echo text |" + rest
		}
		return local(ctx, instance, script)
	}
	l.expect(t.Context(), "other: SSH: the machine has no address; through the cloud's agent: other is denied",
		l.machine("well", Worker, &sshtest.Server{Run: answer}), Machine{ID: "registered", Dir: "192.0.2.1"}, Machine{ID: "other", Dir: "other"})
	l.expectCounts(map[string]int{"well": filesOfAnswer, "192.0.2.1": len(everywhere)})
}

// damagedPiecesAreRefused checks that a first piece is accepted exactly if it is whole.
func damagedPiecesAreRefused(t *rapid.T) {
	data := rapid.SliceOfN(rapid.Byte(), 1, 200).Draw(t, "data")
	whole := fmt.Sprintf("%d\n%s", len(data), base64.StdEncoding.EncodeToString(data))
	output := whole[:rapid.IntRange(0, len(whole)).Draw(t, "length")]
	if _, got, err := parseFirstPiece(output); (err == nil) != (output == whole) || err == nil && !bytes.Equal(got, data) {
		t.Fatalf("%q gave %q, %v", output, got, err)
	}
	if size, got, err := parseFirstPiece(string(data)); err == nil && (size > maxPacked || len(got) > size) {
		t.Fatalf("%q gave %d of %d bytes", data, len(got), size)
	}
	_ = unpack(io.Discard, data) // It must not panic.
}

func TestPieces(t *testing.T) { rapid.Check(t, damagedPiecesAreRefused) }

func FuzzPieces(f *testing.F) { f.Fuzz(rapid.MakeFuzz(damagedPiecesAreRefused)) }

func TestAgentKeepsStandardErrorOnlyOfAFailure(t *testing.T) {
	t.Parallel()
	remote, err := openAgentShell(t.Context(), localAgent(t.TempDir()), "i-1")
	if err != nil {
		t.Fatal(err)
	}
	for end, want := range map[string]string{"true": "text\n", "false": "text\nwarning\n"} {
		var got strings.Builder
		err := remote.run(t.Context(), "echo warning >&2; echo text; "+end, &got)
		if err != nil || got.String() != want {
			t.Errorf("a command that ends with %s gave %q, %v", end, got.String(), err)
		}
	}
}
