package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A Cloud gives the dump what only the cloud knows of one cluster. A method that fails may still return part of its result.
type Cloud interface {
	// ControlPlaneAddresses returns an address of each running control-plane machine.
	ControlPlaneAddresses(ctx context.Context) ([]string, error)
	// DNSRecords describes each record at or beneath the cluster's name.
	DNSRecords(ctx context.Context) (lines []string, err error)
	// ScalingActivities describes the recent launches of each group of machines, the oldest first.
	ScalingActivities(ctx context.Context) (lines []string, err error)
	// RunningInstances returns the machines. The last element of an ID is also that of its node's provider ID.
	RunningInstances(ctx context.Context) ([]login.Machine, error)
	// BastionBalancer returns the host name of the load balancer in front of the bastions, or "".
	BastionBalancer(ctx context.Context) (string, error)
	ConsoleOutput(ctx context.Context, instance string) (io.Reader, error)
}

// maxConsoles is enough to show why machines do not join, since they all boot the same way.
const maxConsoles = 20

func (d *dumper) records(ctx context.Context, out *sink) error {
	if d.NoDNS || kops.InDomain(d.Kops.Cluster, kops.LocalDomain) {
		return nil
	}
	return saveLines(ctx, out, "diagnostics/dns-records.txt", d.Cloud.DNSRecords)
}

func (d *dumper) activities(ctx context.Context, out *sink) error {
	return saveLines(ctx, out, "diagnostics/scaling-activities.txt", d.Cloud.ScalingActivities)
}

func saveLines(ctx context.Context, out *sink, name string, read func(context.Context) ([]string, error)) error {
	return out.write(name, func(w io.Writer) error {
		lines, err := read(ctx)
		for _, text := range lines {
			err = errors.Join(err, line(w, "%s", text))
		}
		return err
	})
}

// consoles saves the serial console of instances that are not nodes. If the API server does not answer, that is all of them.
func (d *dumper) consoles(ctx context.Context, out *sink) error {
	instances, err := d.running()
	if err != nil {
		return err
	}
	joined := map[string]bool{}
	var errs []error
	if _, err := d.api(); err == nil {
		nodes, err := d.nodes()
		for _, n := range nodes {
			joined[n.ID] = true
		}
		errs = append(errs, err)
	}
	instances = slices.DeleteFunc(slices.Clone(instances), func(m login.Machine) bool { return joined[path.Base(m.ID)] })
	if len(instances) > maxConsoles {
		errs = append(errs, fmt.Errorf("only %d of %d instances were read", maxConsoles, len(instances)))
	}
	for _, m := range instances[:min(len(instances), maxConsoles)] {
		errs = append(errs, out.write("diagnostics/console/"+path.Base(m.ID)+".log", func(w io.Writer) error { return d.copyConsole(ctx, w, m.ID) }))
	}
	return errors.Join(errs...)
}

func (d *dumper) copyConsole(ctx context.Context, w io.Writer, instance string) error {
	console, err := d.Cloud.ConsoleOutput(ctx, instance)
	if err == nil {
		_, err = io.Copy(w, console)
	}
	return err
}
