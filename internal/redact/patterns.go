package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A pattern is a text that gives a value away. Its length is from shortestKnown to Overlap.
type pattern struct {
	text    string
	encoded bool
}

const (
	// encodedPiece is short enough that base64 which is broken into lines has a whole piece on most of them.
	encodedPiece = 16
	// longestFinelyCut bounds the number of a value's short pieces.
	longestFinelyCut = 4 << 10
)

// patternsOf takes each line of a value for a secret, since output is masked a line at a time.
func patternsOf(value string) (patterns []pattern) {
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if len(line) < shortestKnown || isPEMMarker(line) {
			continue
		}
		for _, form := range escapedForms(line) {
			patterns = appendPieces(patterns, form, Overlap, false)
		}
		patterns = appendEncoded(patterns, line)
	}
	return patterns
}

func isPEMMarker(line string) bool {
	return strings.HasPrefix(line, "-----") && strings.HasSuffix(line, "-----") && strings.Count(line, "-----") == 2
}

// appendEncoded appends the characters of base64 that depend on value alone, for each of its three alignments.
func appendEncoded(patterns []pattern, value string) []pattern {
	size := encodedPiece
	if len(value) > longestFinelyCut {
		size = Overlap
	}
	for before := range 3 {
		data := append(make([]byte, before), value...)
		from, to := (8*before+5)/6, 8*len(data)/6
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			patterns = appendPieces(patterns, encoding.EncodeToString(data)[from:to], size, true)
		}
	}
	return patterns
}

// appendPieces cuts text into pieces of one size. The last overlaps the one before it.
func appendPieces(patterns []pattern, text string, size int, encoded bool) []pattern {
	for start := 0; start < len(text); start += size {
		end := min(start+size, len(text))
		patterns = append(patterns, pattern{text[max(0, end-size):end], encoded})
	}
	return patterns
}

var (
	xmlText      = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	xmlQuotes    = strings.NewReplacer(`"`, "&quot;")
	pythonQuotes = strings.NewReplacer(`"`, "&quot;", "'", "&#x27;")
	// shellSpecial matches what printf %q escapes.
	shellSpecial = regexp.MustCompile("[][ !\"$&'()*,;<>?\\\\^`{|}]")
	xmlAllQuotes = strings.NewReplacer(`"`, "&quot;", "'", "&apos;")
)

// escapedForms returns line, and what common writers of JSON, XML, URLs and shell commands make of it. A form may repeat.
func escapedForms(line string) []string {
	if skip([]byte(line), 0, nameChar) == len(line) || !utf8.ValidString(line) {
		return []string{line}
	}
	inside := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	quoted := inside(strconv.Quote(line))
	marshalled, _ := json.Marshal(line) // A string always encodes.
	text := xmlText.Replace(line)
	percent := strings.ReplaceAll(url.QueryEscape(line), "+", "%20")
	return []string{
		line, quoted, inside(strconv.Quote(quoted)), inside(string(marshalled)), asciiJSON(quoted), strings.ReplaceAll(quoted, "/", `\/`),
		text, xmlQuotes.Replace(text), xmlAllQuotes.Replace(text), html.EscapeString(line),
		pythonQuotes.Replace(text), inside(strconv.Quote(asciiJSON(quoted))), shellSpecial.ReplaceAllString(line, `\$0`),
		percent, strings.ReplaceAll(percent, "%2F", "/"),
		url.QueryEscape(line), strings.ReplaceAll(line, "'", `'\''`), strings.ReplaceAll(line, "'", `'"'"'`), strings.ReplaceAll(line, "'", "''"),
	}
}

// asciiJSON escapes what is not ASCII, as Python does.
func asciiJSON(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
