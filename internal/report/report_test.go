package report

import (
	"context"
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const markup = `<img src=x onerror="document.body.remove()"> &lt;b&gt;`

// invoke writes the report of one invocation, whose verbs fail if they start with "!".
func invoke(t *testing.T, dir string, env environ.Env, verbs ...string) *Report {
	t.Helper()
	r, trace := Open(dir, env, record.KeyOf(env), verbs[0] != "Down" && verbs[0] != "Test"), &step.Trace{}
	r.Cases = []string{"Build", "Up", "Test", "Down"}
	ctx := step.WithTrace(t.Context(), trace)
	for _, verb := range verbs {
		name, fails := strings.CutPrefix(verb, "!")
		_ = step.Do(ctx, name, func(ctx context.Context) error {
			step.SetMetadata(ctx, "last-"+name, "yes")
			return step.Do(ctx, "a step", func(context.Context) error {
				if fails {
					return errors.New("Error: \x00\x1b\xff " + markup)
				}
				return nil
			})
		})
	}
	if err := r.Write(ctx, trace); err != nil {
		t.Fatal(err)
	}
	return r
}

func cases(t *testing.T, dir string) (names string, failures int) {
	t.Helper()
	var s suite
	data, _ := os.ReadFile(filepath.Join(dir, "junit_runner.xml"))
	if err := xml.Unmarshal(data, &s); err != nil {
		t.Fatal(err)
	}
	for _, c := range s.Cases {
		names += c.Name + " "
	}
	return names, s.Failures
}

func TestInvocationsAddUpAndANewRunStartsAfresh(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		build, verb, want string
		failures          int
	}{
		{"1", "Build", "Build ", 0}, {"1", "!Up", "Build Up ", 1}, {"1", "Down", "Build Up Down ", 1},
		{"1", "Up", "Up ", 0}, {"2", "Test", "Test ", 0},
	} {
		invoke(t, dir, environ.Env{"BUILD_ID=" + c.build}, c.verb)
		metadata, _ := MergeMetadata(dir, nil)
		names, failures := cases(t, dir)
		if names != c.want || failures != c.failures || (metadata["failure-class"] != "") != (failures > 0) || (metadata["last-Build"] != "") != strings.HasPrefix(names, "Build") {
			t.Errorf("after %s: %q with %d failures, and %v", c.verb, names, failures, metadata)
		}
	}
}

func TestATesterFindsNoKeyOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	r := invoke(t, dir, nil, "Up")
	_, _ = MergeMetadata(dir, map[string]string{"tester-version": "1", "job-version": "2", "from-a-script": "3"})
	err := r.BeforeTester(t.Context(), t.TempDir())
	if metadata, _ := MergeMetadata(dir, nil); err != nil || metadata["tester-version"]+metadata["job-version"]+metadata["from-a-script"] != "3" {
		t.Errorf("got %v, %v", metadata, err)
	}
}

func TestLinkInProw(t *testing.T) {
	const decoration = `"job": "j", "buildid": "7", "decoration_config": {"gcs_configuration": {"bucket": "gs://b", "path_strategy": "legacy", "default_org": "kubernetes", "default_repo": "kubernetes"}}`
	for spec, want := range map[string]string{
		`"type": "periodic"`: "logs/j/7",
		`"type": "presubmit", "refs": {"org": "kubernetes", "repo": "kops", "pulls": [{"number": 3}]}`:       "pr-logs/pull/kops/3/j/7",
		`"type": "presubmit", "refs": {"org": "kubernetes", "repo": "kubernetes", "pulls": [{"number": 3}]}`: "pr-logs/pull/3/j/7",
		`"type": "presubmit", "refs": {"org": "sigs", "repo": "x", "pulls": [{"number": 3}]}`:                "pr-logs/pull/sigs_x/3/j/7",
	} {
		dir := filepath.Join(t.TempDir(), "artifacts", "sub")
		invoke(t, dir, environ.Env{"JOB_SPEC={" + spec + "," + decoration + "}"}, "Up")
		if got, _ := os.ReadFile(filepath.Join(dir, "e2e-report.link.txt")); string(got) != "https://storage.googleapis.com/b/"+want+"/artifacts/sub/report.html\n" {
			t.Errorf("%s: got %s", spec, got)
		}
	}
}

// inspect reports what the browser has laid out. It also loads the page as Spyglass's html lens does.
const inspect = `<script>addEventListener("load", () => {
  const describe = d => [d.getElementById("verdict").innerText, "images=" + d.images.length,
    "bars=" + [...d.querySelectorAll(".bar")].filter(b => b.offsetWidth > 0).length,
    "text=" + d.body.innerText.includes("<img src=x"), "links=" + (d.querySelectorAll(".links a").length > 0)].join(" ");
  document.title = "seen: " + describe(document) + " / " + describe(document.querySelector("iframe").contentDocument);
})</script>`

func TestPageInABrowser(t *testing.T) {
	browser := environ.Env(os.Environ()).LookPath("chromium")
	if browser == "" {
		t.Skip("chromium is not on PATH")
	}
	for verb, want := range map[string]string{"Up": "Passed images=0 bars=5 text=false links=true", "!Up": "Failed images=0 bars=5 text=true links=true"} {
		dir := t.TempDir()
		writeTimeline(t, dir, 1, `">`+markup)
		path := invoke(t, dir, nil, verb, "Down").Page()
		data, _ := os.ReadFile(path)
		page := string(data)
		if regexp.MustCompile(`<script|<link|src="|url\(`).MatchString(page) {
			t.Error("the page is not self-contained")
		}
		if err := os.WriteFile(path, []byte(page+`<iframe srcdoc="`+strings.ReplaceAll(page, `"`, "&quot;")+`"></iframe>`+inspect), 0o644); err != nil {
			t.Fatal(err)
		}
		args := []string{
			"--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
			"--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + t.TempDir(), "--dump-dom", "file://" + path,
		}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox") // Otherwise the browser does not start as root.
		}
		dom, err := proc.Command{Path: browser, Args: args}.Output(t.Context())
		if got := regexp.MustCompile(`<title>(.*)</title>`).FindSubmatch(dom); err != nil || got == nil || string(got[1]) != "seen: "+want+" / "+want {
			t.Errorf("%s: got %q, %v", verb, got, err)
		}
	}
}
