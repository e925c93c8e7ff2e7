package redact

import "bytes"

// skipSpace passes over blanks, escaped tabs and colour codes.
func skipSpace(line []byte, i int) int {
	for {
		i = skip(line, i, blank)
		switch {
		case at(line, i) == '\\' && at(line, skipEscapes(line, i)) == 't':
			i = skipEscapes(line, i) + 1
		case at(line, i) == '\x1b' && at(line, i+1) == '[':
			for i += len("\x1b["); is(at(line, i), digit) || at(line, i) == ';'; {
				i++
			}
			i = skip(line[:min(i+1, len(line))], i, letter)
		default:
			return i
		}
	}
}

func skipEscapes(line []byte, i int) int {
	for at(line, i) == '\\' {
		i++
	}
	return i
}

// skipQuote passes over a quote, however many times it was escaped.
func skipQuote(line []byte, start int) (end int, found bool) {
	i := skipEscapes(line, start)
	if !is(at(line, i), quote) {
		return start, false
	}
	return i + 1, true
}

// skipOperator passes over an operator that assigns. One that compares is none.
func skipOperator(line []byte, i int) int {
	switch first, second := at(line, i), at(line, i+1); {
	case first == second:
		return i
	case second == '=' && (first == ':' || first == '?'), first == '=' && second == '>':
		return i + 2
	case first == ':' || first == '=':
		return i + 1
	}
	return i
}

// skipValueField passes over `value:` in YAML, JSON or Go's notation. It returns 0 if there is none.
func skipValueField(line []byte, i int) int { return skipField(line, i, "value") }

// skipField passes over a field's name, which is given in lower case, and its colon. It returns 0 if they are not at i.
func skipField(line []byte, i int, name string) int {
	i, _ = skipQuote(line, i)
	if !hasPrefixFold(line[i:], name) {
		return 0
	}
	i, _ = skipQuote(line, i+len(name))
	if at(line, i) != ':' {
		return 0
	}
	return skipSpace(line, i+1)
}

// quotedValue returns the inside of the string that opens at start. One that is never closed takes the rest of the line.
func quotedValue(line []byte, start int) (span, bool) {
	inside, ok := skipQuote(line, start)
	if !ok {
		return span{}, false
	}
	mark, depth := line[inside-1], inside-1-start
	for i, escapes := inside, 0; i < len(line); i++ {
		switch {
		case line[i] == '\\':
			escapes++
			continue
		case line[i] != mark:
		case mark == '\'' && hasPrefix(line[i:], `'\''`):
			i += len(`\''`)
		case mark == '\'' && hasPrefix(line[i:], `'"'"'`):
			i += len(`"'"'`)
		case mark == '\'' && at(line, i+1) == mark:
			i++
		// Each level of escaping doubles the backslashes, and adds one before a quote.
		case escapes%(2*depth+2) == depth:
			return span{inside, i - depth}, true
		}
		escapes = 0
	}
	// The quote may have closed a string that the name was in, as in "Password: ".
	if c := at(line, inside); is(c, blank|control) || bytes.IndexByte([]byte(",;)]}"), c) >= 0 {
		return span{inside, inside}, true
	}
	return span{inside, max(inside, skipBack(line, len(line), blank|control))}, true
}

// wordEnd returns where a value without quotes ends. Punctuation is a part of it unless something else starts there.
func wordEnd(line []byte, start int) int {
	i, open := start, 0
	for ; i < len(line) && !is(line[i], blank|control); i++ {
		if is(line[i], nameChar) {
			continue
		}
		switch next := at(line, i+1); line[i] {
		case '"', '\'', '`':
			if !is(next, alphanumeric) {
				return i
			}
		case '\\':
			end := skipEscapes(line, i)
			if c := at(line, end); is(c, quote) || c == 'n' || c == 'r' || c == 't' {
				return i
			}
			i = end - 1
		case ',', ';', '&':
			if after := at(line, skip(line, i+1, nameChar)); is(next, blank|control|quote) || next == '}' || is(next, letter) && (after == '=' || after == ':') {
				return i
			}
		case '(', '[', '{':
			open++
		case ')', ']', '}':
			open--
			if open < 0 && !is(next, alphanumeric) {
				return i
			}
		case '<':
			if next == '/' {
				return i
			}
		}
	}
	return i
}

// skipRandom passes over base64 or hexadecimal text with its padding.
func skipRandom(line []byte, i int) int {
	for i = skip(line, i, nameChar|base64Sign); at(line, i) == '='; {
		i++
	}
	return i
}
