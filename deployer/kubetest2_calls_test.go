package deployer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/kubetest2/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan/plantest"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// emptyKops is a fake kops that finds no cluster. Its first lookup blocks while the file "hold" exists.
const emptyKops = `#!/bin/sh
test "$1" != version || { echo "Client version: 1.36.2"; exit; }
if [ "$2" = cluster ] && mkdir "$HOME/looked" 2>/dev/null; then
  while [ -e "$HOME/hold" ]; do sleep 0.02; done
fi
echo 'Error: cluster not found "a.k8s.local"' >&2
exit 1
`

type downOnly struct {
	types.Options
	dir string
}

func (downOnly) ShouldBuild() bool { return false }
func (downOnly) ShouldUp() bool    { return false }
func (downOnly) ShouldTest() bool  { return false }
func (downOnly) ShouldDown() bool  { return true }
func (o downOnly) RunDir() string  { return o.dir }

// newHeld returns a deployer on which verb is running. The verb blocks inside kops until resume is called.
func newHeld(t *testing.T, verb func(types.Deployer) error) (d types.Deployer, result <-chan error, resume func()) {
	// The deployer exports its variables to this process.
	before := os.Environ()
	t.Cleanup(func() {
		os.Clearenv()
		for _, entry := range before {
			name, value, _ := strings.Cut(entry, "=")
			os.Setenv(name, value)
		}
	})
	home := t.TempDir()
	plantest.UseEmptyCloud(t)
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, home)
	}
	t.Setenv("ARTIFACTS", t.TempDir())
	kops, hold := filepath.Join(home, "empty-kops"), filepath.Join(home, "hold")
	d, flags := New(downOnly{dir: home})
	if err := errors.Join(os.WriteFile(kops, []byte(emptyKops), 0o755), os.WriteFile(hold, nil, 0o644),
		flags.Parse([]string{"--cloud-provider=digitalocean", "--cluster-name=a.k8s.local", "--kops-binary-path=" + kops})); err != nil {
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- verb(d) }()
	if err := poll.For(t.Context(), time.Minute, 10*time.Millisecond, func(context.Context) error {
		if len(done) > 0 {
			return poll.Permanent(fmt.Errorf("the call ended early: %w", <-done))
		}
		_, err := os.Stat(filepath.Join(home, "looked"))
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return d, done, func() { os.Remove(hold) }
}

func TestDownStopsOnlyTheRunningVerb(t *testing.T) {
	d, running, _ := newHeld(t, func(d types.Deployer) error {
		_, err := d.IsUp()
		return err
	})
	if err := d.Down(); err != nil {
		t.Error(err)
	}
	if err := <-running; err == nil {
		t.Error("the running IsUp was not stopped")
	}
	if up, err := d.IsUp(); up || err != nil {
		t.Errorf("IsUp after Down gave %t, %v", up, err)
	}
}

func TestDownDoesNotStopDown(t *testing.T) {
	d, first, resume := newHeld(t, types.Deployer.Down)
	time.AfterFunc(200*time.Millisecond, resume)
	if err := errors.Join(d.Down(), <-first); err != nil {
		t.Error(err)
	}
}
