// Package textlist words the lists and counts in messages.
package textlist

import (
	"fmt"
	"slices"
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
