package dump

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
)

// An Agent runs a POSIX shell script as root on an instance, through the cloud's API. It returns the script's standard
// output, of which it must keep at least the first 24,000 characters, as AWS Systems Manager does.
type Agent func(ctx context.Context, instance, script string) (string, error)

const (
	// pieceSize is 23,100 characters in lines of base64.
	pieceSize = 17100
	// agentTail is how much of an output's end is fetched. A log of this size compresses to about six pieces.
	agentTail = 1 << 20
	// maxPacked allows for output that gzip cannot shrink.
	maxPacked = agentTail + 4096
)

var errOnlyTail = errors.New("only its last MiB was fetched")

// An agentShell compresses each command's output into a file on the machine, and reads that file in pieces.
type agentShell struct {
	agent         Agent
	instance, dir string
	files         atomic.Int64
}

var temporaryDir = regexp.MustCompile(`^(/[\w-][\w.-]*)*/nodelogs\.\w+$`)

func openAgentShell(ctx context.Context, agent Agent, instance string) (*agentShell, error) {
	output, err := agent(ctx, instance, "mktemp -d -t nodelogs.XXXXXXXX")
	if err != nil {
		return nil, err
	}
	dir := strings.TrimSpace(output)
	if !temporaryDir.MatchString(dir) {
		return nil, fmt.Errorf("mktemp printed %.100q", output)
	}
	return &agentShell{agent: agent, instance: instance, dir: dir}, nil
}

func (s *agentShell) close(ctx context.Context) {
	_, _ = s.agent(ctx, s.instance, "rm -r "+s.dir) // Only root can read what stays.
}

func (s *agentShell) run(ctx context.Context, command string, w io.Writer) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	path := fmt.Sprintf("%s/%d", s.dir, s.files.Add(1))
	// One byte more than agentTail shows that the output was longer.
	pack := fmt.Sprintf("{ (%s) 2>%s.err || cat %[2]s.err; } | tail -c %d | gzip >%[2]s", command, path, agentTail+1)
	output, err := s.agent(ctx, s.instance, fmt.Sprintf("%s\nwc -c <%s\n%s", pack, path, readPiece(path, 0)))
	if err != nil {
		return err
	}
	size, packed, err := parseFirstPiece(output)
	for err == nil && len(packed) < size {
		output, err = s.agent(ctx, s.instance, readPiece(path, len(packed)))
		if err == nil {
			packed, err = appendPiece(packed, output, size)
		}
	}
	if err != nil {
		return err
	}
	return unpack(w, packed)
}

func readPiece(path string, offset int) string {
	return fmt.Sprintf("tail -c +%d %s | head -c %d | base64", offset+1, path, pieceSize)
}

// parseFirstPiece reads a line with the file's size, and then the first piece.
func parseFirstPiece(output string) (size int, packed []byte, err error) {
	line, piece, _ := strings.Cut(output, "\n")
	size, err = strconv.Atoi(strings.TrimSpace(line))
	if err != nil || size <= 0 || size > maxPacked {
		return 0, nil, fmt.Errorf("the machine gave %.40q as the size", line)
	}
	packed, err = appendPiece(nil, piece, size)
	return size, packed, err
}

func appendPiece(packed []byte, piece string, size int) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(piece)
	if want := min(pieceSize, size-len(packed)); err != nil || len(data) != want {
		return nil, fmt.Errorf("the piece at byte %d of %d is damaged", len(packed), size)
	}
	return append(packed, data...), nil
}

// unpack writes the output. If that had lost its start, it leaves out the first line, which could hold half a secret.
func unpack(w io.Writer, packed []byte) error {
	open := func() (io.Reader, error) {
		text, err := gzip.NewReader(bytes.NewReader(packed))
		return io.LimitReader(text, agentTail+1), err
	}
	// The first pass only measures, so that the text is never in memory.
	text, err := open()
	var size int64
	if err == nil {
		size, err = io.Copy(io.Discard, text)
	}
	if err != nil {
		return fmt.Errorf("decompressing: %w", err)
	}
	text, _ = open() // It has just worked.
	lines := bufio.NewReader(text)
	for partial := size > agentTail; partial; {
		_, err = lines.ReadSlice('\n')
		partial = errors.Is(err, bufio.ErrBufferFull)
	}
	_, err = lines.WriteTo(w)
	if err == nil && size > agentTail {
		return errOnlyTail
	}
	return err
}
