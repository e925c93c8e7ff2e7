package run

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/kubetest2/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

type verbs struct {
	types.Options
	up bool
}

func (verbs) ShouldBuild() bool  { return false }
func (v verbs) ShouldUp() bool   { return v.up }
func (verbs) ShouldTest() bool   { return false }
func (v verbs) ShouldDown() bool { return !v.up }
func (verbs) RunDir() string     { return "/run" }

// enterShell gives the test the variables that `kops-e2e env` exports for a cluster.
func enterShell(t *testing.T, cluster string, hasRecord bool) {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("KOPS_CLUSTER_NAME", "")
	store := record.Open(os.Environ())
	if hasRecord {
		err := store.Save(t.Context(), recordOf(build, cluster, "1"))
		if err != nil {
			t.Fatal(err)
		}
	}
	variables := map[string]string{
		"CLUSTER_NAME": cluster, "KOPS_STATE_STORE": "do://exported", "KUBECONFIG": filepath.Join(store.Dir(cluster), "kubeconfig"),
	}
	t.Setenv(shell.MarksVariable, shell.Marks(nil, variables))
	for name, value := range variables {
		t.Setenv(name, value)
	}
}

func TestTheShellsClusterStandsInForAMissingName(t *testing.T) {
	for name, c := range map[string]struct {
		args, ownName string
		up, gone      bool
		want          string
	}{
		"no name":                     {want: "shell.k8s.local"},
		"an empty name":               {args: "--cluster-name=", want: "shell.k8s.local"},
		"another name":                {args: "--cluster-name=other", want: "other"},
		"an Up":                       {up: true},
		"an Up with an empty name":    {args: "--cluster-name=", up: true},
		"--force":                     {args: "--force"},
		"--force with an empty name":  {args: "--force --cluster-name="},
		"the user's own CLUSTER_NAME": {ownName: "mine"},
		"a cluster that is gone":      {gone: true},
	} {
		t.Run(name, func(t *testing.T) {
			enterShell(t, "shell.k8s.local", !c.gone)
			if c.ownName != "" {
				t.Setenv("CLUSTER_NAME", c.ownName)
			}
			call, flags, err := NewCall()
			err = errors.Join(err, flags.Parse(strings.Fields(c.args)))
			if err != nil {
				t.Fatal(err)
			}
			in := call.Invocation(verbs{up: c.up})
			if in.ClusterName != c.want {
				t.Errorf("the call names %q, want %q", in.ClusterName, c.want)
			}
			left := in.Environ.Get("KOPS_STATE_STORE", "KUBECONFIG", shell.MarksVariable, "CLUSTER_NAME")
			if left != c.ownName {
				t.Errorf("the call's variables hold %q, want %q", left, c.ownName)
			}
		})
	}
}
