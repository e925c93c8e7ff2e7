package driver

import (
	"regexp"
	"strings"
	"testing"
)

// plannedVerbs has a pattern for each line that a verb adds to the plan of TestDryRunCoversEveryVerb.
var plannedVerbs = map[string][]string{
	"Build": {
		`Build, staged in gs://stage:`,
		`  cd \S+/checkout && GCS_LOCATION=gs://stage/ make gcs-publish-ci`,
	},
	"Up": {
		`Up:`,
		`  kops create cluster --name=c.k8s.local --cloud=digitalocean .*`,
		`  kops update cluster --name=c.k8s.local --yes .*`,
		`  kops validate cluster --name=c.k8s.local .*`,
	},
	"Upgrade": {
		`Upgrade:`,
		`  kops edit cluster --name=c.k8s.local --set=cluster.spec.kubernetesVersion=1.35.1`,
		`  kops update cluster --name=c.k8s.local --allow-kops-downgrade`,
		`  kops reconcile cluster --name=c.k8s.local --yes --allow-kops-downgrade`,
		`  kops validate cluster --name=c.k8s.local .*`,
		`  kops update cluster --name=c.k8s.local --allow-kops-downgrade`,
	},
	"PreTestCmd":  {`PreTestCmd:`, `  echo before`},
	"Test":        {`Test:`, `  kubetest2-tester-sh --quick`},
	"PostTestCmd": {`PostTestCmd:`, `  echo after`},
	// It runs only after a failure.
	"DumpClusterLogs": nil,
	"Down": {
		`Down:`,
		`  kops toolbox dump --name=c.k8s.local`,
		`  kops toolbox dump --name=c.k8s.local .* --k8s-resources`,
		`  kops get cluster --name=c.k8s.local .*`,
		`  kops get instancegroups --name=c.k8s.local .*`,
		`  kops delete cluster --name=c.k8s.local --yes .*`,
	},
	// It runs no command, and the summary has its destination.
	"PublishMarker": nil,
}

func TestDryRunCoversEveryVerb(t *testing.T) {
	exit, calls, out := newWorld(t, "").run("--dry-run", "--build", "--up", "--upgrade-kubernetes-version=v1.35.1",
		"--pre-test-cmd=echo,before", "--post-test-cmd=echo,after", "--down", "--test=sh", "--", "--quick")
	if exit != 0 || calls != "" {
		t.Fatalf("exit %d after %q, want 0 after no call\n%s", exit, calls, out)
	}
	sections := strings.Split(strings.TrimSpace(out), "\n\n")
	summary, sections := sections[0], sections[1:]
	if !strings.Contains(summary, "publish to:      gs://markers/green.txt") {
		t.Errorf("the summary lacks the marker:\n%s", summary)
	}

	j, err := newJob()
	if err != nil {
		t.Fatal(err)
	}
	for _, verb := range (&execution{job: j}).verbs() {
		lines, known := plannedVerbs[verb.Name]
		if !known {
			t.Fatalf("plannedVerbs lacks %s", verb.Name)
		}
		if lines == nil {
			continue
		}
		if len(sections) == 0 {
			t.Fatalf("the plan ends before %s:\n%s", verb.Name, out)
		}
		want := strings.Join(lines, "\n")
		if !regexp.MustCompile("^" + want + "$").MatchString(sections[0]) {
			t.Errorf("the plan has\n%s\nwant\n%s", sections[0], want)
		}
		sections = sections[1:]
	}
	if len(sections) > 0 {
		t.Errorf("the plan also has %q", sections)
	}
}
