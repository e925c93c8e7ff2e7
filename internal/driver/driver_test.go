package driver

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/kubetest2/pkg/app"
	"sigs.k8s.io/kubetest2/pkg/types"
)

func TestLifeCycle(t *testing.T) {
	for _, c := range []struct {
		args, failing, calls string
		exit                 int
	}{
		{"--build --up --down --test=sh", "", "build up test dump down publish", 0},
		{"--build --up --down --test=sh", "build", "build", 1},
		{"--up --test=sh", "up", "up dump", 1},
		{"--up --down --test=sh", "up", "up dump down", 1},
		{"--up --down --test=sh", "test", "up test recheck dump down", 1},
		{"--up --test=sh --pre-test-cmd=false", "", "up dump", 1},
		{"--test=sh --post-test-cmd=false", "", "test dump", 1},
		{"--up --down", "down", "up dump down", 1},
		{"--up --down --artifacts=/dev/null/x", "", "", 1},
		{"--down --skip-dump --artifacts=/dev/null/x", "", "down", 0},
		{"--up --test=missing", "", "", 2},
		{"--up --down --deadline=1m", "", "", 2},
		{"--test=sh --dry-run", "", "", 0},
		{"--up --down --test=sh --post-test-cmd=true", "publish", "up test dump down publish", 1},
		{"--up --down --test=sh", "down", "up test dump down", 1},
	} {
		t.Run(c.args, func(t *testing.T) {
			exit, calls, out := newWorld(t, c.failing).run(strings.Fields(c.args)...)
			if exit != c.exit || calls != c.calls {
				t.Errorf("exit %d after %q, want %d after %q\n%s", exit, calls, c.exit, c.calls, out)
			}
		})
	}
}

func TestDownFollowsAFailedBuild(t *testing.T) {
	exit, calls, out := newWorld(t, "build").run("--build", "--down", "--skip-dump")
	if exit != exitFailed || calls != "build down" {
		t.Errorf("exit %d after %q\n%s", exit, calls, out)
	}
}

func TestNoTesterRunsOnAClusterThatNobodyChose(t *testing.T) {
	w := newWorld(t, "")
	t.Setenv("KUBECONFIG", filepath.Join(w.home, "exported"))
	var out strings.Builder
	exit := Main([]string{"--cloud-provider=digitalocean", "--test=sh"}, &out, &out)
	if exit != exitFailed || len(w.calls()) > 0 || !strings.Contains(out.String(), "add --cluster-name="+clusterName) {
		t.Errorf("exit %d after %q\n%s", exit, w.calls(), &out)
	}
}

func noDeployer(types.Options) (types.Deployer, *pflag.FlagSet) {
	return nil, pflag.NewFlagSet("", pflag.ContinueOnError)
}

func TestCommonFlagsAgreeWithKubetest2s(t *testing.T) {
	var help strings.Builder
	stock := app.NewCommand("x", noDeployer)
	stock.SetArgs([]string{"--help"})
	stock.SetOut(&help)
	if err := stock.Execute(); err != nil {
		t.Fatal(err)
	}
	_, ours, err := newOptions(nil)
	if err != nil {
		t.Fatal(err)
	}
	theirs := regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+)( [a-z]+ )?`).FindAllStringSubmatch(help.String(), -1)
	for _, m := range theirs {
		if f := ours.Lookup(m[1]); f == nil || (f.NoOptDefVal == "") != (m[2] != "") {
			t.Errorf("--%s is missing, or takes another kind of value", m[1])
		}
	}
	ours.VisitAll(func(f *pflag.Flag) {
		known := slices.ContainsFunc(theirs, func(m []string) bool { return m[1] == f.Name })
		if known == slices.Contains([]string{"dry-run", "grace-period", "deadline", "version", "allow-no-tests", "max-test-outage"}, f.Name) {
			t.Errorf("--%s: kubetest2 has it: %t", f.Name, known)
		}
	})
}

func TestDumpAndDeletionFitTheGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := newShutdown(t.Context(), 15*time.Minute), time.Now()
		c.begin(errors.New("first"))
		time.Sleep(time.Minute)
		c.begin(errors.New("second"))
		dumping, cancel := c.dumpContext()
		defer cancel()
		if deadline, _ := dumping.Deadline(); deadline.Sub(start) != 2*time.Minute {
			t.Errorf("the dump is told that it has until %s", deadline)
		}
		for ctx, want := range map[int]time.Duration{0: 2 * time.Minute, 1: 14*time.Minute + 15*time.Second} {
			go func() {
				if <-[]context.Context{c.dumping, c.cleanup}[ctx].Done(); time.Since(start) != want {
					t.Errorf("part %d ended after %s", ctx, time.Since(start))
				}
			}()
		}
		if time.Sleep(time.Hour); context.Cause(c.work).Error() != "first" || c.cleanup.Err() == nil {
			t.Errorf("the work ended with %v", context.Cause(c.work))
		}
	})
}
