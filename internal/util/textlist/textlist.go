// Package textlist keeps the lists in messages short.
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
