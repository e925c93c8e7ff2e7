package redact

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sync"
)

const (
	// shortestKnown keeps values such as "true" from being masked wherever they occur. It is also the length of a prefix.
	shortestKnown = 6
	// Overlap is the length of the longest pattern. A longer value is known by its pieces.
	Overlap = 1 << 10
	// filterBits gives a filter of 512 KiB, which passes one place in 40 with 100,000 patterns.
	filterBits = 22
)

var seed = maphash.MakeSeed()

// A valueSet finds any of its values at a cost that hardly depends on their number. A bit filter on a pattern's prefix
// rejects most places in a text, and the others are hashed at each length that has the prefix. The set keeps only hashes,
// so a large value takes little memory. The zero value is ready, and it is safe for concurrent use.
type valueSet struct {
	mu     sync.RWMutex
	filter [1 << filterBits / 64]uint64
	// lengths has those of the patterns with each prefix, in ascending order.
	lengths map[uint64][]uint16
	// encoded says for each pattern's hash whether the pattern is a piece of base64.
	encoded map[uint64]bool
	// added has the hash of each value.
	added map[uint64]bool
}

// add ignores what is shorter than shortestKnown.
func (s *valueSet) add(value string) {
	if s.isNew(value) {
		s.insert(value, patternsOf(value))
	}
}

func (s *valueSet) isNew(value string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(value) >= shortestKnown && !s.added[maphash.String(seed, value)]
}

func (s *valueSet) insert(value string, patterns []pattern) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.added == nil {
		s.lengths = map[uint64][]uint16{}
		s.encoded = map[uint64]bool{}
		s.added = map[uint64]bool{}
	}
	s.added[maphash.String(seed, value)] = true
	for _, p := range patterns {
		prefix := prefixOf([]byte(p.text[:shortestKnown]))
		word, bit := filterPlace(prefix)
		s.filter[word] |= bit
		length := uint16(len(p.text))
		i, found := slices.BinarySearch(s.lengths[prefix], length)
		if !found {
			s.lengths[prefix] = slices.Insert(s.lengths[prefix], i, length)
		}
		s.encoded[maphash.String(seed, p.text)] = p.encoded
	}
}

const prefixMask = 1<<(8*shortestKnown) - 1

func prefixOf(text []byte) uint64 {
	var eight [8]byte
	copy(eight[:], text)
	return binary.LittleEndian.Uint64(eight[:]) & prefixMask
}

// filterPlace uses Fibonacci hashing.
func filterPlace(prefix uint64) (word, bit uint64) {
	place := prefix * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return place / 64, 1 << (place % 64)
}

// nextCandidate returns the first place from i on that passes the filter, or is too near the end to be tried.
func (s *valueSet) nextCandidate(text []byte, i int) int {
	for ; i+8 <= len(text); i++ {
		word, bit := filterPlace(binary.LittleEndian.Uint64(text[i:i+8]) & prefixMask)
		if s.filter[word]&bit != 0 {
			break
		}
	}
	return i
}

// find appends the places of the values in text to hits. A piece of base64 counts with all the base64 around it.
func (s *valueSet) find(text []byte, hits []hit) []hit {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.added == nil {
		return hits
	}
	first := len(hits)
	var run span
	for i := s.nextCandidate(text, 0); i+shortestKnown <= len(text); i = s.nextCandidate(text, i+1) {
		length, encoded := s.longestAt(text[i:])
		found := span{i, i + length}
		if !found.found() {
			continue
		}
		if encoded && found.end > run.end {
			run = base64Around(text, found)
			found = run
		}
		if last := len(hits) - 1; last >= first && found.start <= hits[last].end {
			hits[last].span = span{min(found.start, hits[last].start), max(found.end, hits[last].end)}
		} else {
			hits = append(hits, hit{span: found})
		}
	}
	return hits
}

// longestAt returns the length of the longest pattern that text starts with, or 0.
func (s *valueSet) longestAt(text []byte) (length int, encoded bool) {
	for _, n := range slices.Backward(s.lengths[prefixOf(text)]) {
		if int(n) > len(text) {
			continue
		}
		encoded, known := s.encoded[maphash.Bytes(seed, text[:n])]
		if known {
			return int(n), encoded
		}
	}
	return 0, false
}

// base64Around leaves out the letter of an escape such as \n before the run.
func base64Around(text []byte, piece span) span {
	run := span{skipBack(text, piece.start, alphanumeric|base64Sign), skip(text, piece.end, alphanumeric|base64Sign)}
	if at(text, run.start-1) == '\\' && run.start < piece.start {
		run.start++
	}
	for padding := 0; padding < len("==") && at(text, run.end) == '='; padding++ {
		run.end++
	}
	return run
}
