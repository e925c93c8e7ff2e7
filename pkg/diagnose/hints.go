package diagnose

import (
	"bytes"
	"encoding/binary"
)

// A hintSet finds out in one pass whether a line holds any of many strings. It
// looks at a string only where the line has the four bytes that start it.
type hintSet struct {
	// starts has a bit for the hash of each start.
	starts  [1 << 10]uint64
	byStart map[uint32][][]byte
}

const startLength = 4

var (
	hints = func() *hintSet {
		var all []string
		for _, r := range rules {
			for _, pattern := range r.patterns {
				all = append(all, pattern.hint)
			}
		}
		for _, p := range passes {
			all = append(all, p.hint)
		}
		return newHintSet(all...)
	}()
	// errorHints lets through the lines that may be errors, by their words or by the severity in a klog header.
	errorHints = errorFilter{newHintSet("rror: ", "ERROR: ", "atal: ", "panic: ", "FAIL")}
)

func hash(start uint32) uint32 { return start * 2654435761 >> 16 }

// newHintSet takes strings of at least startLength bytes.
func newHintSet(strings ...string) *hintSet {
	set := &hintSet{byStart: map[uint32][][]byte{}}
	for _, s := range strings {
		start := binary.LittleEndian.Uint32([]byte(s))
		set.starts[hash(start)/64] |= 1 << (hash(start) % 64)
		set.byStart[start] = append(set.byStart[start], []byte(s))
	}
	return set
}

func (s *hintSet) anyIn(line []byte) bool {
	for ; len(line) >= startLength; line = line[1:] {
		start := binary.LittleEndian.Uint32(line)
		if h := hash(start); s.starts[h/64]&(1<<(h%64)) == 0 {
			continue
		}
		for _, hint := range s.byStart[start] {
			if bytes.HasPrefix(line, hint) {
				return true
			}
		}
	}
	return false
}

type errorFilter struct{ words *hintSet }

func (f errorFilter) anyIn(line []byte) bool {
	for _, severity := range []byte("EF") {
		if i := bytes.IndexByte(line, severity); i >= 0 && i+6 < len(line) && line[i+5] == ' ' && (line[i+1] == '0' || line[i+1] == '1') {
			return true
		}
	}
	return f.words.anyIn(line)
}
