package report

import (
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const metadataFile = "metadata.json"

// Note merges facts into metadata.json in dir, and returns all the strings that
// it then holds. An empty value removes its key. What scripts have added is kept.
func Note(dir string, facts map[string]string) (map[string]string, error) {
	path := filepath.Join(dir, metadataFile)
	var stored map[string]json.RawMessage
	if err := safefile.ReadJSON(path, &stored); err != nil || stored == nil {
		stored = map[string]json.RawMessage{}
	}
	for key, value := range facts {
		if stored[key], _ = json.Marshal(value); value == "" { // A string always encodes.
			delete(stored, key)
		}
	}
	all := map[string]string{}
	for key, raw := range stored {
		var value string
		if json.Unmarshal(raw, &value) == nil {
			all[key] = value
		}
	}
	return all, safefile.WriteJSON(path, stored, 0o644)
}

// BeforeTester drops the keys that kubetest2's own testers refuse to find.
func (r *Report) BeforeTester() error {
	_, err := Note(r.dir, map[string]string{"tester-version": "", "job-version": ""})
	return err
}

// writeMetadata writes flat strings only: Spyglass shows nothing else, and kubetest2's testers read nothing else.
func (r *Report) writeMetadata(spans []step.Span, facts map[string]string) (map[string]string, error) {
	all := map[string]string{"failure-class": "", "failure-rule": "", "failure-summary": ""}
	if len(r.findings) > 0 {
		top := r.findings[0]
		all["failure-class"], all["failure-rule"], all["failure-summary"] = string(top.Blame), top.Rule, top.Summary
	}
	for key, value := range facts {
		all[key] = r.redactor.String(value)
	}
	for _, span := range spans {
		if span.Result != step.Running {
			key := "seconds-" + strings.ToLower(strings.ReplaceAll(strings.Join(span.Path, " "), " ", "-"))
			all[key] = strconv.FormatFloat(seconds(span), 'f', 1, 64)
		}
	}
	return Note(r.dir, all)
}
