package tester

import (
	"cmp"
	"context"

	deployer "github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/target"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/detach"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/redact"
)

// withSecrets runs the tests with the cluster's Secrets masked in their output. It also masks their files, unless
// a deployer runs the tester and so does that.
func withSecrets(ctx context.Context, env environ.Env, tests func(context.Context) error) error {
	var secrets deployer.Secrets
	redact.AddEnv(env)
	if env.Get("KUBETEST2_RUN_ID") == "" {
		secrets.Begin(env, env.Path(cmp.Or(env.Get("ARTIFACTS"), "_artifacts")), env.Path(cmp.Or(env.Get("KUBETEST2_RUN_DIR"), "_rundir")))
	}
	cluster, err := target.Open(env)
	if err == nil { // Otherwise the tests report it.
		secrets.Watch(ctx, cluster.REST)
	}
	err = tests(ctx)
	secrets.StartMasking()
	masking, cancel := detach.Extend(ctx, readWait)
	defer cancel()
	secrets.Finish(masking)
	return err
}
