package report

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

const metadataFile = "metadata.json"

// MergeMetadata merges entries into metadata.json in dir, and returns all the strings that
// it then holds. An empty value removes its key. What scripts have added is kept.
func MergeMetadata(dir string, metadata map[string]string) (map[string]string, error) {
	stored := readMetadata(dir)
	for key, value := range metadata {
		stored[key], _ = json.Marshal(value)
		if value == "" { // A string always encodes.
			delete(stored, key)
		}
	}
	all := map[string]string{}
	for key, raw := range stored {
		raw = maskEntry(key, raw)
		stored[key] = raw
		var value string
		if json.Unmarshal(raw, &value) == nil {
			all[key] = value
		}
	}
	return all, safefile.WriteJSON(filepath.Join(dir, metadataFile), stored, 0o644)
}

// maskEntry masks the value of an entry, which a script may have added.
func maskEntry(key string, value json.RawMessage) json.RawMessage {
	entry, _ := json.Marshal(map[string]json.RawMessage{key: value}) // The value has been decoded.
	var text bytes.Buffer
	w := redact.New(nil).JSONWriter(&text)
	_, _ = w.Write(entry) // A buffer takes everything.
	_ = w.Close()
	var masked map[string]json.RawMessage
	_ = json.Unmarshal(text.Bytes(), &masked) // Masked JSON stays valid.
	for _, value := range masked {
		return value
	}
	return json.RawMessage(strconv.Quote(redact.Mask))
}

// foreignMetadata returns the strings in metadata.json that the run in dir did not write.
func foreignMetadata(dir string) map[string]string {
	run, _ := step.ReadFile(dir) // Without it, only the derived keys are known to be the run's.
	foreign := map[string]string{}
	for key, raw := range readMetadata(dir) {
		var value string
		if !isOwnKey(key, run.MetadataKeys) && json.Unmarshal(raw, &value) == nil {
			foreign[key] = value
		}
	}
	return foreign
}

// readMetadata returns no entries for a file that cannot be read.
func readMetadata(dir string) map[string]json.RawMessage {
	var stored map[string]json.RawMessage
	if err := safefile.ReadJSON(filepath.Join(dir, metadataFile), &stored); err != nil || stored == nil {
		return map[string]json.RawMessage{}
	}
	return stored
}

func metadataKeys(dir string) []string { return slices.Collect(maps.Keys(readMetadata(dir))) }

func nonStrings(dir string) map[string]json.RawMessage {
	stored := readMetadata(dir)
	maps.DeleteFunc(stored, func(_ string, raw json.RawMessage) bool { return json.Unmarshal(raw, new(string)) == nil })
	return stored
}

// unquote restores entries that were replaced with their JSON text, unless they have changed since.
func unquote(dir string, entries map[string]json.RawMessage) error {
	if len(entries) == 0 {
		return nil
	}
	stored := readMetadata(dir)
	for key, raw := range entries {
		var text string
		if json.Unmarshal(stored[key], &text) == nil && text == string(raw) {
			stored[key] = raw
		}
	}
	return safefile.WriteJSON(filepath.Join(dir, metadataFile), stored, 0o644)
}

// isOwnKey reports whether key is in noted, or is one that writeMetadata derives.
func isOwnKey(key string, noted []string) bool {
	return derivedKey.MatchString(key) || slices.Contains(noted, key)
}

var derivedKey = regexp.MustCompile(`^(?:seconds-.*|failure-(?:class|rule|summary)|tests-(?:passed|failed|flaked|skipped|\w+-list|call-\d+.*))$`)

// ownKeys returns the metadata keys that the run and its testers have set. The result is never nil.
func (r *Report) ownKeys(metadata map[string]string) []string {
	keys := slices.DeleteFunc(metadataKeys(r.dir), func(key string) bool { return slices.Contains(r.foreignKeys, key) || derivedKey.MatchString(key) })
	keys = slices.AppendSeq(append(append([]string{}, keys...), r.earlier.MetadataKeys...), maps.Keys(metadata))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// dropOwnKeys takes an earlier run's keys out of metadata.json, and leaves those of a script that wraps the run.
func dropOwnKeys(dir string, earlier step.File) {
	drop := map[string]string{}
	for _, key := range metadataKeys(dir) {
		if earlier.MetadataKeys == nil || isOwnKey(key, earlier.MetadataKeys) {
			drop[key] = ""
		}
	}
	_, _ = MergeMetadata(dir, drop) // Write reports a directory that cannot be written.
}

// writeMetadata writes flat strings only: Spyglass shows nothing else, and kubetest2's testers read nothing else.
func (r *Report) writeMetadata(spans []step.Span, metadata map[string]string) (map[string]string, error) {
	all := map[string]string{"failure-class": "", "failure-rule": "", "failure-summary": ""}
	if top, failed := r.topCause(spans); failed {
		all["failure-class"], all["failure-rule"], all["failure-summary"] = string(top.Blame), top.Rule, top.Summary
	}
	calls := testCalls(spans)
	for i, call := range calls {
		maps.Copy(all, call.Tests.Metadata())
		if key := "tests-call-" + strconv.Itoa(i+1); len(calls) > 1 {
			cause, _ := r.Cause(call)
			all[key], all[key+"-cause"] = call.Tests.Counts(), cause.Summary
		}
	}
	for key, value := range metadata {
		all[key] = r.redactor.String(value)
	}
	for _, span := range spans {
		if span.Result != step.Running {
			key := "seconds-" + strings.ToLower(strings.ReplaceAll(strings.Join(span.Path, " "), " ", "-"))
			all[key] = strconv.FormatFloat(seconds(span), 'f', 1, 64)
		}
	}
	return MergeMetadata(r.dir, all)
}

// topCause returns the cause for the first verb that failed. If that verb failed in several calls, it uses the latest.
func (r *Report) topCause(spans []step.Span) (diagnose.Finding, bool) {
	for _, span := range slices.Backward(spans) {
		if cause, ok := r.Cause(span); ok && cause.Verb == r.findings[0].Verb {
			return cause, true
		}
	}
	return diagnose.Finding{}, false
}
