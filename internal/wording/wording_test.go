package wording

import (
	"strings"
	"testing"
)

func TestFirst(t *testing.T) {
	items := []string{"a", "b", "c"}
	for n, want := range map[int]string{1: "a, and 2 more", 2: "a, b, and 1 more", 3: "a, b, c"} {
		if got := strings.Join(First(items, n), ", "); got != want || strings.Join(items, "") != "abc" {
			t.Errorf("%d: got %q, and the items are now %q", n, got, items)
		}
	}
}

func TestCount(t *testing.T) {
	for n, want := range map[int]string{0: "0 resources", 1: "1 resource", 1000: "1000 resources"} {
		if got := Count(n, "resource"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
