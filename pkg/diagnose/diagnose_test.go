package diagnose

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	xunicode "golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/peakmem"
)

type tester interface {
	Fatal(...any)
	Context() context.Context
}

func diagnoseText(t tester, text string) Diagnosis {
	d, err := Log(t.Context(), strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func summaries(findings []Finding) (all []string) {
	for _, f := range findings {
		all = append(all, f.Rule+": "+f.Summary)
	}
	return all
}

// samples have a line for each rule, as kops, AWS, kubectl, Prow or the deployer word it.
var samples = map[string][2]string{
	"aborted":           {`{"msg":"Entrypoint received interrupt: terminated"}`, "interrupted (Entrypoint)"},
	"deadline":          {`Process did not finish before 1h30m0s timeout`, "limit of 1h30m0s"},
	"disk":              {`write /logs/x: no space left on device`, "no space left"},
	"tester-release":    {`failed to get ginkgo test package from published releases: failed to get latest release name: EOF`, "for ginkgo test"},
	"download":          {`Error: get kops: cannot get kops from any source:`, "Could not get kops."},
	"name-taken":        {`the cluster name a.b is in use, and no e2e run made it (instance i-1).`, "a.b is in use, and no e2e run made it."},
	"namesake":          {`kops would also delete arn:rule/a-b, which is not this cluster's; nothing was deleted, so run again`, "have deleted arn:rule/a-b."},
	"hosted-zone":       {`No matching hosted zones found for ".a.example"; please create one`, "for a.example."},
	"launch-impossible": {`group nodes has 0 of 4 and can never launch one: The type (c5.large) is wrong. Launching failed.`, "nodes: The type (c5.large) is wrong."},
	"state-store-unreadable": {
		`F1225 19:33:25.511717 466 vfs_secretstore.go:150] unable to load secret immediately after creation s3://state/a.k8s.local/secrets/kubelet: parsing secret from "s3://state/a.k8s.local/secrets/kubelet": unexpected end of JSON input`,
		"kops could not read one of its secrets from s3://state,",
	},
	"kops-crashed":        {`Error: update cluster: kops update: signal: killed`, "kops update ended with a signal (killed)"},
	"credentials":         {`api error RequestExpired: Request has expired.`, "(RequestExpired)"},
	"quota":               {`api error VpcLimitExceeded: The maximum number of VPCs has been reached.`, "(VpcLimitExceeded)"},
	"capacity":            {`We currently do not have sufficient c6g.large capacity in the Availability Zone`, "machines (c6g.large) in"},
	"iam-propagation":     {`Value (nodes.a) is invalid. Invalid IAM Instance Profile name`, "instance profile"},
	"dns-placeholder":     {`waiting for the DNS name api.a because dns-controller has not written it: in Route 53 there is no record`, "dns-controller has not written the API's DNS record."},
	"dns-not-served":      {`the DNS name api.a because it is written but not served yet`, "record of api.a"},
	"dns-stale-resolver":  {`the DNS name api.a because your resolver still holds the old answer`, "answer for api.a"},
	"api-down":            {`unexpected error during validation: error listing nodes: Get "https://api.a/api/v1/nodes": dial tcp: i/o timeout`, "at https://api.a is"},
	"node-not-joined":     {`Machine i-1 machine "i-1" has not yet joined cluster Machine i-2 machine "i-2" has not yet joined cluster`, "Machines i-1 and i-2 did"},
	"kubelet-certificate": {`Get "https://[2001:db8::1]:10250/exec/x": remote error: tls: internal error`, "kubelet at 2001:db8::1 had"},
	"kubelet-unreachable": {`the kubelet of node n1 does not answer (dial tcp 192.0.2.1:10250: i/o timeout)`, "kubelet of n1"},
	"pod-image-pull":      {`kube-system   cilium-x2   0/1   Init:ImagePullBackOff   0   5m`, "Pod cilium-x2 cannot"},
	"pod-crash-loop":      {`coredns-1   0/1   CrashLoopBackOff   7`, "Pod coredns-1 keeps"},
	"node-condition":      {`node n1 has condition DiskPressure=True (KubeletHasDiskPressure)`, "n1 has an unexpected condition: DiskPressure=True"},
	"webhook-unreachable": {`failed calling webhook "a.b": failed to call webhook: Post "https://s.ns.svc:443/x?timeout=10s": no endpoints available for service "s"`, "The API server cannot reach the service s.ns.svc, which is behind the webhook a.b."},
	"apiservice-down":     {`unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: the server is currently unable to handle the request`, "API metrics.k8s.io/v1beta1 is"},
	"pod-pending":         {`system-node-critical pod "ebs-1" is pending`, "Pod ebs-1 did"},
	"tests-failed":        {`  [FAIL] [sig-node] Pods [It] should run`, "1 test failed: [sig-node] Pods [It] should run."},
	"deletion-blocked":    {"vpc:vpc-1\tstill has dependencies, will retry", "depends on vpc:vpc-1"},
	"throttling":          {`exceeded maximum number of attempts, 3, api error Throttling: Rate exceeded`, "(Throttling)"},
	"not-ready-in-time":   {`Error: validation failed: wait time exceeded during validation`, "in time."},
}

func TestEachRule(t *testing.T) {
	for _, r := range rules {
		sample := samples[r.id]
		got := summaries(diagnoseText(t, strings.Repeat(sample[0]+"\n", 3)).Findings)
		if len(got) != 1 || !strings.HasPrefix(got[0], r.id+": ") || !strings.Contains(got[0], sample[1]) {
			t.Errorf("%s: got %q, want %q", r.id, got, sample[1])
		}
	}
}

func TestWhatClearedIsNoCause(t *testing.T) {
	dns, pod := samples["dns-placeholder"][0], samples["pod-pending"][0]
	for log, want := range map[string]string{
		dns + "\nYour cluster a is ready\n":                                "",
		dns + "\nINSTANCE GROUPS\n" + pod:                                  "pod-pending",
		"Error: harmless\nYour cluster a is ready\nError: exit status 1\n": "",
		"node n1 has condition DiskPressure=False (Fine)\n":                "",
		"all is well\nError: exit status 1\npanic: odd\nError: later":      "unknown: No rule explains this failure. The first error is: panic: odd",
	} {
		if got := strings.Join(summaries(diagnoseText(t, log).Findings), "|"); !strings.HasPrefix(got, want) || want == "" && got != "" || strings.Contains(got, "|") {
			t.Errorf("%q: got %q, want %q", log, got, want)
		}
	}
}

// dresses are the ways in which people hand a log over.
var dresses = map[string]func(string) string{
	"CRLF":                   func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":                     func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"colour":                 func(s string) string { return regexp.MustCompile(`\pL{3}`).ReplaceAllString(s, "\x1b[1;31m$0\x1b[0m") },
	"pasted from a web page": strings.NewReplacer(" ", "\u00a0").Replace,
	"pasted from a document": strings.NewReplacer("'", "’", ` "`, " “", `"`, "”", " - ", " – ", "--", "—").Replace,
	"stamps": func(s string) string {
		return regexp.MustCompile(`(?m)^`).ReplaceAllString(s, "2026-08-01T12:00:00.123Z ")
	},
	"UTF-16": func(s string) string {
		encoded, _ := xunicode.UTF16(xunicode.LittleEndian, xunicode.UseBOM).NewEncoder().String(s)
		return encoded
	},
	"gzip": func(s string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = io.WriteString(w, s)
		w.Close()
		return out.String()
	},
	"JSON": func(s string) string {
		quoted, _ := json.Marshal("\n" + s + "\n")
		return `{"log": ` + string(quoted) + "}"
	},
}

func TestDressChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var log string
		for _, r := range rapid.SliceOfN(rapid.SampledFrom(rules), 1, 5).Draw(t, "rules") {
			log += "some chatter\n" + samples[r.id][0] + "\n"
		}
		want := summaries(diagnoseText(t, log).Findings)
		for name, dress := range dresses {
			if diff := cmp.Diff(want, summaries(diagnoseText(t, dress(log)).Findings)); diff != "" {
				t.Fatalf("%s: %s", name, diff)
			}
		}
	})
}

func TestPublicLogs(t *testing.T) {
	for name, want := range map[string]struct {
		blame    Blame
		summary  string
		subjects int
		cleared  string
	}{
		"kops-tester-failure.log":         {Harness, `could not resolve the release for kubectl`, 0, "dns-placeholder 310"},
		"karpenter-kubelet-tls.log":       {Cluster, `^The kubelet at 10.0.143.203 had no serving certificate`, 1, ""},
		"upgrade-webhook-unreachable.log": {Cluster, `^32 resources failed for one reason.* istio-galley.* mixer.validation.istio.io and pilot.validation.istio.io`, 32, ""},
	} {
		log, err := os.ReadFile(filepath.Join("..", "..", "..", "shared", "logs", name))
		if errors.Is(err, fs.ErrNotExist) {
			t.Skip("the public logs are not beside this checkout")
		}
		d, cleared := diagnoseText(t, string(log)), ""
		if len(d.Cleared) > 0 {
			cleared = fmt.Sprint(d.Cleared[0].Rule, " ", d.Cleared[0].Seconds)
		}
		if len(d.Findings) != 1 || d.Findings[0].Blame != want.blame || len(d.Findings[0].Subjects) != want.subjects ||
			!regexp.MustCompile(want.summary).MatchString(d.Findings[0].Summary) || cleared != want.cleared {
			t.Errorf("%s: got %+v", name, d)
		}
		for dress, apply := range dresses {
			if diff := cmp.Diff(summaries(d.Findings), summaries(diagnoseText(t, apply(string(log))).Findings)); diff != "" {
				t.Errorf("%s with %s: %s", name, dress, diff)
			}
		}
	}
}

func TestAnEndlessLineLosesNoStatement(t *testing.T) {
	var log strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&log, `W0801 12:00:00.000000 1 v.go:1] %s machine "i-%d" has not yet joined cluster `, strings.Repeat("x", 1000), i)
	}
	if got := diagnoseText(t, log.String()).Findings; len(got) != 1 || len(got[0].Subjects) != 1500 {
		t.Errorf("got %q", summaries(got))
	}
}

