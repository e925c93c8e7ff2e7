package shell

import (
	"slices"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
)

func eval(env environ.Env, variables map[string]string) environ.Env {
	env = env.With(MarksVariable + "=" + Marks(env, variables))
	for name, value := range variables {
		env = env.With(name + "=" + value)
	}
	return env
}

func TestTheUsersOwnVariablesAreNotMarked(t *testing.T) {
	ofA := map[string]string{"KOPS_STATE_STORE": "s3://shared", "KOPS": "/a/kops", "KUBE_SSH_USER": "a", "KUBECONFIG": "/clusters/a/kubeconfig"}
	env := eval(eval(environ.Env{"KOPS_STATE_STORE=s3://shared"}, ofA), ofA).With("KUBE_SSH_USER=mine")
	if got := Exported(env); !slices.Equal(got, []string{"KOPS", "KUBECONFIG"}) || ClusterOf(env) != "a" {
		t.Errorf("got %q of %q", got, ClusterOf(env))
	}
	env = eval(env, map[string]string{"KUBECONFIG": "/clusters/b/kubeconfig"})
	if got := Exported(env); !slices.Equal(got, []string{"KOPS", "KUBECONFIG"}) || ClusterOf(env) != "b" {
		t.Errorf("got %q of %q", got, ClusterOf(env))
	}
	if env = env.With("KUBECONFIG=/mine/config"); ClusterOf(env) != "" || Exported(nil) != nil {
		t.Errorf("got %q", ClusterOf(env))
	}
}
