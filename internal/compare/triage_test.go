package compare

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// causes holds summaries that are one cause in each row, and different causes in different rows.
var causes = [][]string{
	{
		"Machine i-0123456789abcdef0 did not join the cluster.", "Machines i-0aaaaaaaaaaaaaaa1, i-0bbbbbbbbbbbbbbb2 and 7 more did not join the cluster.",
		"Machine nodes-us-west4-b-x1a9 did not join the cluster.", "Machine ip-172-20-1-9.eu-west-1.compute.internal did not join the cluster.",
	},
	{"Pod kube-system/coredns-d4cf9c8b5-5hmr8 keeps crashing.", "Pods kube-system/coredns-7b9f5c6d44-t5jbk and kube-system/coredns-7b9f5c6d44-zzzzz keep crashing."},
	{"Pod kube-system/cilium-5jrgd keeps crashing."},
	{"The API server at https://api.e2e-a.tests.k8s.io is down.", "The API server at https://api.pr12-b.k8s.local is down.", "The API server at https://198.51.100.2 is down."},
	{"dial tcp 10.0.0.1:10250 from 10.0.0.2:41234 after 1m3.5s", "dial tcp [2001:db8::1]:10250 from [2001:db8::2]:50001 after 900ms"},
	{"dial tcp 10.0.0.1:3988 from 10.0.0.2:41234 after 1m3.5s"},
	{"StatusCode: 403, RequestID: jwnBPpl6sD1, in s3://k8s-infra-kops-state-20261229141623-ijddrw", "StatusCode: 403, RequestID: 229eb756, in s3://k8s-infra-kops-state-19912345678901"},
	{"StatusCode: 404, RequestID: jwnBPpl6sD1, in s3://k8s-infra-kops-state-20261229141623-ijddrw"},
	{"3 resources failed at 2026-01-02T03:04:05Z.", "1 resource failed at 2026-11-12T13:14:15.5Z."},
	{"The command ended with exit status 1."},
	{"The command ended with exit status 137."},
	{"The cluster did not become ready in time (dns)."},
	{"The cluster did not become ready in time (nodes)."},
	{"Cannot pull registry.k8s.io/e2e-test-images/agnhost:2.53."},
	{"Cannot pull registry.k8s.io/e2e-test-images/agnhost:2.54."},
	{"Cannot pull registry.k8s.io/e2e-test-images/nginx:2.54."},
	{"There is no ami-0123456789abcdef0."},
	{"There is no ami-0987654321abcdef0."},
	{"There is no ubuntu-noble-24.04-amd64-server-20260714."},
	{"There is no ubuntu-noble-24.04-amd64-server-20260801."},
	{"Google denied the permission compute.disks.list in k8s-infra-e2e-boskos-012.", "Google denied the permission compute.disks.list in k8s-infra-e2e-boskos-117."},
	{"Google denied the permission compute.disks.delete in k8s-infra-e2e-boskos-012."},
	{"Denied ec2:DescribeVolumes."},
	{"Denied ec2:DescribeVpcs."},
}

func failed(run string, f diagnose.Finding) Outcome {
	return Outcome{Run: run, Diagnosis: diagnose.Diagnosis{Findings: []diagnose.Finding{f}}}
}

func TestRunsInAnyOrderGroupByCause(t *testing.T) {
	outcomes := []Outcome{{Run: "green"}, {Run: "gone", Err: errors.New("404")}}
	for row, summaries := range causes {
		for _, summary := range summaries {
			outcomes = append(outcomes, failed(fmt.Sprint(row), diagnose.Finding{Rule: "rule", Summary: summary}))
		}
	}
	for seed := range uint64(5) {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(outcomes), func(i, j int) { outcomes[i], outcomes[j] = outcomes[j], outcomes[i] })
		report := SortByCause(outcomes)
		for i, group := range report.Groups {
			var row int
			_, _ = fmt.Sscan(group.Runs[0].Run, &row)
			if len(group.Runs) != len(causes[row]) || i > 0 && len(group.Runs) > len(report.Groups[i-1].Runs) {
				t.Errorf("group %d is %+v, with the signature %+v", i, group.Runs, signature(group.Cause, ""))
			}
		}
		if len(report.Groups) != len(causes) || len(report.NoFinding) != 1 || len(report.Unread) != 1 {
			t.Fatalf("seed %d: got %d groups, %v and %v", seed, len(report.Groups), report.NoFinding, report.Unread)
		}
	}
}

func TestRulesSubjectsAndClusterNames(t *testing.T) {
	tests := func(names ...string) string {
		return signature(diagnose.Finding{Rule: "tests-failed", Summary: "Some tests failed.", Subjects: names}, "")
	}
	if tests("a", "scales to 2") != tests("scales to 2", "a") || tests("a", "scales to 2") == tests("a", "scales to 3") {
		t.Error("tests do not group by the set of their names")
	}
	inUse := func(rule, name string) string {
		return signature(diagnose.Finding{Rule: rule, Summary: name + " is in use."}, name)
	}
	if inUse("r", "mine.example.com") != inUse("r", "yours.example.org") || inUse("r", "a.b") == inUse("s", "a.b") {
		t.Error("the cluster's name counts, or the rule does not")
	}
}

func FuzzSignature(f *testing.F) {
	f.Add(causes[4][1], "a.b")
	f.Fuzz(func(t *testing.T, summary, cluster string) {
		if got := signature(diagnose.Finding{Rule: "rule", Summary: summary}, cluster); !strings.HasPrefix(got, "rule\n") {
			t.Errorf("got %+v", got)
		}
	})
}
