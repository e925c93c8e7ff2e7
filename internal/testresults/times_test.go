package testresults

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestWhenJUnitsCasesStarted(t *testing.T) {
	const cases = `<testcase name="a" time="10"/><testcase name="b" time="5"/>`
	local := time.Date(2020, 8, 1, 14, 0, 0, 0, time.Local)
	for suite, want := range map[string]string{
		`<testsuite timestamp="2020-08-01T14:00:00">` + cases:                                       "0s 10s",
		`<testsuite timestamp="2020-08-01T14:00:00.250000" time="15.1">` + cases:                    "250ms 10.25s",
		`<testsuite timestamp="` + local.UTC().Format(time.RFC3339) + `">` + cases:                  "0s 10s",
		`<testsuite timestamp="2020-08-01T14:00:00" time="10">` + cases:                             "unknown unknown",
		`<testsuite timestamp="yesterday">` + cases:                                                 "unknown unknown",
		`<testsuite time="1"><testcase name="a" time="9" timestamp="2020-08-01T14:00:07"/>` + cases: "7s unknown unknown",
	} {
		var got []string
		for _, test := range read(t, "junit.xml", suite+"</testsuite>")[0].Tests {
			text := "unknown"
			if !test.Start.IsZero() {
				text = fmt.Sprint(test.Start.Sub(local))
			}
			got = append(got, text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %q, want %s", suite, got, want)
		}
	}
}

func TestGinkgosJUnitGivesTheTimeOfAFailure(t *testing.T) {
	const report = `<testsuite timestamp="2020-08-01T13:00:00"><properties><property name="SuiteSucceeded" value="false"/></properties>
<testcase name="[It] a" time="30"><failure>[FAILED] no
In [It] at: /src/a.go:12 @ 08/01/20 14:00:30.5
</failure></testcase><testcase name="[It] b" time="1"/></testsuite>`
	tests := read(t, "junit.xml", report)[0].Tests
	if want := time.Date(2020, 8, 1, 14, 0, 0, 5e8, time.Local); !tests[0].Start.Equal(want) || !tests[1].Start.IsZero() {
		t.Errorf("got %+v", tests)
	}
}

func TestATimestampThatIsTheEndGivesNoStart(t *testing.T) {
	const suite = `<testsuite timestamp=%q><testcase name="a" time="60"/></testsuite>`
	report := fmt.Sprintf("<testsuites>"+suite+suite+"</testsuites>", time.Now().Add(-time.Hour).Format(time.RFC3339), time.Now().Format(time.RFC3339))
	for _, s := range read(t, "junit.xml", report) {
		if !s.Tests[0].Start.IsZero() {
			t.Errorf("got %+v", s.Tests)
		}
	}
}
