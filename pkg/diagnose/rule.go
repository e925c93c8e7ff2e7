package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
)

// A phase is a set of the parts of a run. When a part passes, the problems that it waited out are no longer causes.
type phase uint8

const (
	// validating covers the problems that each round of validation reports again.
	validating phase = 1 << iota
	booting
	inTests
	deleting
	anyPhase = validating | booting | inTests | deleting
)

// A rule recognises one kind of failure.
type rule struct {
	id    string
	blame Blame
	// typedAs is the failure.Rule that selects this rule, if that is not its id.
	typedAs failure.Rule
	// clears are the phases whose success clears the finding. Zero means that nothing does.
	clears phase
	// patterns are the lines that show the failure. In a pattern, the group
	// "key" tells findings apart, and "item" and "name" collect what one is about.
	patterns []pattern
	// summary may hold {key}, {items}, {names} and {count}, the number of items.
	summary string
	next    string
}

// A pattern is tried only on lines that hold its hint, which keeps large logs fast.
type pattern struct {
	hint string
	re   *regexp.Regexp
}

func on(hint, expression string) pattern { return pattern{hint, regexp.MustCompile(expression)} }

// A match is one occurrence of a rule's pattern.
type match struct {
	rule            int
	key, item, name string
}

func (p pattern) matches(rule int, text string) []match {
	var found []match
	for _, groups := range p.re.FindAllStringSubmatch(text, maxItems) {
		m := match{rule: rule}
		for i, name := range p.re.SubexpNames() {
			switch value := strings.Clone(groups[i]); name {
			case "key":
				m.key += value
			case "item":
				m.item += value
			case "name":
				m.name += value
			}
		}
		found = append(found, m)
	}
	return found
}

// plural is one{one|many} in a summary: a word that follows the number of items, or with # that of names.
var plural = regexp.MustCompile(`\{(#?)([^{}|]*)\|([^{}|]*)\}`)

func (r rule) describe(key string, items, names []string) string {
	text := plural.ReplaceAllStringFunc(r.summary, func(choice string) string {
		m, count := plural.FindStringSubmatch(choice), len(items)
		if m[1] == "#" {
			count = len(names)
		}
		if count <= 1 {
			return m[2]
		}
		return m[3]
	})
	if len(items) > 0 {
		text = strings.NewReplacer("[", "", "]", "").Replace(text)
	} else {
		text = optional.ReplaceAllString(text, "")
	}
	if key == "" {
		text = strings.ReplaceAll(text, " {key}", "")
	}
	return strings.NewReplacer("{key}", key, "{items}", list(items), "{names}", list(names), "{count}", fmt.Sprint(len(items))).Replace(text)
}

// optional is a part of a summary that is left out when there are no items.
var optional = regexp.MustCompile(`\[[^\]]*\]`)

func list(words []string) string {
	const shown = 4
	words = slices.Sorted(slices.Values(words))
	switch last := len(words) - 1; {
	case last < 1:
		return strings.Join(words, "")
	case last >= shown:
		return fmt.Sprintf("%s and %d more", strings.Join(words[:shown-1], ", "), len(words)-shown+1)
	default:
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
}
