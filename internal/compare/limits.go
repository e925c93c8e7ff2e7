package compare

import (
	"fmt"
	"strings"
)

// A parsed file can take a hundred times its size in memory. Real files stay far below these limits.
const (
	maxYAMLSize   = 2 << 20
	maxYAMLValues = 50_000
	maxYAMLDepth  = 50
	// maxYAMLSeparators is checked first, since values can be counted only once they are in memory.
	maxYAMLSeparators = 200_000
	// maxTraceValues is for steps.json.
	maxTraceValues = 200_000
	// maxLabel bounds the name of a change, which repeats the names of all that holds the value.
	maxLabel = 1000
)

var errTooDeep = fmt.Errorf("it is nested more than %d levels deep", maxYAMLDepth)

func tooManyValues(limit int) error { return fmt.Errorf("it has more than %d values", limit) }

// label joins the parts of a change's name, and shortens each that is too long.
func label(parts ...string) string {
	var text strings.Builder
	for _, part := range parts {
		if len(part) > maxLabel {
			part = strings.ToValidUTF8(part[:maxLabel], "") + "..."
		}
		text.WriteString(part)
	}
	return text.String()
}
