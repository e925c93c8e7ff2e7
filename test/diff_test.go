package test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest2kops/kubetest2-kops/internal/compare"
)

func TestDiffOfTwoJobs(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		for _, job := range []struct{ name, args string }{
			{"green", "--zones=" + region + "a --node-size=t3.medium"},
			{"red", "--zones=" + region + "b --node-size=t3.large --set=cluster.spec.kubelet.maxPods=50"},
		} {
			w.setenv("JOB_NAME="+job.name, "ARTIFACTS="+filepath.Join(w.work, job.name))
			w.start(unbooted("--up", "--down", "--create-args="+job.args)...).passes()
		}
		var got compare.Result
		w.check(json.Unmarshal([]byte(w.start("kops-e2e", "diff", "green", "red", "-o", "json").passes().output()), &got))
		want := [][]compare.Change{
			{{Path: "zones", Green: region + "a", Red: region + "b"}, {Path: "node machine type", Green: "t3.medium", Red: "t3.large"}},
			{{Path: "spec.kubelet.maxPods", Red: "50"}},
			{},
		}
		if diff := cmp.Diff(want, [][]compare.Change{got.Machines, got.ClusterSpec, got.InstanceGroups}); diff != "" {
			w.Error(diff)
		}
		w.start("kops-e2e", "diff", "green", "red").passes().says(`Unchanged: kops version, Kubernetes version`, `(?s)Not compared:.*add-on images`)
	})
}
