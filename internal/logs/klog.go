package logs

import (
	"strings"
	"time"
)

// klogStart is the start of a klog header: the level, the date and the time. A 0 stands for any digit. Old
// Prow jobs put a header with only milliseconds before every line, and its level means nothing.
const klogStart = "L0000 00:00:00.0000"

// KlogHeader returns the offset of the first klog header in text, such as "I1117 06:27:41.743150", or -1.
func KlogHeader(text string) int {
	const colon = len("L0000 00")
	for at := 0; at+len(klogStart) <= len(text); at++ {
		skip := strings.IndexByte(text[at+colon:], ':')
		if skip < 0 {
			break
		}
		at += skip
		if isKlogHeader(text[at:]) {
			return at
		}
	}
	return -1
}

func isKlogHeader(text string) bool {
	if len(text) < len(klogStart) || strings.IndexByte("IWEF", text[0]) < 0 {
		return false
	}
	for i := 1; i < len(klogStart); i++ {
		if isDigit := '0' <= text[i] && text[i] <= '9'; klogStart[i] == '0' && !isDigit || klogStart[i] != '0' && text[i] != klogStart[i] {
			return false
		}
	}
	return true
}

// KlogTime reads the time, which has no year, from a header that starts text. It is zero if there is none.
func KlogTime(text string) time.Time {
	const layout = "0102 15:04:05"
	if !isKlogHeader(text) {
		return time.Time{}
	}
	at, _ := time.Parse(layout, text[1:1+len(layout)]) // A date that does not exist gives zero.
	return at
}

// Stamp returns the time that a line starts with: klog's, a journal's, or one in ISO form within its first fields. It
// returns zero if there is none. The result has no year and no zone, since most forms lack them.
func Stamp(line string) time.Time {
	const isoLayout, reach = "01-02 15:04:05", 48
	if strings.HasPrefix(line, "-- ") { // journalctl's header gives the time of its oldest line.
		return time.Time{}
	}
	colon := 0
	for colon < min(len(line)-6, reach) && (line[colon] != ':' || line[colon+3] != ':') {
		colon++
	}
	var at time.Time
	switch start := colon - len("01-02 15"); {
	case colon == len("I0102 15"):
		at = KlogTime(line)
	case colon == len("Jan _2 15"):
		at, _ = time.Parse(time.Stamp, line[:min(len(line), len(time.Stamp))])
	case start > 0 && line[start-1] == '-' && start+len(isoLayout) <= len(line):
		at, _ = time.Parse(isoLayout, strings.Replace(line[start:start+len(isoLayout)], "T", " ", 1))
	}
	return at
}
