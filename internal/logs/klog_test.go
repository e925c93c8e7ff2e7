package logs

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestStampReadsEachFormOfATime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		want := time.Date(0, 1, 1, 0, 0, random.IntN(366*24*60*60), 0, time.UTC)
		for _, line := range []string{
			want.Format("I0102 15:04:05.000000") + " 1 a.go:1] text",
			want.Format(time.Stamp) + " host unit[1]: text",
			"2028-" + want.Format("01-02T15:04:05") + "Z text",
			`{"level":"info","ts":"2028-` + want.Format("01-02T15:04:05") + `.5Z"}`,
			`time="2028-` + want.Format("01-02 15:04:05") + `" level=info`,
		} {
			if got := Stamp(line); !got.Equal(want) {
				t.Fatalf("%s: got %s", line, got)
			}
		}
	}
}

func FuzzStamp(f *testing.F) {
	f.Add("2028-02-29T01:02:03Z text")
	f.Add("Feb 29 01:02:")
	f.Fuzz(func(t *testing.T, line string) {
		if at := Stamp(line); !at.IsZero() && at.Year() != 0 {
			t.Errorf("got %s", at)
		}
	})
}
