package tester

import (
	"cmp"
	"context"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
)

// withSecrets runs the tests with the cluster's Secrets masked in their output. It also masks their files, unless
// a deployer runs the tester and so does that.
func withSecrets(ctx context.Context, env environ.Env, tests func(context.Context) error) error {
	var secrets kube.SecretWatch
	files := artifacts.Dir{Path: env.Path(cmp.Or(env.Get("ARTIFACTS"), "_artifacts"))}
	redact.AddEnv(env)
	if env.Get("KUBETEST2_RUN_ID") == "" {
		files.BeginMasking(env, env.Path(cmp.Or(env.Get("KUBETEST2_RUN_DIR"), "_rundir")))
	}
	cluster, err := target.Open(env)
	if err == nil { // Otherwise the tests report it.
		secrets.Start(ctx, cluster.REST)
		defer secrets.Stop()
	}
	err = tests(ctx)
	files.MaskFiles(secrets.CatchUp)
	masking, cancel := poll.Extend(ctx, readWait)
	defer cancel()
	files.FinishMasking(masking)
	return err
}
