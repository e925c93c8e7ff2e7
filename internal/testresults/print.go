package testresults

import (
	"fmt"
	"strings"
)

// printed bounds each list in the recap. The page has every test.
const printed = 20

// String is the summary as the recap shows it.
func (s Summary) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Tests: %s\n", s.Counts())
	for _, group := range []struct {
		title string
		tests []Test
	}{{"Failed", s.Failures}, {"Flaked", s.Flakes}, {"Interrupted", s.Running}, {"Slowest", s.Slowest}} {
		if len(group.tests) > 0 {
			fmt.Fprintf(&text, "  %s:\n", group.title)
		}
		for _, test := range group.tests[:min(len(group.tests), printed)] {
			fmt.Fprintf(&text, "    %s\n", test.Timed())
			if reason := test.Reason(); reason != "" {
				fmt.Fprintf(&text, "      %s\n", reason)
			}
			for _, interval := range test.During {
				fmt.Fprintf(&text, "      meanwhile, %s\n", interval)
			}
		}
		if more := len(group.tests) - printed; more > 0 {
			fmt.Fprintf(&text, "    and %d more, which report.html lists\n", more)
		}
	}
	return text.String()
}
