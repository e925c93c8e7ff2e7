package redact

import (
	"bytes"
	"cmp"
	"slices"
)

// A hit is a secret's place in a text.
type hit struct {
	span
	// silent is set for the further lines of a secret that has its Mask already.
	silent bool
}

// A finder finds the secrets in consecutive parts of a stream, each made of whole lines.
type finder struct {
	carried

	// roles, if not nil, has one for each byte of the text. offset is where the current line starts in the text.
	roles  []role
	offset int
	hits   []hit
}

// carried is what earlier lines have said of those to come.
type carried struct {
	inKey bool
	next  sequel
	// indent is where the text of the line that set next began.
	indent int
}

// find returns the hits in order, and none overlaps another. They are valid until the next call. known may be nil.
func (f *finder) find(text []byte, roles []role, known *valueSet) []hit {
	f.roles, f.offset, f.hits = roles, 0, f.hits[:0]
	mayHoldKey := bytes.Contains(text, []byte(keyEnding))
	for line := range bytes.Lines(text) {
		if f.inKey || mayHoldKey {
			f.findPrivateKeys(line)
		}
		f.findInLine(line, text[f.offset+len(line):])
		f.offset += len(line)
	}
	if known != nil {
		f.hits = known.find(text, f.hits)
	}
	return merge(f.hits)
}

// mark notes a secret in the current line, and returns the part of it that counts. In JSON or XML that ends where
// markup begins, so that a secret whose end is not clear takes no more than its own string.
func (f *finder) mark(secret span, silent bool) span {
	if f.roles != nil && secret.found() {
		n := slices.Index(f.roles[f.offset+secret.start:f.offset+secret.end], markup)
		if n >= 0 {
			secret.end = secret.start + n
		}
	}
	if secret.found() {
		f.hits = append(f.hits, hit{span{f.offset + secret.start, f.offset + secret.end}, silent})
	}
	return secret
}

func merge(hits []hit) []hit {
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.start, b.start) })
	merged := hits[:0]
	for _, h := range hits {
		if last := len(merged) - 1; last >= 0 && h.start < merged[last].end {
			merged[last].end = max(merged[last].end, h.end)
		} else {
			merged = append(merged, h)
		}
	}
	return merged
}
