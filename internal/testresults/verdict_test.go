package testresults

import (
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestVerdict(t *testing.T) {
	const (
		passed  = `<testcase name="a"/>`
		failed  = `<testcase name="a"><failure/></testcase>`
		skipped = `<testcase name="a"><skipped/></testcase>`
		ginkgo  = `<property name="SuiteSucceeded"/>`
		gaveUp  = `<property name="SuiteSucceeded" value="false"/>`
		noSetup = ginkgo + `<testcase name="[BeforeSuite]"><failure/></testcase>`
	)
	suite := func(cases string) string { return `<testsuite name="S">` + cases + `</testsuite>` }
	at := func(hour, cases string) string {
		return `<testsuite timestamp="` + hour + `">` + cases + `</testsuite>`
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + suite(passed))
	for name, c := range map[string]struct {
		// reports are in the order in which they are written, which is not that of their names.
		reports []string
		// fails matches the error. allowed is whether --allow-no-tests lifts it.
		fails   string
		allowed bool
	}{
		"no report":                    {},
		"a pass":                       {reports: []string{suite(passed)}},
		"a failure":                    {reports: []string{suite(failed)}, fails: "1 failed test"},
		"a retry":                      {reports: []string{suite(failed + passed)}},
		"a second run":                 {reports: []string{suite(failed), suite(passed)}},
		"a second failure":             {reports: []string{suite(failed), suite(failed)}, fails: "1 failed test"},
		"a failure after a pass":       {reports: []string{suite(failed), suite(passed), suite(failed)}, fails: "1 failed test"},
		"a second run that skips":      {reports: []string{suite(failed), suite(skipped)}, fails: "1 failed test"},
		"another suite's pass":         {reports: []string{suite(failed), `<testsuite name="T">` + passed + `</testsuite>`}, fails: "1 failed test"},
		"runs copied late":             {reports: []string{at("11", failed), at("10", passed)}, fails: "1 failed test"},
		"a failed setup":               {reports: []string{suite(noSetup)}, fails: "1 failed test"},
		"a setup that recovers":        {reports: []string{at("10", noSetup), at("11", ginkgo+passed)}},
		"a setup that never does":      {reports: []string{at("10", noSetup), at("11", noSetup)}, fails: "1 failed test"},
		"an interruption":              {reports: []string{suite(`<testcase name="a"><error type="interrupted"/></testcase>`)}, fails: `stopped in the test "a"`},
		"a suite that timed out":       {reports: []string{suite(gaveUp + passed)}, fails: `the suite "S" did not succeed`},
		"a timeout and a second run":   {reports: []string{at("10", gaveUp+passed), at("11", ginkgo+passed)}},
		"--fail-on-empty":              {reports: []string{suite(gaveUp + skipped)}, fails: "no test ran", allowed: true},
		"a suite that did not compile": {reports: []string{`<testsuite name="T">` + gaveUp + `</testsuite>`, suite(passed)}, fails: `"T" did not succeed`, allowed: true},
		"an error of the suite":        {reports: []string{suite(passed + `<error/>`)}, fails: "did not succeed"},
		"only skips":                   {reports: []string{suite(skipped)}, fails: "no test ran: the report lists only 1 skipped test", allowed: true},
		"no case":                      {reports: []string{suite("")}, fails: "no test ran", allowed: true},
		"no suite":                     {reports: []string{`<testsuites/>`}, fails: "no test ran", allowed: true},
		"skips beside a pass":          {reports: []string{suite(passed), suite(skipped)}},
		"an empty file":                {reports: []string{suite(passed), ""}, fails: "junit_8.xml: it is empty"},
		"cut between cases":            {reports: []string{`<testsuite>` + passed}, fails: "cut off"},
		"cut in the last tag":          {reports: []string{`<testsuite>` + passed + `</testsuite`}, fails: "cut off"},
		"cut in a second suite":        {reports: []string{suite(passed) + `<testsuite name="`}, fails: "cut off"},
		"unescaped output":             {reports: []string{suite("<testcase name='a'><system-out>\x1b[0m &#27; \xff a < b && <nil> ]]></system-out></testcase>")}},
		"markup in output":             {reports: []string{suite(`<testcase name="a>"><!-- <failure/> --><system-out><![CDATA[<failure/>]]></system-out></testcase>`)}},
		"UTF-16":                       {reports: []string{utf16}},
	} {
		dir := t.TempDir()
		before := Take(t.Context(), dir, dir)
		for i, text := range c.reports {
			path := write(t, dir, fmt.Sprintf("junit_%d.xml", 9-i), text)
			if err := os.Chtimes(path, time.Time{}, time.Unix(int64(i), 0)); err != nil {
				t.Fatal(err)
			}
		}
		results := before.ReadNew(t.Context())
		err := results.Verdict(false, AnyTester)
		if (err == nil) != (c.fails == "") || !regexp.MustCompile(c.fails).MatchString(fmt.Sprint(err)) {
			t.Errorf("%s: got %v, want %q", name, err, c.fails)
		}
		if err := results.Verdict(true, AnyTester); (err == nil) != (c.fails == "" || c.allowed) {
			t.Errorf("%s: with --allow-no-tests, got %v", name, err)
		}
	}
}
