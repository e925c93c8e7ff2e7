package redact

import "bytes"

// An assignment is a name that suggests a secret, in its line.
type assignment struct {
	line []byte
	name span
	kind nameKind
}

// secret returns the value that the line gives the name, if that is a secret.
func (a assignment) secret() (span, sequel) {
	line := a.line
	if a.opensElement() {
		return a.element()
	}
	i, quoted := skipQuote(line, a.name.end)
	if quoted && at(line, i) == ']' { // env["PASSWORD"] = ...
		i++
	}
	afterName := i
	i = skipSpace(line, i)
	if end := skipOperator(line, i); end > i {
		return a.value(skipSpace(line, end), syntax{colon: end == i+1 && line[i] == ':', spaced: is(at(line, end), blank), quotedName: quoted && is(at(line, a.name.start-1), quote)})
	}
	switch {
	case at(line, i) == ',':
		return a.listed(skipSpace(line, i+1), quoted), noSequel
	case i > afterName && !quoted:
		return a.argument(i), noSequel
	}
	return span{}, noSequel
}

// A syntax is how a name and its value are joined.
type syntax struct {
	colon, spaced, quotedName bool
}

// value looks for a secret in what follows an operator.
func (a assignment) value(start int, how syntax) (span, sequel) {
	line := a.line
	if c := at(line, start); how.colon && (c == '|' || c == '>') && is(at(line, skipSpace(line, skip(line, start+1, digit|joiner|base64Sign))), control) {
		if a.kind == vagueName {
			return span{}, noSequel
		}
		return span{}, blockFollows
	}
	if how.colon && how.quotedName && a.kind != vagueName && is(at(line, start), control) {
		return span{}, stringFollows
	}
	// A header's values are printed as a list, and Python's bytes have a prefix.
	if c := at(line, start); c == '[' && !hasPrefix(line[start:], Mask) || c == 'b' && is(at(line, start+1), quote) {
		start++
	}
	if value, ok := quotedValue(line, start); ok {
		return a.unlessHarmless(value), noSequel
	}
	if a.kind == vagueName {
		return a.unlessHarmless(span{start, skipRandom(line, start)}), noSequel
	}
	if isStructure(line, start, a.kind) || how.colon && !how.quotedName && a.continuesText(start, how.spaced) {
		return span{}, noSequel
	}
	value := a.unlessHarmless(span{start, wordEnd(line, start)})
	if value.found() && a.kind >= passwordName && !how.quotedName {
		value.end = max(value.end, a.phraseEnd(start, how.spaced))
	}
	return value, noSequel
}

// startsLine reports whether the name is the first thing in its line, as in YAML and INI files.
func (a assignment) startsLine() bool {
	i := skipBack(a.line, a.name.start, blank)
	return i == 0 || a.line[i-1] == '-' && skipBack(a.line, i-1, blank) == 0
}

// phraseEnd returns where a password that may hold spaces ends, or 0.
func (a assignment) phraseEnd(start int, spaced bool) int {
	if spaced && a.startsLine() {
		rest := a.line[start:]
		for _, stop := range [...]string{" #", `\n`} {
			rest, _, _ = bytes.Cut(rest, []byte(stop))
		}
		return skipBack(a.line, start+len(rest), blank|control)
	}
	// A shell quotes the whole of '--password=a b'.
	if !spaced && at(a.line, a.name.start-1) == '\'' {
		if n := bytes.IndexByte(a.line[start:], '\''); n >= 0 {
			return start + n
		}
	}
	return 0
}

