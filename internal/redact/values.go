package redact

import "bytes"

const (
	// longestWord is the most letters in a row that are taken for a word of prose.
	longestWord = 20
	// shortestRandom is the length of 12 bytes in base64.
	shortestRandom = 16
)

// looksRandom reports whether text is base64 that is unlikely to be a name or a path.
func looksRandom(text []byte) bool {
	if len(text) < shortestRandom {
		return false
	}
	body := bytes.TrimRight(text, "=")
	if skip(body, 0, alphanumeric|base64Sign) < len(body) {
		return false
	}
	has := classesOf(body)
	return has&lower != 0 && has&upper != 0 && (has&digit != 0 || len(body) < len(text)) && !isPath(text, vagueName)
}

// isPath reports whether text is a file's path. A key that starts with a slash
// seldom has a first folder in small letters, and a password seldom has two slashes.
func isPath(text []byte, kind nameKind) bool {
	relative := hasPrefix(text, "./") || hasPrefix(text, "../") || hasPrefix(text, "~/")
	if !relative && at(text, 0) != '/' || skip(text, 0, nameChar|pathSign) < len(text) {
		return false
	}
	first, _, nested := bytes.Cut(text[1:], []byte("/"))
	if relative || string(first) == "Users" || string(first) == "Volumes" {
		return true
	}
	return classesOf(first)&upper == 0 && (nested || kind < passwordName && len(first) < shortestRandom)
}

// isObjectName reports whether text is NAMESPACE/NAME.
func isObjectName(text []byte) bool {
	slash := skip(text, 0, lower|digit|joiner)
	return slash > 0 && at(text, slash) == '/' && skip(text, slash+1, lower|digit|joiner) == len(text)
}

// isPlaceholder reports whether text says that there is no value, or where it will come from.
func isPlaceholder(text []byte) bool {
	switch string(text) {
	case "", "true", "false", "True", "False", "null", "nil", "none", "None", "<nil>", "<none>", "~", "{}", "[]":
		return true
	}
	return hasPrefix(text, "arn:") || hasPrefix(text, "${") || hasPrefix(text, "$(") || hasPrefix(text, "{{") ||
		text[0] == '$' && is(at(text, 1), upper) && skip(text, 1, upper|digit|joiner) == len(text)
}

// isStructure reports whether an object, a pointer, a substitution or a note starts at i. A password may start with any sign.
func isStructure(line []byte, i int, kind nameKind) bool {
	switch at(line, i) {
	case '$':
		return at(line, i+1) == '{' || at(line, i+1) == '('
	case '{':
		return kind < passwordName || at(line, i+1) == '{' || is(at(line, i+1), blank|control|quote) || at(line, i+1) == '\\'
	case '&', '*', '(', '<':
		return kind < passwordName || hasPrefix(line[i:], "<set to ")
	}
	return false
}

// isCommonWord reports whether text is a word that follows a flag or a name in help texts and errors.
func isCommonWord(text []byte) bool {
	switch string(text) {
	case "string", "strings", "stringArray", "flag", "option", "argument", "is", "was", "must", "and", "or", "to", "for", "with",
		"not", "no", "required", "requires", "invalid", "incorrect", "expired", "changed", "failed", "cannot", "unable", "unexpected":
		return true
	}
	return false
}
