package plan_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan/plantest"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const upOnAWS = " --up --cloud-provider=aws --kops-version=1.36.2 --kubernetes-version=v1.34.1 "

func planOf(line string) (*plan.Plan, error) {
	in, err := plantest.Parse(line)
	if err != nil {
		return nil, err
	}
	return plan.New(in, record.Record{})
}

func TestAllProblemsAreReportedTogether(t *testing.T) {
	_, err := planOf(`KUBECONFIG=/logs/artifacts/config --up --cloud-provider=awz --admin-access=everyone --env=oo-ps --kops-version=new --kops-binary-path=/k ` +
		`--cluster-name=../x --skip-gates=dsn --stage-location=/tmp --validation-count=-1 --create-args="--zones= --cloud-labels=kubetest2-kops-run=x"`)
	for _, want := range []string{
		"KUBECONFIG", "--cloud-provider", "--admin-access", "--env", "--kops-version:", "only one of", "--cluster-name", "--skip-gates",
		"--stage-location", "--validation-count", "--kubernetes-version", "--zones is empty", "cloud label",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s is not in %v", want, err)
		}
	}
	if _, err := planOf("--kubernets-version=1"); err == nil || !strings.Contains(err.Error(), "did you mean --kubernetes-version?") {
		t.Errorf("got %v", err)
	}
}

