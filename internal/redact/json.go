package redact

import "strings"

// A jsonLexer reads each line by itself, since no string of JSON spans two.
type jsonLexer struct {
	inString bool
	// escape is how many more bytes belong to an escape, and keyword is the rest of true, false or null.
	escape  int
	keyword string
	// notJSON is set for the rest of a line that has something else.
	notJSON bool
	// column counts the bytes of the line so far.
	column int
}

func (l *jsonLexer) appendRoles(roles []role, text []byte) []role {
	for i := len(roles); i < len(text); i++ {
		c, previous := text[i], at(text, i-1)
		var r role
		switch {
		case c == '\n':
			*l = jsonLexer{column: -1}
		case l.notJSON:
			r = contentRole(c)
		case l.inString:
			r = l.roleInString(c, previous)
		default:
			r = l.roleOutsideString(c, previous)
			if l.notJSON {
				makeContent(roles[max(0, i-l.column):])
			}
		}
		l.column++
		roles = append(roles, r)
	}
	return roles
}

func (l *jsonLexer) roleInString(c, previous byte) role {
	switch {
	case l.escape > 0:
		l.escape--
		if c == 'u' && previous == '\\' {
			l.escape = len("0000")
		}
		return tail
	case c == '\\':
		l.escape = 1
	case c == '"':
		l.inString = false
		return markup
	}
	return contentRole(c)
}

var keywords = map[byte]string{'t': "true"[1:], 'f': "false"[1:], 'n': "null"[1:]}

func (l *jsonLexer) roleOutsideString(c, previous byte) role {
	switch {
	case l.keyword != "":
		l.keyword, l.notJSON = l.keyword[1:], c != l.keyword[0]
	case c == '"':
		l.inString = true
	case strings.IndexByte(" \t\r{}[]:,", c) >= 0:
	case is(c, digit), c == '-', c == '+', (c == '.' || c|caseBit == 'e') && is(previous, digit):
		return number
	default:
		l.keyword = keywords[c]
		l.notJSON = l.keyword == ""
	}
	if l.notJSON {
		return content
	}
	return markup
}
