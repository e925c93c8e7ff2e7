package test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// withOlderKubernetes lets a scenario's cluster start at tools.OlderKubernetesVersion.
func withOlderKubernetes(t testing.TB, config sandbox.Config) sandbox.Config {
	needs(t, func(c *tools.Cache) { c.OlderKubernetes = true })
	config.OlderKubernetes = true
	return config
}

// This is how kops' own script upgrades a cluster, with no help from the deployer between Up and Down.
func TestScriptThatRollsTheCluster(t *testing.T) {
	long(t)
	scenario(t, withOlderKubernetes(t, sandbox.Config{}), func(w *world) {
		const older, newer = "v" + tools.OlderKubernetesVersion, "v" + tools.KubernetesVersion
		withKops := func(commands string) *process {
			w.Helper()
			return w.script(`set -a; . ./env; KOPS_CLUSTER_NAME=$CLUSTER_NAME; ` + commands).passes()
		}
		// The test does the waiting, since kops pauses for 30 seconds after a validation fails.
		roll := func(roles string) {
			withKops(`$KOPS update cluster --yes --create-kube-config=false --instance-group-roles=` + roles + `
				$KOPS rolling-update cluster --yes --instance-group-roles=` + roles + ` \
					--validate-count=0 --control-plane-interval=1s --node-interval=1s --post-drain-delay=0s`).says(`NeedsUpdate`)
		}
		// kubectl has only the kubeconfig that Up wrote.
		awaitVersions := func(server, controlPlane, worker string) {
			w.Helper()
			want := strings.Join([]string{server, controlPlane, worker}, " ")
			w.check(poll.For(w.ctx, 3*time.Minute, time.Second, func(context.Context) error {
				p := w.script(`kubectl get --raw /version | grep gitVersion | cut -d'"' -f4
					for role in control-plane node; do kubectl get nodes -l node-role.kubernetes.io/$role -o jsonpath='{..kubeletVersion} '; done`)
				if p.wait(); strings.Join(strings.Fields(p.output()), " ") != want {
					return fmt.Errorf("the versions are %q, want %q", p.output(), want)
				}
				return nil
			}))
		}

		job := small("--kubernetes-version="+older, "--create-args=--zones="+region+"a --node-count=1 --dns=none", "--dump-timeout=1s")
		w.start(append(job, "--up", "--env-file=env")...).passes()
		awaitVersions(older, older, older)
		withKops(`kubectl create configmap survivor; $KOPS edit cluster --set=cluster.spec.kubernetesVersion=` + newer)

		roll("control-plane")
		awaitVersions(newer, newer, older)
		roll("node")
		awaitVersions(newer, newer, newer)
		withKops(`kubectl get configmap survivor; kubectl rollout status -n kube-system deployment/coredns --timeout=2m
			$KOPS update cluster; $KOPS rolling-update cluster`).says(`No changes need to be applied`, `No rolling-update required`)

		w.start(append(job, "--down")...).passes()
		w.expectClean()
	})
}
