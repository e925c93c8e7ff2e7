package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const metadataFile = "metadata.json"

// entries are the content of metadata.json. A script may have added values of any type.
type entries map[string]json.RawMessage

// text returns the value of key, if that is a string.
func (e entries) text(key string) (string, bool) {
	var value *string
	err := json.Unmarshal(e[key], &value)
	if err != nil || value == nil {
		return "", false
	}
	return *value, true
}

func (e entries) setText(key, value string) {
	e[key], _ = json.Marshal(value) // A string always encodes.
}

// MergeMetadata merges entries into metadata.json in dir, and returns all the strings that
// it then holds. An empty value removes its key. What scripts have added is kept.
func MergeMetadata(dir string, metadata map[string]string) (map[string]string, error) {
	stored, err := updateMetadata(dir, func(stored entries) {
		for key, value := range metadata {
			stored.setText(key, value)
			if value == "" {
				delete(stored, key)
			}
		}
	})
	all := map[string]string{}
	for key := range stored {
		value, isText := stored.text(key)
		if isText {
			all[key] = value
		}
	}
	return all, err
}

// updateMetadata is the only writer of metadata.json. It returns the masked entries, even with an error.
func updateMetadata(dir string, change func(entries)) (entries, error) {
	stored, problem := loadMetadata(dir)
	change(stored)
	for key, raw := range stored {
		stored[key] = maskEntry(key, raw)
	}
	if problem != nil {
		err := keepUnreadable(dir, problem)
		if err != nil {
			return stored, fmt.Errorf("keeping the unreadable %s: %w", metadataFile, err)
		}
	}
	return stored, safefile.WriteJSON(filepath.Join(dir, metadataFile), stored, 0o644)
}

// keepUnreadable moves metadata.json to a name that no other file has, and masks it.
func keepUnreadable(dir string, problem error) error {
	path := filepath.Join(dir, metadataFile)
	var kept string
	for number, isTaken := 1, true; isTaken; number++ {
		kept = filepath.Join(dir, fmt.Sprintf("metadata.unreadable-%d.txt", number))
		_, err := os.Lstat(kept)
		isTaken = err == nil
	}
	err := os.Rename(path, kept)
	if err != nil {
		return err
	}
	klog.Warningf("%s has moved to %s; write one JSON object, with no comment, trailing comma or NaN: %v", metadataFile, kept, problem)
	data, err := os.ReadFile(kept)
	if err != nil {
		return nil //nolint:nilerr // The warning has the reason, and the file is safe.
	}
	return safefile.Write(kept, []byte(redact.New(nil).String(logs.DecodeBytes(data))), 0o644)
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

// foreignMetadata returns the entries of metadata.json that the run in dir did not write.
func foreignMetadata(dir string) entries {
	run, _ := step.ReadFile(dir)    // Without it, only the derived keys are known to be the run's.
	foreign, _ := loadMetadata(dir) // An unreadable file moves with the run's files.
	maps.DeleteFunc(foreign, func(key string, _ json.RawMessage) bool { return isOwnKey(key, run.MetadataKeys) })
	return foreign
}

// loadMetadata never returns nil entries. It returns an error only if the file has content that it cannot read.
func loadMetadata(dir string) (entries, error) {
	path := filepath.Join(dir, metadataFile)
	info, err := os.Stat(path)
	hasContent := err == nil && info.Mode().IsRegular() && info.Size() > 0
	if !hasContent {
		return entries{}, nil
	}
	var stored entries
	err = safefile.ReadJSON(path, &stored)
	if err != nil || stored == nil {
		return entries{}, err
	}
	return stored, nil
}

func metadataKeys(dir string) []string {
	stored, _ := loadMetadata(dir) // The next write reports it.
	return slices.Collect(maps.Keys(stored))
}

// testerKeys are the groups of keys that a tester may set. The first of a group is what the others are about.
var testerKeys = [][]string{{"tester-version"}, {"job-version", "test-package-skew-warning"}}

// prepareForTester leaves only strings, and none of a tester's keys.
func (e entries) prepareForTester() {
	for key, raw := range e {
		_, isText := e.text(key)
		if !isText {
			e.setText(key, string(raw))
		}
	}
	for _, key := range slices.Concat(testerKeys...) {
		delete(e, key)
	}
	delete(e, "pre-test-warning")
}

// restore undoes prepareForTester, except for what the tester has set.
func (e entries) restore(before entries) {
	for key, raw := range before {
		text, _ := e.text(key)
		if text == string(raw) {
			e[key] = raw
		}
	}
	for _, group := range testerKeys {
		if e[group[0]] != nil {
			continue
		}
		for _, key := range group {
			if before[key] != nil {
				e[key] = before[key]
			}
		}
	}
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
	if len(r.findings) > 0 {
		top := r.findings[0]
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
