package logs

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFindsWhatASlowSearchFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wanted := rapid.SliceOfN(rapid.StringMatching(`[abé]{2,6}`), 1, 8).Draw(t, "literals")
		text := rapid.StringMatching(`[abé ]{0,40}`).Draw(t, "text")
		var got, want [][2]int
		for at, i := range LiteralsOf(wanted, func(s string) string { return s }).In(text) {
			got = append(got, [2]int{at, i})
		}
		for at := range len(text) {
			for i, literal := range wanted {
				if strings.HasPrefix(text[at:], literal) {
					want = append(want, [2]int{at, i})
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
