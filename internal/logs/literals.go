package logs

import (
	"iter"
	"strings"
)

// A Literals is strings to look for. It compares a string only where the text has the bytes that start it.
type Literals struct {
	literals []string
	// long is set at the hash of each literal's first four bytes, and short at the first two bytes of a shorter one.
	long, short [1 << 16]bool
	byFirst     [256][]int
}

// LiteralsOf returns the set of the text of each item. A text must have at least two bytes.
func LiteralsOf[T any](items []T, text func(T) string) *Literals {
	s := &Literals{}
	for i, item := range items {
		literal := text(item)
		s.literals = append(s.literals, literal)
		s.byFirst[literal[0]] = append(s.byFirst[literal[0]], i)
		if start := window(literal); len(literal) >= 4 {
			s.long[hash(start)] = true
		} else {
			s.short[uint16(start)] = true
		}
	}
	return s
}

// window packs the first four bytes of text, the first of them lowest.
func window(text string) (packed uint32) {
	for i := range min(len(text), 4) {
		packed |= uint32(text[i]) << (8 * i)
	}
	return packed
}

func hash(window uint32) uint16 { return uint16(window * 2654435761 >> 16) }

// next returns the first offset from at on where a literal may start, or the length of text.
func (s *Literals) next(text string, at int) int {
	for ; at+4 <= len(text); at++ {
		four := text[at : at+4]
		start := uint32(four[0]) | uint32(four[1])<<8 | uint32(four[2])<<16 | uint32(four[3])<<24
		if s.long[hash(start)] || s.short[uint16(start)] {
			return at
		}
	}
	for at < len(text) && !s.short[uint16(window(text[at:]))] {
		at++
	}
	return at
}

// In yields the offset of each occurrence and the index of its item, from left to right.
func (s *Literals) In(text string) iter.Seq2[int, int] {
	return func(yield func(at, index int) bool) {
		for at := s.next(text, 0); at < len(text); at = s.next(text, at+1) {
			for _, i := range s.byFirst[text[at]] {
				if strings.HasPrefix(text[at:], s.literals[i]) && !yield(at, i) {
					return
				}
			}
		}
	}
}