// continuesText reports whether a colon after the name is that of a sentence, an ARN, a URL or an image.
func (a assignment) continuesText(start int, spaced bool) bool {
	line := a.line
	if c := at(line, a.name.start-1); a.kind == tokenName && (c == '/' && (!spaced || is(at(line, a.name.end), quote)) || c == ':' && !spaced) {
		return true
	}
	if !spaced {
		return false
	}
	if size := skip(line, start, digit); size > start && hasPrefix(line[size:], " bytes") { // kubectl describe secret
		return true
	}
	end := skip(line, start, letter)
	if end == start || end-start > longestWord {
		return false
	}
	if c := at(line, end); c == ':' || c == ',' || c == '.' {
		end++
	} else if c == '\'' && at(line, end+1) == 't' {
		end += len("'t")
	}
	switch next := skip(line, end, blank); {
	case is(at(line, next), control):
		// One word ends an error, as in "failed to get token: EOF".
		return a.kind == tokenName && !a.startsLine() && at(line, a.name.start-1) == ' ' && is(at(line, a.name.start-2), lower) && is(line[start], upper)
	case next == end || line[next] == '#':
		return false
	case a.kind == tokenName:
		return true
	default:
		// Another name follows in a list of fields.
		c := at(line, skip(line, next, nameChar))
		return !a.startsLine() && c != '=' && (c != ':' || line[end-1] == ':' || isCommonWord(line[start:end]))
	}
}

// argument looks for a secret in a word that follows the name with only a space between.
func (a assignment) argument(start int) span {
	line := a.line
	value, quoted := quotedValue(line, start)
	if !quoted {
		value = span{start, wordEnd(line, start)}
	}
	word := line[value.start:value.end]
	before := line[:skipBack(line, a.name.start, blank)]
	switch {
	case !quoted && (at(line, start) == '-' || isStructure(line, start, tokenName) || isCommonWord(word)):
		return span{}
	case line[a.name.start] == '-',
		hasSuffixFold(before, "configure set"), hasSuffixFold(before, "setenv"), string(before) == "ENV",
		a.kind == cloudKeyName && bytes.Contains(before[max(0, len(before)-lookBack):], []byte("configure ")),
		a.kind == passwordName && followsLogin(before),
		a.kind == passwordName && len(before) == 0 && is(line[a.name.start], lower) && is(at(line, skip(line, value.end, blank|quote)), control),
		a.kind >= passwordName && looksRandom(word):
		return a.unlessHarmless(value)
	}
	return span{}
}

// lookBack bounds a search before a name, which would otherwise take quadratic time in a long line.
const lookBack = 100

// followsLogin reports whether text ends with a login, as in a .netrc file.
func followsLogin(text []byte) bool {
	text = text[max(0, len(text)-lookBack):]
	return hasSuffixFold(text[:bytes.LastIndexByte(text, ' ')+1], "login ")
}

// listed looks for a secret in what follows the name and a comma: a flag's value in a list of arguments, or a container's variable.
func (a assignment) listed(start int, quotedName bool) span {
	if value, ok := quotedValue(a.line, start); ok && quotedName && a.line[a.name.start] == '-' && at(a.line, value.start) != '-' {
		return a.unlessHarmless(value)
	}
	if a.kind == vagueName {
		return span{}
	}
	start = skipValueField(a.line, start)
	if start == 0 {
		return span{}
	}
	value, _ := a.value(start, syntax{quotedName: true})
	return value
}

// opensElement reports whether the name is an XML start tag, with or without a namespace.
func (a assignment) opensElement() bool {
	if at(a.line, a.name.end) != '>' {
		return false
	}
	start := a.name.start
	if at(a.line, start-1) == ':' {
		start = skipBack(a.line, start-1, nameChar)
	}
	return at(a.line, start-1) == '<'
}

// element looks for a secret in the text of an XML element.
func (a assignment) element() (span, sequel) {
	start := skip(a.line, a.name.end+1, blank)
	if is(at(a.line, start), control) && a.kind != vagueName && a.name.start-1 == skip(a.line, 0, blank) {
		return span{}, blockFollows
	}
	n := bytes.IndexByte(a.line[start:], '<')
	if n < 0 || at(a.line, start+n+1) != '/' {
		return span{}, noSequel
	}
	return a.unlessHarmless(span{start, start + n}), noSequel
}

func (a assignment) unlessHarmless(value span) span {
	text := a.line[value.start:value.end]
	switch {
	case a.kind == vagueName && !looksRandom(text),
		isPlaceholder(text),
		a.kind != cloudKeyName && isPath(text, a.kind),
		a.kind == tokenName && hasSuffixFold(a.line[:a.name.end], "secret") && isObjectName(text):
		return span{}
	}
	return value
}
