package redact

import (
	"bytes"
	"encoding/base64"
)

// sequelOfData reports whether a line's text opens what may be the entries of a Secret.
func sequelOfData(text []byte) sequel {
	switch string(text) {
	case "data:", `"data": {`:
		return dataFollows
	case "stringData:", `"stringData": {`:
		return stringDataFollows
	}
	return noSequel
}

// fieldValue returns the value in a line of YAML or JSON, or the whole text if it has no name.
func fieldValue(line []byte, text span) span {
	colon := bytes.Index(line[text.start:text.end], []byte(": "))
	if colon < 0 {
		return text
	}
	start := skip(line, text.start+colon+len(":"), blank)
	value, quoted := quotedValue(line, start)
	if quoted {
		return value
	}
	return span{min(start, text.end), text.end}
}

// isEncodedSecret tells the data of a Secret from that of a ConfigMap, since kubectl prints the kind only after the data.
// A word or a number may be valid base64, but seldom that of a text.
func isEncodedSecret(value []byte) bool {
	if looksRandom(value) {
		return true
	}
	decoded, err := base64.StdEncoding.Strict().AppendDecode(nil, value)
	isBinary := bytes.ContainsFunc(decoded, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' })
	return err == nil && len(decoded) > 0 && (!isBinary || bytes.HasSuffix(value, []byte("=")))
}

// markInlineData marks the entries of a Secret in "data":{"a":"x","b":"y"}. start is where the word may begin.
func (f *finder) markInlineData(line []byte, start int) {
	i := skipField(line, start, "data")
	plain := hasSuffixFold(line[:start], "string")
	if i == 0 || at(line, i) != '{' || !plain && !is(at(line, start-1), quote) {
		return
	}
	for at(line, i) == '{' || at(line, i) == ',' {
		name, quoted := quotedValue(line, skipSpace(line, i+1))
		i, _ = skipQuote(line, name.end)
		if !quoted || at(line, i) != ':' {
			return
		}
		value, quoted := quotedValue(line, skipSpace(line, i+1))
		if !quoted {
			return
		}
		if plain || isEncodedSecret(line[value.start:value.end]) {
			f.mark(value, false)
		}
		i, _ = skipQuote(line, value.end)
	}
}
