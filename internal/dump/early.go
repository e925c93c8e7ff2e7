package dump

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// CollectMachines fetches only the logs of the first few machines that are wanted, while the run goes on. It returns those
// that have a folder in dir. It does not run kops.
func CollectMachines(ctx context.Context, source Source, dir string, most int, wanted func(Machine) bool) ([]Machine, error) {
	d := newDumper(ctx, source)
	out := &sink{dir: dir, redactor: d.redactor, masked: source.Masked, room: large}
	machines, listErr := d.earlyTargets(ctx)
	machines = slices.DeleteFunc(machines, func(m Machine) bool { return !wanted(m) })
	machines = machines[:min(len(machines), most)]
	if len(machines) == 0 {
		return nil, errors.Join(listErr, errors.New("the machine is no longer running"))
	}
	d.redactor()
	err := d.stage(ctx, out, func(fetching, copying context.Context, scratch string) error {
		return missedError(d.fetchMachines(fetching, copying, scratch, out, machines, most))
	})
	hasNoFolder := func(m Machine) bool {
		_, err := os.Stat(filepath.Join(dir, m.Dir))
		return err != nil
	}
	for _, m := range machines {
		if hasNoFolder(m) && d.Cloud != nil && dirName.MatchString(m.Dir) {
			err = errors.Join(err, d.saveConsoleOf(ctx, out, m))
		}
	}
	return slices.DeleteFunc(machines, hasNoFolder), err
}

// earlyTargets takes the machines from the Nodes where the cloud cannot list them.
func (d *dumper) earlyTargets(ctx context.Context) ([]Machine, error) {
	if d.Cloud != nil {
		return d.targets(ctx)
	}
	nodes, err := d.nodes()
	return d.join(login.Cluster{}, nodes), err
}

func (d *dumper) saveConsoleOf(ctx context.Context, out *sink, m Machine) error {
	ctx, cancel := poll.Within(ctx, quick)
	defer cancel()
	running, err := d.running()
	i := slices.IndexFunc(running, func(other login.Machine) bool { return path.Base(other.ID) == m.ID })
	if i < 0 {
		return err
	}
	return out.write(path.Join(m.Dir, artifacts.ConsoleLog), func(w io.Writer) error { return d.copyConsole(ctx, w, running[i].ID) })
}
