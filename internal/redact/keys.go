package redact

import (
	"bytes"
	"regexp"
)

const keyEnding = "PRIVATE KEY-----"

// keyBody is a line of a PEM block, which a logger may have put a prefix on.
var keyBody = regexp.MustCompile(`[A-Za-z0-9+/=]{16,}\s*$|^\s*[A-Za-z0-9+/=]*\s*$|Proc-Type:|DEK-Info:`)

// findPrivateKeys marks each PEM block of a private key. A truncated key ends at the first line that cannot be
// part of it, so the rest of the log is kept.
func (f *finder) findPrivateKeys(line []byte) {
	from := 0
	if f.inKey {
		from = f.continueKey(line)
	}
	for {
		begin := findKeyMarker(line, from, "-----BEGIN ")
		if !begin.found() {
			return
		}
		key := span{begin.start, len(bytes.TrimSuffix(line, []byte("\n")))}
		end := findKeyMarker(line, begin.end, "-----END ")
		if end.found() {
			key.end = end.end
		}
		marked := f.mark(key, false)
		f.inKey = marked == key && !end.found()
		from = max(marked.end, begin.end)
	}
}

// continueKey marks the part of line that belongs to an open key, and returns where that ends.
func (f *finder) continueKey(line []byte) int {
	rest := span{0, len(line)}
	end := findKeyMarker(line, 0, "-----END ")
	if end.found() && skip(line, end.end, blank|control) < len(line) {
		rest.end = end.end
	}
	if !end.found() && !keyBody.Match(line) {
		f.inKey = false
		return 0
	}
	marked := f.mark(rest, true)
	f.inKey = marked == rest && !end.found()
	return marked.end
}

// findKeyMarker finds the first PEM marker of a private key that starts with opening, at or after from.
func findKeyMarker(line []byte, from int, opening string) span {
	for {
		i := bytes.Index(line[from:], []byte(opening))
		if i < 0 {
			return span{}
		}
		start := from + i
		from = skip(line, start+len(opening), upper|blank)
		if end := from + len("-----"); end <= len(line) && bytes.HasSuffix(line[:end], []byte(keyEnding)) {
			return span{start, end}
		}
	}
}
