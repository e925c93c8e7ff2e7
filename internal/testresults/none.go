package testresults

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// FilterNames say where a suite's filters came from, such as "--skip-regex" or "the default skip list".
type FilterNames struct{ Focus, Skip, Labels string }

// AnyTester names the filters of a tester whose flags are unknown.
var AnyTester = FilterNames{Focus: "the focus", Skip: "the skip pattern", Labels: "the label filter"}

// CheckRan returns an error if no test of suites ran. The error says which filter removed the tests, and
// quotes all the filters. It returns nil if there is no suite to check.
func CheckRan(suites []Suite, names FilterNames) error {
	if len(suites) == 0 || slices.ContainsFunc(suites, Suite.Ran) {
		return nil
	}
	// Ginkgo 1 writes a file for each process, and a script may run several suites.
	suite := slices.MaxFunc(suites, func(a, b Suite) int { return len(a.Tests) - len(b.Tests) })
	filters := cmp.Or(suite.Filters, &Filters{})
	why := whyNone(suite, *filters, names)
	text := "no test ran: " + why
	for _, filter := range [][2]string{
		{names.Focus, strings.Join(filters.Focus, "|")}, {names.Skip, strings.Join(filters.Skip, "|")}, {names.Labels, filters.Labels},
	} {
		if filter[1] != "" {
			text += fmt.Sprintf("\n  %s is '%s'", filter[0], clip(oneLine(filter[1]), 2000))
		}
	}
	return failure.Wrap(errors.New(text), failure.Cause{Rule: failure.NoTests, Key: why})
}

// whyNone applies the filters in turn as Ginkgo does: to the suite's name and the test's, with a space between.
func whyNone(suite Suite, filters Filters, names FilterNames) string {
	if len(suite.Tests) == 0 {
		return "the report lists none"
	}
	if filters.DryRun {
		return "Ginkgo ran with --dry-run, which only lists them"
	}
	matching := func(tests []Test, pattern string, wanted bool) []Test {
		re, err := regexp.Compile(pattern)
		if err != nil || pattern == "" {
			return tests
		}
		return slices.DeleteFunc(slices.Clone(tests), func(t Test) bool { return re.MatchString(suite.Name+" "+t.Name) != wanted })
	}
	focus := strings.Join(filters.Focus, "|")
	skip := strings.Join(filters.Skip, "|")
	focused := matching(suite.Tests, focus, true)
	if len(focused) == 0 {
		return fmt.Sprintf("%s '%s' matches none of the %s%s", names.Focus, clip(oneLine(focus), 120), wording.Count(len(suite.Tests), "test"), focusHint(focus))
	}
	left := matching(focused, skip, false)
	if len(left) == 0 {
		widest := slices.MaxFunc(alternatives(skip), func(a, b string) int { return len(matching(focused, a, true)) - len(matching(focused, b, true)) })
		chosen := ""
		if focus != "" {
			chosen = " that " + names.Focus + " chose"
		}
		return fmt.Sprintf("%s removed the %s%s; its pattern '%s' matches %d%s",
			names.Skip, wording.Count(len(focused), "test"), chosen, clip(oneLine(widest), 120), len(matching(focused, widest, true)), bracketHint(widest))
	}
	if gaveUp := slices.DeleteFunc(slices.Clone(left), func(t Test) bool { return t.Message == "" }); len(gaveUp) > 0 {
		return fmt.Sprintf("the %s that the filters left chose to skip, the first with: %s", wording.Count(len(gaveUp), "test"), clip(oneLine(gaveUp[0].Message), 200))
	}
	if filters.Labels != "" {
		return fmt.Sprintf("%s '%s' removed the %s that the other filters left", names.Labels, clip(oneLine(filters.Labels), 120), wording.Count(len(left), "test"))
	}
	if suite.Filters == nil {
		return fmt.Sprintf("the report lists only %s", wording.Count(len(left), "skipped test"))
	}
	return fmt.Sprintf("Ginkgo skipped the %s that the patterns left, which may be pending, or outside a --focus-file", wording.Count(len(left), "test"))
}

// alternatives splits a regular expression at each | that is outside all groups and classes.
func alternatives(pattern string) []string {
	var parts []string
	var part string
	for piece := range strings.SplitSeq(pattern, "|") {
		part += piece
		if _, err := regexp.Compile(part); err != nil {
			part += "|"
			continue
		}
		parts, part = append(parts, part), ""
	}
	if part != "" {
		return []string{pattern}
	}
	return parts
}

// bareTag is a tag such as [Slow] whose brackets are not escaped.
var bareTag = regexp.MustCompile(`(?:^|[^\\])\[([A-Za-z][a-z]{2}[\w:.+*-]*)\]`)

func bracketHint(pattern string) string {
	if m := bareTag.FindStringSubmatch(pattern); m != nil {
		return fmt.Sprintf(`, because [%s] stands for any one of those letters: write \[%[1]s\]`, m[1])
	}
	return ""
}

func focusHint(pattern string) string {
	if strings.Contains(pattern, `\\`) {
		return `; a doubled backslash matches a backslash, so inside single quotes write one`
	}
	if strings.Contains(pattern, `\[k8s.io\]`) {
		return `; Kubernetes' tests no longer have the tag [k8s.io], so use their SIG's, such as \[sig-network\]`
	}
	return ""
}
