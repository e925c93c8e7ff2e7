package redact

import (
	"bytes"
	"unicode/utf8"
)

// A role is what a byte of JSON or XML is to masking.
type role uint8

const (
	// markup is never masked.
	markup role = iota
	content
	// tail is content that belongs to the byte before it, in an escape or in a character.
	tail
	// number is a byte of a JSON number.
	number
)

// A lexer gives roles to the bytes of a stream.
type lexer interface {
	// appendRoles appends those of text[len(roles):], and may correct earlier ones. Between calls, both may lose their start.
	appendRoles(roles []role, text []byte) []role
}

func contentRole(c byte) role {
	if utf8.RuneStart(c) {
		return content
	}
	return tail
}

// makeContent takes back the markup of something that has turned out not to be JSON or XML.
func makeContent(roles []role) {
	for i, r := range roles {
		if r != tail {
			roles[i] = content
		}
	}
}

// widen makes s take in whole escapes and characters.
func widen(roles []role, s span) span {
	for s.start > 0 && roles[s.start] == tail {
		s.start--
	}
	for s.end < len(roles) && roles[s.end] == tail {
		s.end++
	}
	return s
}

// appendMaskedParts appends a hit with each stretch of content masked, and its markup as it is.
func appendMaskedParts(out, text []byte, roles []role, h hit) []byte {
	roleAt := func(i int) role {
		switch {
		case i < 0 || i >= len(roles):
			return markup
		case roles[i] == tail:
			return content
		}
		return roles[i]
	}
	for start, end := h.start, h.start; start < h.end; start = end {
		kind := roleAt(start)
		for end < h.end && roleAt(end) == kind {
			end++
		}
		switch part := text[start:end]; {
		case kind == number && roleAt(start-1) != number && roleAt(end) != number:
			out = append(out, `"`+Mask+`"`...)
		case kind != content || len(bytes.TrimSpace(part)) == 0:
			out = append(out, part...)
		case h.silent:
		// The mask's bracket would make "]]>", which ends a CDATA section and is not allowed outside one.
		case hasPrefix(text[end:], "]>"):
			out = append(out, Mask+" "...)
		default:
			out = append(out, Mask...)
		}
	}
	return out
}
