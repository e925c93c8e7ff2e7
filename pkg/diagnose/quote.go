package diagnose

import (
	"strings"
	"unicode"

	"github.com/kubetest2kops/kubetest2-kops/internal/parse/logs"
)

// quote makes a statement fit to show: one line, printable, and short, around offset at.
func quote(text string, at int) string {
	const width, lead = 400, 120
	if len(text) > width {
		from := max(0, min(at-lead, len(text)-width))
		cut := text[from : from+width]
		if from+width < len(text) {
			cut += "…"
		}
		if text = cut; from > 0 {
			text = "…" + cut
		}
	}
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

func sameStatement(a, b string) bool {
	_, i, _ := logs.KlogHeader(a)
	_, j, _ := logs.KlogHeader(b)
	return a[i:] == b[j:]
}