func TestAnotherDeployersArtifacts(t *testing.T) {
	dir := t.TempDir()
	if _, err := Artifacts(t.Context(), dir); err == nil {
		t.Error("an empty directory is taken for a run that passed")
	}
	for name, text := range map[string]string{
		"build-log.txt":              samples["kubelet-certificate"][0] + "\n[FAIL] the same test",
		"artifacts/junit_runner.xml": `<testsuite><testcase name="Test"><failure>exit status 1</failure></testcase></testsuite>`,
		"artifacts/junit_01.xml":     `<testsuites><testsuite><testcase name="a"/><testcase name="logs"><failure>no</failure></testcase></testsuite></testsuites>`,
	} {
		if path := filepath.Join(dir, name); os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
			t.Fatal(path)
		}
	}
	d, err := Artifacts(t.Context(), dir)
	if got := summaries(d.Findings); err != nil || len(got) != 2 || d.Findings[0].Rule != "kubelet-certificate" || got[1] != "tests-failed: 1 test failed: logs." {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzLog(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample[0])
	}
	f.Fuzz(func(t *testing.T, log string) {
		d, _ := Log(t.Context(), strings.NewReader(log))
		expectPrintable(t, d)
	})
}

func FuzzJUnit(f *testing.F) {
	f.Add(`<testsuite><testcase name="a"><failure>` + samples["quota"][0] + `</failure></testcase></testsuite>`)
	f.Fuzz(func(t *testing.T, junit string) {
		s := &scanner{}
		_, _ = s.junitFrom(t.Context(), strings.NewReader(junit), len(junit)%2 == 0)
		expectPrintable(t, s.diagnosis())
	})
}

