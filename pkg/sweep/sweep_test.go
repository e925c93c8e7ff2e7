package sweep

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/kopsname"
)

func TestKindsComeAfterWhatTheyWaitFor(t *testing.T) {
	for i, k := range kinds {
		for _, name := range k.after {
			if !slices.Contains(Kinds()[:i], name) {
				t.Errorf("%s waits for %s, which is not before it", k.name, name)
			}
		}
	}
}

func TestEveryNameThatKopsGivesIsACandidate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster := rapid.StringMatching(`[a-z-]{1,63}\.k8s\.local`).Draw(t, "cluster")
		prefix := rapid.StringMatching(`masters\.|nodes\.|[a-z-]{1,63}\.[a-z-]{1,40}\.sa\.`).Draw(t, "prefix")
		if name := kopsname.Fit(prefix+cluster, maxIAMName); !couldBeNamedFor(name, cluster) {
			t.Fatalf("%s is missed", name)
		}
	})
	long := strings.Repeat("e2e-kops-grid-", 5)
	if couldBeNamedFor(kopsname.Fit("nodes."+long+"a.k8s.local", maxIAMName), long+"b.k8s.local") {
		t.Error("a neighbour's role would have its tags read")
	}
}

func TestOwnRecords(t *testing.T) {
	var records []types.ResourceRecordSet
	for line := range strings.Lines(`api A 1
aaaa-api TXT kops-c.example
api.internal A 1
api.internal.internal A 1
etcd-a.internal A 1
bastion MX 1
shop CNAME x
cname-shop TXT kops-c.example
blog A 1
api.sub A 1
api.sub TXT kops-sub.c.example
kops-controller.internal A 1
kops-controller.internal TXT kops-c.example2`) {
		f := strings.Fields(line)
		if f[1] == "TXT" {
			f[2] = `"heritage=external-dns,external-dns/owner=` + f[2] + `,external-dns/resource=x"`
		}
		records = append(records, types.ResourceRecordSet{Name: new(f[0] + ".c.example."), Type: types.RRType(f[1]), ResourceRecords: []types.ResourceRecord{{Value: &f[2]}}})
	}
	got := ownRecords(records, "c.example")
	if names := slices.Sorted(maps.Keys(got)); strings.Join(names, " ") != "api.c.example etcd-a.internal.c.example shop.c.example" || len(got["shop.c.example"]) != 2 {
		t.Errorf("got %s", names)
	}
}
