package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// A lifetime says what clears a finding.
type lifetime uint8

const (
	// forGood findings go only if the verb that showed them passes.
	forGood lifetime = iota
	// untilPass findings go when a later stage of the job passes.
	untilPass
	// untilRound findings also go at each round of validation, which reports them again if they still hold.
	untilRound
)

// A rule is one kind of failure. Several rules may share an ID, to word one kind in several ways.
type rule struct {
	id    string
	blame Blame
	// typedAs is the failure.Rule that selects this rule, if that is not its id.
	typedAs failure.Rule
	rank    rank
	lasts   lifetime
	// generic rules say only that a shape failed, so any other rule for the same event replaces them.
	generic bool
	// patterns are fixed messages that show the failure, in a line of any shape. An error of the deployer that
	// ends a verb needs none, since it carries a failure.Cause. In a pattern, the group
	// "key" tells findings apart, and "item" and "name" collect what one is about.
	patterns []pattern
	// summary and next may hold {key}, {items}, {names}, {count}, which is the number of items, {about} and {says}.
	// A part in brackets is left out unless all of those in it have a value.
	summary string
	next    string
}

// A pattern is tried only on lines that hold its hint, which keeps large logs fast.
type pattern struct {
	hint string
	re   *regexp.Regexp
}

func on(hint, expression string) pattern { return pattern{hint, regexp.MustCompile(expression)} }

// A match is one occurrence of a rule.
type match struct {
	rule            *rule
	key, item, name string
	// about is the event's subject, such as a task, and says its message.
	about, says string
	// variant tells findings apart, as key does, but is not shown.
	variant string
	// blame and next, if set, replace the rule's.
	blame Blame
	next  string
	// line is the index among the event's lines, and at the offset in that line.
	line, at int
}

type rulePattern struct {
	*rule
	pattern
}

var (
	allPatterns = func() (all []rulePattern) {
		for _, r := range rules {
			for _, p := range r.patterns {
				all = append(all, rulePattern{r, p})
			}
		}
		return all
	}()
	hints = logs.LiteralsOf(allPatterns, func(p rulePattern) string { return p.hint })
)

// matchPatterns appends the matches of every pattern in one line of an event.
func matchPatterns(found []match, line int, text string) []match {
	var tried []int
	for at, i := range hints.In(text) {
		if slices.Contains(tried, i) {
			continue
		}
		tried = append(tried, i)
		p := allPatterns[i]
		for _, groups := range p.re.FindAllStringSubmatch(text, maxItems) {
			m := match{rule: p.rule, line: line, at: at}
			for i, name := range p.re.SubexpNames() {
				switch name {
				case "key":
					m.key += groups[i]
				case "item":
					m.item += groups[i]
				case "name":
					m.name += groups[i]
				}
			}
			found = append(found, m)
		}
	}
	return found
}

// words are the values of a summary's placeholders.
type words struct {
	key, says           string
	items, names, about []string
}

var (
	// plural is {one|many}: a word that follows the number of items, or with # that of names.
	plural      = regexp.MustCompile(`\{(#?)([^{}|]*)\|([^{}|]*)\}`)
	optional    = regexp.MustCompile(`\[[^\]]*\]`)
	placeholder = regexp.MustCompile(`\{\w+\}`)
)

func (w words) fill(template string) string {
	values := map[string]string{"{key}": w.key, "{says}": w.says, "{items}": list(w.items), "{names}": list(w.names), "{about}": list(w.about)}
	if len(w.items) > 0 {
		values["{count}"] = fmt.Sprint(len(w.items))
	}
	text := plural.ReplaceAllStringFunc(template, func(choice string) string {
		m, count := plural.FindStringSubmatch(choice), len(w.items)
		if m[1] == "#" {
			count = len(w.names)
		}
		if count <= 1 {
			return m[2]
		}
		return m[3]
	})
	text = optional.ReplaceAllStringFunc(text, func(part string) string {
		if slices.ContainsFunc(placeholder.FindAllString(part, -1), func(name string) bool { return values[name] == "" }) {
			return ""
		}
		return part[1 : len(part)-1]
	})
	if w.key == "" {
		text = strings.ReplaceAll(text, " {key}", "")
	}
	if strings.HasSuffix(w.says, "?") || strings.HasSuffix(w.says, "!") {
		text = strings.Replace(text, "{says}.", "{says}", 1)
	}
	return placeholder.ReplaceAllStringFunc(text, func(name string) string { return values[name] })
}

// list joins sorted words.
func list(words []string) string {
	const shown = 4
	switch last := len(words) - 1; {
	case last < 1:
		return strings.Join(words, "")
	case last >= shown:
		return fmt.Sprintf("%s and %d more", strings.Join(words[:shown-1], ", "), len(words)-shown+1)
	default:
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
}
