package artifacts

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/peakmem"
)

var secret = strings.Repeat("mu7", 4)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func write(tb testing.TB, dir, name, text string) {
	tb.Helper()
	must(tb, safefile.Write(filepath.Join(dir, name), []byte(text), 0o755))
}

// read returns "gone" for a file that does not exist.
func read(tb testing.TB, dir, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return "gone"
	}
	must(tb, err)
	return string(data)
}

func open(dir string) *masking {
	redact.Add(secret)
	f := beginMasking(maskOptions{Dir: dir, Spared: []string{filepath.Join(dir, "spared")}, Programs: filepath.Join(dir, "run")})
	<-f.Start(nil)
	return f
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	w.Close()
	return out.String()
}

func TestWhatBecomesOfEachKindOfFile(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "old.txt", secret)
	f := open(dir)
	const same = ""
	cases := map[string][2]string{
		"a/b/log.txt":  {"saw " + secret, "saw [redacted]"},
		"stray-zero":   {"a log with \x00 and " + secret, "a log with \x00 and [redacted]"},
		"numbers":      {`{"password": 1}`, `{"password": "[redacted]"}`},
		"junit_01.xml": {"<a>&#xA;password: x y</a><b/>", "<a>&#xA;password: [redacted]</a><b/>"},
		"image.png":    {"\x89PNG\x00token=x", same},
		"core":         {strings.Repeat("\x00", 64<<10-5) + secret, "gone"},
		"core.gz":      {zipped("\x00\xff\xff\xff\xff" + secret), "gone"},
		"cut.gz":       {zipped(strings.Repeat("harmless\n", 100))[:30], same},
		"program":      {"\x7fELF\x00" + secret, same},
		"run/script":   {"#!/bin/sh\ntoken=x", same},
		"spared/file":  {secret, same},
		"trusted":      {secret, same},
	}
	for name, c := range cases {
		write(t, dir, name, c[0])
	}
	write(t, dir, "log.gz", zipped("saw "+secret))
	f.Trust("trusted")
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	must(t, f.Finish(t.Context()))

	cases["old.txt"] = [2]string{secret, same}
	for name, c := range cases {
		if got := read(t, dir, name); got != c[1] && (c[1] != same || got != c[0]) {
			t.Errorf("%s holds %.100q", name, got)
		}
	}
	content, err := gzip.NewReader(strings.NewReader(read(t, dir, "log.gz")))
	must(t, err)
	if text, err := io.ReadAll(content); string(text) != "saw [redacted]" || err != nil {
		t.Errorf("log.gz holds %q: %v", text, err)
	}
}

func TestAFileWithoutSecretsIsUntouchedAndAnotherKeepsItsMode(t *testing.T) {
	dir := t.TempDir()
	f := open(dir)
	write(t, dir, "clean", "nothing\n")
	write(t, dir, "masked", secret)
	before, err := os.Stat(filepath.Join(dir, "clean"))
	must(t, err)
	must(t, f.Finish(t.Context()))
	clean, err := os.Stat(filepath.Join(dir, "clean"))
	must(t, err)
	masked, err := os.Stat(filepath.Join(dir, "masked"))
	must(t, err)
	if !exempt(before).covers(clean) || masked.Mode() != 0o755 || read(t, dir, "masked") != redact.Mask {
		t.Errorf("got %+v and %+v", clean, masked)
	}
}

func TestNoLinkLeadsOutOfTheDirectory(t *testing.T) {
	target, outside := t.TempDir(), t.TempDir()
	dir := filepath.Join(t.TempDir(), "artifacts")
	must(t, os.Symlink(target, dir))
	f := open(dir)
	write(t, outside, "key", secret)
	must(t, os.Symlink(outside, filepath.Join(dir, "folder")))
	must(t, os.Symlink(filepath.Join(outside, "key"), filepath.Join(dir, "soft")))
	must(t, os.Link(filepath.Join(outside, "key"), filepath.Join(dir, "hard")))
	<-f.Start(nil)
	must(t, f.Finish(t.Context()))
	if read(t, outside, "key") != secret || read(t, dir, "soft") != secret || read(t, dir, "hard") != redact.Mask {
		t.Errorf("got %q outside and %q inside", read(t, outside, "key"), read(t, dir, "hard"))
	}
}

func TestTheLastPassMasksWhatWasLearnedSinceTheFirst(t *testing.T) {
	dir := t.TempDir()
	f := open(dir)
	write(t, dir, "file", "learned-first learned-last")
	<-f.Start(func(context.Context) { redact.Add("learned-first") })
	if got := read(t, dir, "file"); !strings.HasPrefix(got, redact.Mask) {
		t.Errorf("after the first pass, got %q", got)
	}
	redact.Add("learned-last")
	must(t, f.Finish(t.Context()))
	if got := read(t, dir, "file"); got != "[redacted] [redacted]" {
		t.Errorf("got %q", got)
	}
}

func TestWhenTheTimeIsUpNoFileStaysInTheClear(t *testing.T) {
	for delay, want := range map[time.Duration]string{0: redact.Mask, overtime + time.Millisecond: "gone"} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			f := open(dir)
			write(t, dir, "checked", "harmless")
			<-f.Start(nil)
			redact.Add("news-" + delay.String())
			write(t, dir, "file", secret)
			f.Start(func(ctx context.Context) {
				slow, cancel := poll.Extend(ctx, delay)
				defer cancel()
				<-slow.Done()
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			must(t, f.Finish(ctx))
			if got := read(t, dir, "file"); got != want || read(t, dir, "checked") != "harmless" {
				t.Errorf("after %s, got %q", delay, got)
			}
		})
	}
}

// BenchmarkLargeFile masks 1 GiB that has a secret, and so is read twice.
func BenchmarkLargeFile(b *testing.B) {
	const line = "I0801 12:00:00.000000 466 framework.go:12] Waiting up to 5m0s for pod to be running and ready"
	for _, c := range []struct{ name, start, unit string }{
		{"lines", "", line + "\n"}, {"one-line", "", line}, {"xml-element", "<testsuite>", line + "&#xA;"}, {"json-string", `["`, line + `\n`},
	} {
		b.Run(c.name, func(b *testing.B) {
			block := []byte(strings.Repeat(c.unit, 1<<20/len(c.unit)))
			b.SetBytes(int64(len(block)) << 10)
			for b.Loop() {
				b.StopTimer()
				dir := b.TempDir()
				f := open(dir)
				file, err := os.Create(filepath.Join(dir, "file"))
				must(b, err)
				_, err = file.WriteString(c.start + secret)
				for i := 0; i < 1<<10 && err == nil; i++ {
					_, err = file.Write(block)
				}
				must(b, errors.Join(err, file.Close()))
				b.StartTimer()
				must(b, f.Finish(b.Context()))
			}
			peak, _ := peakmem.MB(os.Getpid())
			b.ReportMetric(peak, "peak-MB")
		})
	}
}