func TestMistakesInThePlan(t *testing.T) {
	for line, want := range map[string]string{
		upOnAWS + "--create-args=--zones=us-east-1":                                      `"us-east-1" is not a zone of aws`,
		upOnAWS + "--create-args=--zones=us-east-1a,eu-west-1a":                          "in different regions",
		upOnAWS + "--create-args=--zones=us-west-2a,us-west-2-lax-1a":                    "",
		upOnAWS + "--create-args=--master-zones=us-east-1":                               `"us-east-1" is not a zone of aws`,
		upOnAWS + "--cloud-provider=gce --create-args=--zones=us-east1":                  "such as us-east1-b",
		upOnAWS + "--kubernetes-version=1.30.2":                                          "1.30.2 is too old for kops 1.36.2",
		upOnAWS + "--kubernetes-version=1.30.2 --kops-version=1.33":                      "",
		upOnAWS + "--kubernetes-version=1.31 --create-args=--zones=us-west-2-lax-1a":     "",
		upOnAWS + "--cloud-provider=gce --create-args=--zones=northamerica-northeast1-a": "",
		upOnAWS + "--env=NAME":                                       "",
		"KOPS_STAGING_BUCKET=s3://b --build":                         "KOPS_STAGING_BUCKET",
		"KOPS_STAGING_BUCKET=s3://b --build --stage-location=gs://b": "",
		"KOPS_STAGING_BUCKET=s3://b --down":                          "",
		"KOPS_STAGING_BUCKET=b --build":                              "",
	} {
		if _, err := planOf(line); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestZonesAreAskedForAsUpstreamDoes(t *testing.T) {
	for flags, want := range map[string]int{
		"--control-plane-count=3": 3, "--create-args=--control-plane-count=3": 1, "--create-args=--master-count=3": 1,
		"--cloud-provider=gce --control-plane-count=3": 1, "--cloud-provider=azure --control-plane-count=3 --env=KOPS_STATE_STORE=azureblob://a/b": 1,
	} {
		if p, err := planOf(upOnAWS + flags); err != nil || p.ZoneRequest().Count != want {
			t.Errorf("%s: %d zones, want %d; %v", flags, p.ZoneRequest().Count, want, err)
		}
	}
}

func TestTheDumpHasTimeForItsMachines(t *testing.T) {
	for flags, want := range map[string]time.Duration{
		"": 15 * time.Minute, "--max-nodes-to-dump=5 --node-dump-timeout=5m": 30 * time.Minute, "--max-nodes-to-dump=40": 45 * time.Minute,
		"--max-nodes-to-dump=5 --node-dump-timeout=5m --dump-timeout=1m": time.Minute, "--max-nodes-to-dump=999999999999": 24*time.Hour + 5*time.Minute,
	} {
		if p, err := planOf("--down " + flags); err != nil || p.DumpTimeout != want {
			t.Errorf("%s: %s, want %s; %v", flags, p.DumpTimeout, want, err)
		}
	}
}

func TestAKeyVariableThatNamesNoFileIsIgnored(t *testing.T) {
	const gce = "GCE_SSH_PRIVATE_KEY_FILE=/gce GCE_SSH_PUBLIC_KEY_FILE=/gce.pub --down --cloud-provider=gce"
	for line, want := range map[string]string{
		"KUBE_SSH_KEY_PATH=/missing " + gce:                                "/gce /gce.pub 1",
		"KUBE_SSH_KEY_PATH=/kube KUBE_SSH_PUBLIC_KEY_PATH=/missing " + gce: "/kube  1",
		gce + " --ssh-private-key=/missing":                                "/missing  0",
	} {
		p, _ := planOf(line)
		keys := p.ChooseKeys(func(path string) bool { return path == "/missing" })
		if got := fmt.Sprintf("%s %s %d", keys.Private, keys.Public, len(keys.Warnings)); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job, cloud := rapid.StringMatching(`[a-zA-Z0-9_./-]{1,120}`).Draw(t, "job"), rapid.SampledFrom([]string{"aws", "azure", "digitalocean", "gce"}).Draw(t, "cloud")
		var names []string
		for _, end := range []string{"a", "b"} {
			p, err := planOf("JOB_NAME=" + job + end + " --cloud-provider=" + cloud)
			if err != nil || regexp.MustCompile(`[^.]{64}`).MatchString(p.Name) {
				t.Fatalf("got %v, %v", p.Name, err)
			}
			names = append(names, p.Name)
		}
		// Valid names stay the same as upstream's, although upstream truncates them without adding a hash.
		if names[0] == names[1] && cloud != "gce" && len(job) < 79 {
			t.Fatalf("two jobs share %s", names[0])
		}
	})
}

func TestVariables(t *testing.T) {
	p, _ := planOf("KOPS_FEATURE_FLAGS=Old KOPS_ARCH=amd64" + upOnAWS + "--cloud-provider=gce --target-build-arch=linux/arm64 " +
		"--env=KOPS_FEATURE_FLAGS=A,B --env=KOPS_STATE_STORE=gs://mine --env=KUBE_SSH_USER= --env=PATH=/x")
	old, _ := kops.ParseVersion("1.26.0")
	rec := record.Record{StateStore: p.Unresolved().Stores.State.URL, SSHUser: "admin", NodeupURL: "https://storage.googleapis.com/b/1.37.0-alpha.2+abc"}
	env := p.Variables(rec, "", old)
	for name, want := range map[string]string{
		"KOPS_FEATURE_FLAGS": "+SpecOverrideFlag,A,B", "KOPS_STATE_STORE": "gs://mine", "KUBE_SSH_USER": "admin", "PATH": "/x",
		"KOPS_ARCH": "amd64", "KOPS_BASE_URL": "gs://b/1.37.0-alpha.2+abc", "KUBECONFIG": "/home/me/.kube/config",
	} {
		if got := env.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestALaterCallToleratesTheWorkersThatUpDid(t *testing.T) {
	for line, want := range map[string]int{"--down": 2, "--down --max-unready-nodes=1": 1, upOnAWS: 0} {
		in, err := plantest.Parse(line)
		if err != nil {
			t.Fatal(err)
		}
		p, err := plan.New(in, record.Record{Cluster: "a.k8s.local", MaxUnreadyNodes: 2})
		if err != nil || p.Readiness.MaxUnready != want || p.MaxUnreadyNodes != want {
			t.Errorf("%s: got %d, %v; want %d", line, p.Readiness.MaxUnready, err, want)
		}
	}
}

func TestWhoMayReachTheNodePorts(t *testing.T) {
	const admins = upOnAWS + "--admin-access=192.0.2.1/32,2001:db8::/64"
	for line, want := range map[string]string{
		admins:                    "192.0.2.1/32 2001:db8::/64",
		"PROW_JOB_ID=1 " + admins: "0.0.0.0/0",
		upOnAWS + "--create-args=--admin-access=192.0.2.2/32":               "192.0.2.2/32",
		admins + " --create-args=--set=spec.nodePortAccess=198.51.100.0/24": "198.51.100.0/24",
	} {
		p, err := planOf(line)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, set := range p.CreateFlags(p.Unresolved()).Values("set") {
			if _, source, ok := strings.Cut(set, "nodePortAccess="); ok {
				got = append(got, source)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", line, got, want)
		}
	}
}

func TestEachFlagThatATemplateDropsIsNamed(t *testing.T) {
	p, err := planOf(upOnAWS + `--template-path=/t --create-args="--zones=eu-west-1a --networking calico --override=spec.a=secret --cloud-labels=a=b"`)
	if err != nil {
		t.Fatal(err)
	}
	if len(p.Warnings) != 2 || !strings.Contains(p.Warnings[0], ": --networking is dropped") || !strings.Contains(p.Warnings[1], ": --override=spec.a is dropped") {
		t.Errorf("got %q", p.Warnings)
	}
}
