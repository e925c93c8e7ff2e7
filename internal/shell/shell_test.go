package shell

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func roundTrip(t *rapid.T) {
	words := rapid.SliceOfN(rapid.String().Filter(func(s string) bool { return !strings.ContainsAny(s, "\r\ufeff") }), 1, 5).Draw(t, "words")
	if got, err := Split(Join(words)); err != nil || !slices.Equal(got, words) {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestSplitUndoesJoin(t *testing.T) { rapid.Check(t, roundTrip) }

func FuzzSplit(f *testing.F) { f.Fuzz(rapid.MakeFuzz(roundTrip)) }

func TestSplitReadsWindowsText(t *testing.T) {
	if got, _ := Split("\ufeff --a \\\r\n  --b='c d'\r\n--e\r"); !slices.Equal(got, []string{"--a", "--b=c d", "--e"}) {
		t.Errorf("got %q", got)
	}
}
