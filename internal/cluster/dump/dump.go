// Package dump collects a cluster's logs and state into the artifacts. Its collectors are independent, and
// each saves as much as its time and size limits allow.
package dump

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// IndexFile lists what the dump saved, truncated or missed.
const IndexFile = "dump-index.json"

// A Source is the cluster to dump.
type Source struct {
	Kops       kops.Client
	Kubeconfig string
	// Nodes says how to reach the machines. Its Dir is ignored.
	Nodes kops.DumpOptions
	// Cloud is nil if the cloud offers no diagnostics.
	Cloud Cloud
	// NoDNS is set for a cluster that has no DNS records.
	NoDNS bool
	// Scratch is a private directory for what has not been redacted yet.
	Scratch string
}

// An Entry is one collector's part of the index.
type Entry struct {
	Collector string `json:"collector"`
	// Result is "complete", "partial" or "missed".
	Result  string  `json:"result"`
	Reason  string  `json:"reason,omitempty"`
	Seconds float64 `json:"seconds"`
	Files   []File  `json:"files,omitempty"`
}

type collector struct {
	name    string
	collect func(*dumper, context.Context, *sink) error
	// limit is the collector's own time limit. Zero leaves it the whole budget.
	limit time.Duration
	size  int64
	// command, if set, returns the arguments that the collector runs kops with, or nil.
	command    func(kops.Commands, kops.DumpOptions) []string
	needsCloud bool
}

const quick, small, large = 2 * time.Minute, 64 << 20, 8 << 30

// The indexes of the two collectors that share one call with an older kops.
const machinesAt, clusterInfoAt = 0, 1

var collectors = []collector{
	machinesAt:    {name: "kops toolbox dump", collect: (*dumper).machines, command: kops.Commands.Dump, size: large},
	clusterInfoAt: {name: "cluster-info", collect: (*dumper).clusterInfo, command: kops.Commands.DumpObjects, size: large},
	{name: "cluster spec", collect: (*dumper).clusterSpec, command: getCluster, limit: quick, size: small},
	{name: "instance group specs", collect: (*dumper).groupSpecs, command: getGroups, limit: quick, size: small},
	{name: "events", collect: (*dumper).events, limit: quick, size: small},
	{name: "conditions", collect: (*dumper).conditions, limit: quick, size: small},
	{name: "certificate requests", collect: (*dumper).certificateRequests, limit: quick, size: small},
	{name: "webhooks and APIServices", collect: (*dumper).extensions, limit: quick, size: small},
	{name: "DNS records", collect: (*dumper).records, limit: quick, size: small, needsCloud: true},
	{name: "scaling activities", collect: (*dumper).activities, limit: quick, size: small, needsCloud: true},
	{name: "console output", collect: (*dumper).consoles, limit: quick, size: small, needsCloud: true},
}

// Commands returns the arguments of each kops command that Collect runs.
func Commands(commands kops.Commands, options kops.DumpOptions) (all [][]string) {
	for _, c := range collectors {
		if c.command != nil && c.command(commands, options) != nil {
			all = append(all, c.command(commands, options))
		}
	}
	return all
}

type dumper struct {
	Source
	api func() (*apiServer, error)
}

// Collect dumps into dir until ctx ends, and writes the index. It may be called
// again. Its error names the collectors that are incomplete.
func Collect(ctx context.Context, source Source, dir string) error {
	d := &dumper{Source: source}
	d.api = sync.OnceValues(func() (*apiServer, error) { return d.connect(ctx) })
	redactor := sync.OnceValue(func() *redact.Redactor {
		return redact.New(append(os.Environ(), source.Kops.Env...), d.secretValues(ctx)...)
	})
	entries := make([]Entry, len(collectors))
	var wg sync.WaitGroup
	wg.Go(func() { redactor() })
	for i, c := range collectors {
		switch {
		case c.needsCloud && source.Cloud == nil:
			entries[i] = Entry{Collector: c.name, Result: "complete", Reason: "the deployer cannot get it on this cloud"}
		case i != clusterInfoAt || d.dumpsObjectsApart():
			wg.Go(func() { entries[i] = d.run(ctx, c, &sink{dir: dir, redactor: redactor, room: c.size}) })
		}
	}
	wg.Wait()
	if whole := entries[machinesAt]; !d.dumpsObjectsApart() {
		entries[clusterInfoAt] = Entry{Collector: collectors[clusterInfoAt].name, Result: whole.Result, Reason: "it is a part of " + whole.Collector}
	}

	var short []string
	for _, entry := range entries {
		if entry.Result != "complete" {
			short = append(short, entry.Collector)
		}
	}
	err := safefile.WriteJSON(filepath.Join(dir, IndexFile), entries, 0o644)
	if len(short) > 0 {
		err = errors.Join(fmt.Errorf("the dump lacks all or part of %s; %s says why", strings.Join(short, ", "), IndexFile), err)
	}
	return err
}

func (d *dumper) run(ctx context.Context, c collector, out *sink) Entry {
	if c.limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = poll.Within(ctx, c.limit)
		defer cancel()
	}
	start := time.Now()
	err := c.collect(d, ctx, out)
	entry := Entry{Collector: c.name, Result: "complete", Seconds: float64(time.Since(start).Milliseconds()) / 1000, Files: out.files}
	if err == nil && out.lostData() {
		err = errors.New("files were cut to the size limit")
	}
	if err != nil {
		if entry.Result, entry.Reason = "partial", out.redactor().String(err.Error()); len(out.files) == 0 {
			entry.Result = "missed"
		}
	}
	return entry
}
