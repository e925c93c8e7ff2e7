package redact

import (
	"bytes"
	"html"
	"slices"
	"sort"
)

type xmlState uint8

const (
	inText xmlState = iota
	inTagName
	// inTag is between attributes, or in the name of one.
	inTag
	afterEquals
	inValue
	// inDeclaration is in <?...> or <!...>.
	inDeclaration
	// inSection is in a comment or in CDATA.
	inSection
)

// figures are the attributes of JUnit that its readers parse, so that a mask there would lose the report.
var figures = []string{"tests", "failures", "errors", "skipped", "disabled", "assertions", "time", "timestamp", "status"}

// An xmlLexer takes a tag that is not well formed for text.
type xmlLexer struct {
	state xmlState
	// tagLength counts the bytes since the last '<'.
	tagLength int
	// name is the start of the current attribute's name. nameEnded is set once a space has followed it.
	name      []byte
	nameEnded bool
	// closing ends the current value or section.
	closing  string
	isFigure bool
	inEntity bool
}

func (l *xmlLexer) appendRoles(roles []role, text []byte) []role {
	for i := len(roles); i < len(text); i++ {
		c := text[i]
		l.tagLength++
		r := markup
		switch l.state {
		case inText:
			r = l.roleInText(c)
		case inValue:
			r = l.roleInValue(c)
		case inSection:
			r = contentRole(c)
			if c == '>' && bytes.HasSuffix(text[:i+1], []byte(l.closing)) {
				clear(roles[i+1-len(l.closing):])
				l.state, r = inText, markup
			}
		case inDeclaration:
			start := max(0, i-l.tagLength)
			r = l.roleInDeclaration(text[start : i+1])
			if l.state == inSection {
				clear(roles[start:])
			}
		default:
			if !l.readTag(c) {
				makeContent(roles[max(0, i-l.tagLength):])
				r = l.roleInText(c)
			}
		}
		roles = append(roles, r)
	}
	return roles
}

func (l *xmlLexer) roleInText(c byte) role {
	if c == '<' {
		*l = xmlLexer{state: inTagName, name: l.name[:0]}
		return markup
	}
	l.state = inText
	return l.roleOfCharacter(c)
}

func (l *xmlLexer) roleInValue(c byte) role {
	if c == l.closing[0] {
		l.state, l.inEntity = inTag, false
		return markup
	}
	if l.isFigure {
		return markup
	}
	return l.roleOfCharacter(c)
}

func (l *xmlLexer) roleOfCharacter(c byte) role {
	if l.inEntity && (is(c, alphanumeric) || c == '#' || c == ';') {
		l.inEntity = c != ';'
		return tail
	}
	l.inEntity = c == '&'
	return contentRole(c)
}

// roleInDeclaration gets the declaration so far, and returns the role of its last byte.
func (l *xmlLexer) roleInDeclaration(text []byte) role {
	switch c := text[len(text)-1]; {
	case string(text) == "<!--":
		l.state, l.closing = inSection, "-->"
	case string(text) == "<![CDATA[":
		l.state, l.closing = inSection, "]]>"
	case c == '>':
		l.state = inText
	case c != '?':
		return contentRole(c)
	}
	return markup
}

// readTag reports whether c can come next in a tag.
func (l *xmlLexer) readTag(c byte) bool {
	const longestFigure = len("assertions")
	inName := is(c, nameChar) || c == ':' || c > '~'
	switch {
	case l.tagLength == 1 && (c == '?' || c == '!'):
		l.state = inDeclaration
	case l.tagLength == 1:
		return inName || c == '/'
	case is(c, blank|control):
		l.state, l.nameEnded = max(l.state, inTag), len(l.name) > 0
	case l.state == afterEquals:
		l.state = inValue
		l.closing = string(rune(c))
		l.isFigure = slices.Contains(figures, string(l.name))
		l.name, l.nameEnded = l.name[:0], false
		return c == '"' || c == '\''
	case c == '=':
		l.state = afterEquals
		return len(l.name) > 0
	case c == '>':
		l.state = inText
		return len(l.name) == 0
	case inName && l.state == inTag && len(l.name) <= longestFigure:
		l.name = append(l.name, c)
		return !l.nameEnded
	default:
		return !l.nameEnded && (inName || c == '/')
	}
	return true
}

// A decodedText is XML with each entity replaced by its character.
type decodedText struct {
	text  []byte
	roles []role
	// shifts has the end of each entity, in order.
	shifts []shift
}

type shift struct{ decoded, source int }

// commonEntities spares most entities the slower lookup.
var commonEntities = map[string]string{"&#xA;": "\n", "&#x9;": "\t", "&#34;": `"`, "&#39;": "'", "&quot;": `"`, "&amp;": "&", "&lt;": "<", "&gt;": ">"}

func (d *decodedText) decode(source []byte, roles []role) {
	d.text, d.roles, d.shifts = d.text[:0], d.roles[:0], d.shifts[:0]
	copied := 0
	for end := 0; end < len(source); {
		n := bytes.IndexByte(source[end:], '&')
		if n < 0 {
			break
		}
		start := end + n
		end = start + 1
		for end < len(source) && roles[end] == tail {
			end++
		}
		if source[end-1] != ';' {
			continue
		}
		character, common := commonEntities[string(source[start:end])]
		if !common {
			character = html.UnescapeString(string(source[start:end]))
		}
		d.text = append(append(d.text, source[copied:start]...), character...)
		d.roles = append(d.roles, roles[copied:start]...)
		for range len(character) {
			d.roles = append(d.roles, content)
		}
		d.shifts, copied = append(d.shifts, shift{len(d.text), end}), end
	}
	d.text = append(d.text, source[copied:]...)
	d.roles = append(d.roles, roles[copied:len(source)]...)
}

// source returns the place in the source of a place in the decoded text.
func (d *decodedText) source(i int) int {
	after := sort.Search(len(d.shifts), func(n int) bool { return d.shifts[n].decoded > i })
	if after == 0 {
		return i
	}
	last := d.shifts[after-1]
	return last.source + i - last.decoded
}
