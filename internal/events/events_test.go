package events

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func parse(log string) (all []Event) {
	p := New(func(e Event) { all = append(all, e) })
	for i, line := range strings.Split(log, "\n") {
		p.Line(i+1, line)
	}
	p.Close()
	return all
}

// describe gives each event but plain lines as "SHAPE OUTCOME by PROGRAM SUBJECT CODE > CAUSE | MESSAGE".
func describe(log string) string {
	var lines []string
	for _, e := range parse(log) {
		if e.Shape == Plain {
			continue
		}
		words := []string{string(e.Shape), []string{"noted", "logged", "retrying", "failed", "began", "passed"}[e.Outcome]}
		if e.Program != "" {
			words = append(words, "by", e.Program)
		}
		c := e.Cause()
		if words = append(words, e.Subject, e.Code); c.Shape != Chain {
			words = append(words, ">", string(c.Shape), c.Operation, c.Subject, c.Code, c.Status)
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " ")+" | "+c.Message)
	}
	return strings.Join(lines, "\n")
}

func TestEachShape(t *testing.T) {
	for name, all := range examples {
		for _, e := range all {
			if got := describe(e.log); got != e.want {
				t.Errorf("%s: %q gives\n%s\nwant\n%s", name, e.log, got, e.want)
			}
		}
	}
}

// The parsers know no prefix, so the test makes its own from the parts that real ones have.
func TestAPrefixChangesNothing(t *testing.T) {
	parts := []string{"> ", ">> ", "    ", "\t", "[%d:07:09] ", "2026-08-01T12:00:%d.5Z ", "[pod/web-%d/main] ", "web-1  | ", "stdout F ", "%d 01O ", "W0801 12:00:%d.123] ", "#%d 0.5 "}
	rapid.Check(t, func(t *rapid.T) {
		prefix := strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3).Draw(t, "prefix"), "")
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(examples))).Draw(t, "parser")
		for _, e := range examples[name] {
			lines := strings.Split(e.log, "\n")
			for i, line := range lines {
				lines[i] = strings.ReplaceAll(prefix, "%d", fmt.Sprint(10+i)) + line
			}
			if got := describe(strings.Join(lines, "\n")); got != e.want {
				t.Fatalf("%q gives\n%s\nwant\n%s", lines, got, e.want)
			}
		}
	})
}

func TestLinksAreNotSplitInsideQuotesOrBrackets(t *testing.T) {
	want := []string{"reading", `Get "https://a/b: c"`, "failed (x: y) [z: w]", "dial tcp 192.0.2.1:443", "refused"}
	if got := Links(strings.Join(want, ": ")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnEventKnowsItsLines(t *testing.T) {
	all := parse("chatter\n" + klog + "error fetching: one\n  two\n" + "joined " + klog + "a " + klog + "b")
	if e := all[1]; len(all) != 5 || e.Line.Number != 2 || !slices.Equal(e.More, []Line{{3, "  two"}}) || e.Time.Hour() != 12 || all[4].Line != (Line{4, klog + "b"}) {
		t.Errorf("got %+v", all)
	}
}

func TestAMarkerThatRepeatsIsNotParsedForEver(t *testing.T) {
	calls, p := 0, New(func(Event) {})
	p.markers = slices.Repeat([]marker{{parse: func(*Parser, *statement, int) bool { calls++; return false }}}, len(markers))
	if p.Line(1, strings.Repeat("level=", 10000)); calls == 0 || calls > 100 {
		t.Errorf("the parser was called %d times", calls)
	}
}

// fuzz checks that a log, changed from a parser's examples, gives bounded events that point into it.
func fuzz(f *testing.F, parser string) {
	if len(examples[parser]) == 0 {
		f.Fatalf("%s has no examples", parser)
	}
	for _, e := range examples[parser] {
		f.Add(e.log)
	}
	f.Fuzz(func(t *testing.T, log string) {
		for _, e := range parse(log) {
			if e.Cause(); e.Shape == "" || e.Line.Number < 1 || e.Line.Number > strings.Count(log, "\n")+1 || len(e.More) > maxMore+1 {
				t.Errorf("got %+v", e)
			}
			if chain := strings.Join(Links(e.Message), ": "); chain != e.Message {
				t.Errorf("the links of %q make %q", e.Message, chain)
			}
		}
	})
}

func FuzzChain(f *testing.F)        { fuzz(f, "chain") }
func FuzzLogger(f *testing.F)       { fuzz(f, "logger") }
func FuzzAWS(f *testing.F)          { fuzz(f, "aws") }
func FuzzGCE(f *testing.F)          { fuzz(f, "gce") }
func FuzzAzure(f *testing.F)        { fuzz(f, "azure") }
func FuzzDigitalOcean(f *testing.F) { fuzz(f, "digitalocean") }
func FuzzField(f *testing.F)        { fuzz(f, "field") }
func FuzzFlag(f *testing.F)         { fuzz(f, "flag") }
func FuzzBoskos(f *testing.F)       { fuzz(f, "boskos") }
func FuzzTask(f *testing.F)         { fuzz(f, "task") }
func FuzzDeletion(f *testing.F)     { fuzz(f, "deletion") }
func FuzzValidation(f *testing.F)   { fuzz(f, "validation") }
func FuzzDrain(f *testing.F)        { fuzz(f, "drain") }
func FuzzGinkgo(f *testing.F)       { fuzz(f, "ginkgo") }
func FuzzPanic(f *testing.F)        { fuzz(f, "panic") }
func FuzzBuild(f *testing.F)        { fuzz(f, "build") }
func FuzzTerraform(f *testing.F)    { fuzz(f, "terraform") }
func FuzzShell(f *testing.F)        { fuzz(f, "shell") }
func FuzzMachine(f *testing.F)      { fuzz(f, "machine") }
func FuzzStage(f *testing.F)        { fuzz(f, "stage") }
