// Package wording words the lists and counts in messages.
package wording

import (
	"fmt"
	"slices"
	"strings"
)

// First returns the first n items, and then "and N more" if there are others. It leaves items as they are.
func First(items []string, n int) []string {
	if len(items) <= n {
		return items
	}
	return append(slices.Clone(items[:n]), fmt.Sprintf("and %d more", len(items)-n))
}

// Count returns "1 noun" or "N nouns", for a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins the first n items, and ends with " and N more" if there are others.
func List(items []string, n int, separator string) string {
	if len(items) <= n {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:n], separator), len(items)-n)
}