func expectPrintable(t *testing.T, d Diagnosis) {
	for _, finding := range d.Findings {
		if text := finding.Summary + strings.Join(finding.Evidence, ""); finding.Summary == "" || strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("got %q", text)
		}
	}
}

// BenchmarkLargeLog reads 1 GB in which no two lines are alike, and one in 100 is a sign.
func BenchmarkLargeLog(b *testing.B) {
	for b.Loop() {
		r, w := io.Pipe()
		go func() {
			var chunk []byte
			for i, total := 0, 0; total < 1<<30; i++ {
				text := "Waiting up to 5m0s for pod to be running and ready in namespace services, found phase Pending"
				if i%100 == 0 {
					text = samples[rules[i/100%len(rules)].id][0]
				}
				if chunk = fmt.Appendf(chunk, "I0801 12:00:00.%06d %d framework.go:12] %s\n", i%1e6, i, text); len(chunk) > 1<<16 {
					n, _ := w.Write(chunk)
					chunk, total = chunk[:0], total+n
				}
			}
			w.Close()
		}()
		if d, err := Log(b.Context(), r); err != nil || len(d.Findings) == 0 {
			b.Fatal(d, err)
		}
	}
	if peak, ok := peakmem.MB(os.Getpid()); ok {
		b.ReportMetric(peak, "peak-MB")
	}
}
