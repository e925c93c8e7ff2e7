package redact

import "bytes"

// A sequel is what a line says of the lines after it.
type sequel uint8

const (
	noSequel sequel = iota
	// valueFollows: the line names a secret variable, and the next may give its value.
	valueFollows
	// stringFollows: the line ends with a secret's key in JSON.
	stringFollows
	// dataFollows: the lines that are indented further may be the data of a Secret.
	dataFollows
	// stringDataFollows: the lines that are indented further are the stringData of a Secret.
	stringDataFollows
	// blockFollows: the lines that are indented further are a secret.
	blockFollows
)

// findInLine marks a line's secrets, with those that another line gives away. after is the text that follows the line.
func (f *finder) findInLine(line, after []byte) {
	text := trimmed(line)
	if !text.found() {
		return
	}
	inBlock := f.next >= dataFollows && text.start > f.indent && line[text.start] != '<'
	if inBlock {
		f.mark(f.next.secretIn(line, text), false)
		if f.scan(line) == blockFollows && f.next == dataFollows {
			f.next, f.indent = blockFollows, text.start
		}
		return
	}
	announced := f.next
	f.next = f.scan(line)
	item := skipDash(line, text.start)
	f.indent = item
	switch {
	case announced == stringFollows && line[text.start] == '"':
		value, _ := quotedValue(line, text.start)
		f.mark(value, false)
	case opensValue(line, item):
		if announced == valueFollows && item == text.start || namesSecretVariableAt(after, item) {
			f.markValueField(line, span{item, text.end})
		}
	case namesSecretVariable(line[item:text.end]) && (item > text.start || line[item] == '"'):
		f.next = valueFollows
	default:
		f.next = max(f.next, sequelOfData(line[item:text.end]))
	}
}

// secretIn returns the secret in a line of the block that s announced.
func (s sequel) secretIn(line []byte, text span) span {
	if s == blockFollows {
		return text
	}
	value := fieldValue(line, text)
	if s == dataFollows && !isEncodedSecret(line[value.start:value.end]) {
		return span{}
	}
	return value
}

// markValueField marks the value of a line's `value` field.
func (f *finder) markValueField(line []byte, field span) {
	start := skipValueField(line, field.start)
	if c := at(line, start); c == '|' || c == '>' {
		f.next = blockFollows
	}
	value, quoted := quotedValue(line, start)
	if !quoted || line[field.start] != '"' {
		value = span{start, field.end}
	}
	f.mark(value, false)
}

// trimmed returns line without the space around it.
func trimmed(line []byte) span {
	return span{skip(line, 0, blank), skipBack(line, len(line), blank|control)}
}

// skipDash passes over the dash that starts an item of a YAML list, unless nothing follows it.
func skipDash(line []byte, i int) int {
	if !hasPrefix(line[i:], "- ") {
		return i
	}
	item := skip(line, i+len("-"), blank)
	if is(at(line, item), control) {
		return i
	}
	return item
}

func opensValue(line []byte, i int) bool { return skipValueField(line, i) > 0 }

// awaitsName reports whether only the next line can tell if this one holds a secret.
func awaitsName(line []byte) bool {
	start := skip(line, 0, blank)
	item := skipDash(line, start)
	return opensValue(line, item) && (item > start || line[item] == '"')
}

// namesSecretVariableAt reports whether the first line of text names a secret variable, at the given indentation.
func namesSecretVariableAt(text []byte, indent int) bool {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	field := trimmed(line)
	return field.found() && field.start == indent && namesSecretVariable(line[field.start:field.end])
}

// namesSecretVariable reports whether text is the field of YAML or JSON that names a container's secret variable.
func namesSecretVariable(text []byte) bool {
	for _, field := range [...]string{"name: ", `"name": `} {
		if hasPrefix(text, field) {
			return IsSecret(string(bytes.Trim(text[len(field):], `"',`)))
		}
	}
	return false
}

// findValueBeforeName finds the value in {"value": "x", "name": "API_TOKEN"}.
func findValueBeforeName(line []byte, start int) span {
	const longestValue = 8 << 10
	line = line[:min(len(line), start+longestValue)]
	i := skipValueField(line, start)
	if i == 0 {
		return span{}
	}
	value, quoted := quotedValue(line, i)
	i, _ = skipQuote(line, value.end)
	if !quoted || at(line, i) != ',' {
		return span{}
	}
	i = skipField(line, skipSpace(line, i+1), "name")
	if i == 0 {
		return span{}
	}
	i, _ = skipQuote(line, i)
	if !IsSecret(string(line[i:skip(line, i, nameChar)])) {
		return span{}
	}
	return value
}
