package report

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func putMetadata(t *testing.T, dir, text string) {
	t.Helper()
	err := os.WriteFile(filepath.Join(dir, metadataFile), []byte(text), 0o644)
	if err != nil {
		t.Fatal(err)
	}
}

// afterTester returns metadata.json after a tester that adds keys, and rewrites the file as kubetest2's testers do.
func afterTester(t *testing.T, before string, adds map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	r := invoke(t, dir, nil, "Up")
	putMetadata(t, dir, before)
	beforeErr := r.BeforeTester(t.Context(), t.TempDir())
	decodeErr := json.Unmarshal([]byte(content(dir, metadataFile)), &adds)
	rewritten, encodeErr := json.Marshal(adds)
	putMetadata(t, dir, string(rewritten))
	_, _, afterErr := r.AfterTester(t.Context())
	err := errors.Join(beforeErr, decodeErr, encodeErr, afterErr)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(content(dir, metadataFile)), "")
}

func TestWhatATesterDoesNotSetComesBack(t *testing.T) {
	const earlier = `{"job-version":"1","none":null,"test-package-skew-warning":"old","tester-version":"2"}`
	got := afterTester(t, earlier, nil)
	if got != earlier {
		t.Errorf("got %s", got)
	}
	got = afterTester(t, earlier, map[string]string{"job-version": "3"})
	if got != `{"job-version":"3","none":null,"tester-version":"2"}` {
		t.Errorf("after a tester with its own version, got %s", got)
	}
}

func TestMetadataThatIsNotJSONIsKept(t *testing.T) {
	dir := t.TempDir()
	texts := []string{`{"a": "b",}`, "// why\n{}", `{"a": NaN}`, `["a"]`}
	for _, text := range texts {
		putMetadata(t, dir, text)
		invoke(t, dir, nil, "Up")
	}
	kept, _ := filepath.Glob(filepath.Join(dir, "metadata.unreadable-*.txt"))
	if len(kept) != len(texts) {
		t.Fatalf("it kept %q", kept)
	}
	for i, path := range kept {
		got := content(dir, filepath.Base(path))
		if got != texts[i] {
			t.Errorf("%s holds %q, want %q", path, got, texts[i])
		}
	}
}

func TestKeptMetadataIsMasked(t *testing.T) {
	dir := t.TempDir()
	putMetadata(t, dir, `{"revision": "abc", "password": "hunter2-hunter2",}`)
	invoke(t, dir, nil, "Up")
	got := content(dir, "metadata.unreadable-1.txt")
	if !strings.Contains(got, "abc") || strings.Contains(got, "hunter2") {
		t.Errorf("got %q", got)
	}
}

func TestAWrappersValuesStayForTheNextCluster(t *testing.T) {
	dir := t.TempDir()
	const wrappers = `{"empty":"","none":null,"shard":3}`
	putMetadata(t, dir, wrappers)
	err := swap(dir, filepath.Join(dir, "old"), filepath.Join(dir, "new"), false)
	got := strings.Join(strings.Fields(content(dir, metadataFile)), "")
	if err != nil || got != wrappers {
		t.Errorf("got %s, %v", got, err)
	}
}
