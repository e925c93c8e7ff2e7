package diagnose

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// misses are the captured logs whose top finding does not meet its label.
var misses = []string{"apiserver-unknown-flag.log", "ginkgo-no-api.log"}

func TestCapturedLogs(t *testing.T) {
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join("testdata", "captured", name))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	reader := csv.NewReader(strings.NewReader(read("labels.tsv")))
	reader.Comma, reader.Comment, reader.LazyQuotes = '\t', '#', true
	labels, err := reader.ReadAll()
	if err != nil || len(labels) < 2 {
		t.Fatalf("the labels cannot be read: %v", err)
	}
	for _, label := range labels[1:] {
		name, blames, cause := label[0], strings.Split(label[1], "|"), regexp.MustCompile(label[2])
		t.Run(name, func(t *testing.T) {
			top := Finding{Blame: "none"}
			if findings := diagnoseText(t, read(name)).Findings; len(findings) > 0 {
				top = findings[0]
			}
			isRight := slices.Contains(blames, string(top.Blame)) && cause.MatchString(top.Summary)
			if isRight == slices.Contains(misses, name) {
				t.Errorf("right: %t; got %s/%s: %s\nwant %s: %s", isRight, top.Rule, top.Blame, top.Summary, blames, cause)
			}
		})
	}
}
