package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A phase is a set of the parts of a run. What is waited for in a part is no cause once that part has passed.
type phase uint8

const (
	// validating holds what each pass of validation says afresh.
	validating phase = 1 << iota
	booting
	inTests
	deleting
	anyPhase = validating | booting | inTests | deleting
)

// A rule knows one kind of failure.
type rule struct {
	id    string
	blame Blame
	// clears are the phases whose success clears the finding. Zero means that nothing does.
	clears phase
	// signs are the lines that show the failure. In a sign's pattern, the group
	// "key" tells findings apart, and "item" and "name" collect what one is about.
	signs []sign
	// summary may hold {key}, {items}, {names} and {count}, the number of items.
	summary string
	next    string
}

// A sign's pattern is tried only on lines that hold its hint, which keeps large logs fast.
type sign struct {
	hint    string
	pattern *regexp.Regexp
}

func on(hint, pattern string) sign { return sign{hint, regexp.MustCompile(pattern)} }

// A match is one sighting of a rule's sign.
type match struct {
	rule            int
	key, item, name string
}

func (s sign) matches(rule int, text string) []match {
	var found []match
	for _, groups := range s.pattern.FindAllStringSubmatch(text, maxItems) {
		m := match{rule: rule}
		for i, name := range s.pattern.SubexpNames() {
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
