package logs

import "strings"

var (
	// escapeSpellings are the ESC that starts a colour code, as sent or as JSON, shells and pagers spell it.
	escapeSpellings = []string{"\x1b", `\u001b`, `\u001B`, `\x1b`, `\x1B`, `\033`, "^["}
	// plainPunctuation undoes what web pages and word processors do to text that is pasted through them.
	plainPunctuation = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "‘", "'", "’", "'", "“", `"`, "”", `"`, "–", "-", "—", "--")
	unescaper        = strings.NewReplacer(`\\\"`, `"`, `\\n`, "\n", `\"`, `"`, `\n`, "\n", `\r`, "\n", `\t`, "\t", `\/`, "/",
		`\u003c`, "<", `\u003e`, ">", `\u0026`, "&", `\u0027`, "'", `", "`, "\n")
)

// Plain removes colour codes and typographic punctuation from a line, and undoes the escapes of a quoted string.
// The result has several lines if the string had.
func Plain(line string) string {
	line = WithoutColour(line)
	if strings.IndexByte(line, 0xc2) >= 0 || strings.Contains(line, "\xe2\x80") { // Each of those characters starts so.
		line = plainPunctuation.Replace(line)
	}
	if strings.IndexByte(line, '\\') >= 0 {
		line = unescaper.Replace(line)
	}
	return line
}

// WithoutColour removes colour codes.
func WithoutColour(line string) string {
	var plain strings.Builder
	kept := 0
	for at := 0; ; at++ {
		bracket := strings.IndexByte(line[at:], '[')
		if bracket < 0 {
			break
		}
		at += bracket
		for _, escape := range escapeSpellings {
			if !strings.HasSuffix(line[min(kept, at):at], escape) {
				continue
			}
			if rest := strings.TrimLeft(line[at+1:], "0123456789;?"); rest != "" && isLetter(rest[0]) {
				plain.WriteString(line[kept : at-len(escape)])
				kept = len(line) - len(rest) + 1
			}
			break
		}
	}
	if kept == 0 {
		return line
	}
	return plain.String() + line[kept:]
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
