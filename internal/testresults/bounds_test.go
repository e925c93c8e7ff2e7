package testresults

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestEveryCutIsNoticed(t *testing.T) {
	for _, name := range []string{"ginkgo.json", "ginkgo.xml"} {
		whole := strings.TrimSpace(sample(t, name))
		rapid.Check(t, func(r *rapid.T) {
			end := len(whole) - rapid.IntRange(1, len(whole)-100).Draw(r, "missing")
			_, err := Read(r.Context(), name, strings.NewReader(whole[:end]))
			if !errors.Is(err, errCutOff) {
				r.Fatalf("%s, cut after %q: got %v", name, whole[end-20:end], err)
			}
		})
	}
}

// longText ends with anything, near the place where it will be shortened.
func longText(r *rapid.T) string {
	end := rapid.StringMatching(`[a<>&"'\\\n\]é😀]{1,20}z`).Draw(r, "end")
	return strings.Repeat("a", rapid.SampledFrom([]int{1, maxText - 12}).Draw(r, "start")) + end
}

func TestMessagesAreReadAsTheLibrariesWroteThem(t *testing.T) {
	type element struct {
		Text  string `xml:",chardata"`
		CData string `xml:",cdata"`
	}
	type testsuite struct {
		Failure element `xml:"testcase>failure"`
	}
	rapid.Check(t, func(r *rapid.T) {
		text := longText(r)
		plain, _ := xml.Marshal(testsuite{element{Text: text}})
		cdata, _ := xml.Marshal(testsuite{element{CData: text}})
		spec, _ := json.Marshal(ginkgoSpec{LeafNodeType: "It", State: "failed", Failure: ginkgoFailure{Message: text}})
		for name, report := range map[string]string{
			"plain.xml": string(plain), "cdata.xml": string(cdata), "a.json": `[{"SuitePath": "", "SpecReports": [` + string(spec) + `]}]`,
		} {
			suites, err := Read(r.Context(), name, iotest.HalfReader(strings.NewReader(report)))
			if err != nil {
				r.Fatalf("%s: %v", name, err)
			}
			got := suites[0].Tests[0].Message
			if got != text && (len(text) < maxText-12 || len(got) > maxText || got[:maxText-12] != text[:maxText-12]) {
				r.Fatalf("%s: got %q", name, got[max(0, len(got)-40):])
			}
		}
	})
}

func TestLongStringsDoNotReachTheDecoder(t *testing.T) {
	long := `["` + strings.Repeat(`\"\u00e9`, maxText) + `", "b"]`
	short, err := io.ReadAll(&shortStrings{in: strings.NewReader(long)})
	var list []string
	if errors.Join(err, json.Unmarshal(short, &list)) != nil || len(short) > maxText+20 || list[1] != "b" {
		t.Errorf("got %d bytes, %v", len(short), err)
	}
}

func TestTooManyTestsAreRefused(t *testing.T) {
	one := `<testcase name="` + strings.Repeat("n", maxText) + `"/>`
	_, err := Read(t.Context(), "a.xml", strings.NewReader("<testsuite>"+strings.Repeat(one, maxKept/maxText)+"</testsuite>"))
	if err == nil || !strings.Contains(err.Error(), "too many tests") {
		t.Errorf("got %v", err)
	}
}
