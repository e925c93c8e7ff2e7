// Package dump collects a cluster's logs and state into the artifacts. Its collectors are independent, and
// each saves as much as its time and size limits allow.
package dump

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// IndexFile lists what the dump saved, truncated or missed.
const IndexFile = "dump-index.json"

// A Source is the cluster to dump.
type Source struct {
	// AvoidsName keeps the dump from resolving the API server's name, which may have no record yet.
	AvoidsName bool
	Kops       kops.Client
	Kubeconfig string
	// Nodes says how to reach the machines. Its Dir is ignored.
	Nodes kops.DumpOptions
	// KopsNodeDump leaves the machines' logs to kops.
	KopsNodeDump bool
	// LocalUser is the caller's own login, which is tried last.
	LocalUser string
	// SendKey is nil if the cloud cannot give a key to a running machine.
	SendKey KeySender
	// Agent is nil if only SSH reaches the machines.
	Agent Agent
	// Cloud is nil if the cloud offers no diagnostics.
	Cloud Cloud
	// NoDNS is set for a cluster that has no DNS records.
	NoDNS bool
	// Scratch is a private directory for what has not been redacted yet.
	Scratch string
	// Masked, if set, is told the name of each file that has been saved with its secrets masked.
	Masked func(name string)
	// OnlyListing, if set, is called if all is saved but kops' listing of the cloud, which takes minutes in a large
	// account. `kops delete cluster` may start then, since it begins with the same listing.
	OnlyListing func()
}

// An Entry is one collector's part of the index.
type Entry struct {
	Collector string `json:"collector"`
	// Result is "complete", "partial" or "missed".
	Result  string  `json:"result"`
	Reason  string  `json:"reason,omitempty"`
	Seconds float64 `json:"seconds"`
	// Failures has each machine whose logs are incomplete.
	Failures []Failure `json:"failures,omitempty"`
	Files    []File    `json:"files,omitempty"`
}

type collector struct {
	name    string
	collect func(*dumper, context.Context, *sink) error
	// limit is the collector's own time limit. Zero leaves it the whole budget.
	limit time.Duration
	size  int64
	// command, if set, returns the arguments that the collector runs kops with, or nil.
	command    func(Source) []string
	needsCloud bool
	// inToolbox, if set, reports whether the collector named toolboxName does this one's work.
	inToolbox func(Source) bool
}

const quick, small, large = 2 * time.Minute, 64 << 20, 8 << 30

const toolboxName, machinesName = "kops toolbox dump", "machine logs"

var collectors = []collector{
	{name: toolboxName, collect: (*dumper).resources, command: dumpResources, size: large},
	{name: "cluster-info", collect: (*dumper).clusterInfo, command: dumpObjects, size: large, inToolbox: func(s Source) bool { return !s.dumpsObjectsApart() }},
	{name: machinesName, collect: (*dumper).machineLogs, size: large, inToolbox: func(s Source) bool { return s.KopsNodeDump }},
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
func Commands(commands kops.Commands, options kops.DumpOptions, kopsNodeDump bool) (all [][]string) {
	source := Source{Kops: kops.Client{Commands: commands}, Nodes: options, KopsNodeDump: kopsNodeDump}
	for _, c := range collectors {
		if c.command != nil && c.command(source) != nil {
			all = append(all, c.command(source))
		}
	}
	return all
}

// A dumper holds what several collectors need. Each function asks only once.
type dumper struct {
	Source
	// redactor waits for the cluster's Secrets.
	redactor func() *redact.Redactor
	api      func() (*apiServer, error)
	nodes    func() ([]node, error)
	// running needs a Cloud.
	running func() ([]login.Machine, error)
	// inventory gets what kops' dump printed, even if that failed. It is read only if there is no Cloud.
	inventory chan *inventoryFilter
}

func newDumper(ctx context.Context, source Source) *dumper {
	d := &dumper{Source: source, inventory: make(chan *inventoryFilter, 1)}
	d.api = sync.OnceValues(func() (*apiServer, error) { return d.connect(ctx) })
	d.nodes = sync.OnceValues(func() ([]node, error) { return d.listNodes(ctx) })
	d.running = sync.OnceValues(func() ([]login.Machine, error) {
		ctx, cancel := poll.Within(ctx, min(quick, halfOfTimeLeft(ctx)))
		defer cancel()
		return d.Cloud.RunningInstances(ctx)
	})
	d.redactor = sync.OnceValue(func() *redact.Redactor {
		d.learnSecrets(ctx)
		return redact.New(append(os.Environ(), source.Kops.Env...))
	})
	return d
}

// Collect dumps into dir until ctx ends, and writes the index. It may be called
// again. Its error names the collectors that are incomplete.
func Collect(ctx context.Context, source Source, dir string) error {
	d := newDumper(ctx, source)
	entries := make([]Entry, len(collectors))
	var parts []int
	var wg, listing sync.WaitGroup
	wg.Go(func() { d.redactor() })
	for i, c := range collectors {
		switch {
		case c.needsCloud && source.Cloud == nil:
			entries[i] = Entry{Collector: c.name, Result: "complete", Reason: "the deployer cannot get it on this cloud"}
		case c.inToolbox != nil && c.inToolbox(source):
			parts = append(parts, i)
		default:
			group := &wg
			if c.name == toolboxName && source.resourceOptions().PrivateKey == "" {
				group = &listing
			}
			group.Go(func() {
				entries[i] = d.run(ctx, c, &sink{dir: dir, redactor: d.redactor, masked: source.Masked, room: c.size})
			})
		}
	}
	wg.Wait()
	awaitListing(&listing, source.OnlyListing)
	toolbox := &entries[slices.IndexFunc(entries, func(e Entry) bool { return e.Collector == toolboxName })]
	for _, i := range parts {
		entries[i] = Entry{Collector: collectors[i].name, Result: toolbox.Result, Reason: "it is a part of " + toolboxName}
		if collectors[i].name == machinesName {
			entries[i].Failures, toolbox.Failures = toolbox.Failures, nil
		}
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

func awaitListing(listing *sync.WaitGroup, onlyListing func()) {
	if onlyListing != nil {
		const headStart = time.Second
		defer time.AfterFunc(headStart, onlyListing).Stop()
	}
	listing.Wait()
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
		err = errCut
	}
	for _, failure := range out.failures {
		entry.Failures = append(entry.Failures, Failure{Machine: failure.Machine, Reason: out.redactor().String(failure.Reason)})
	}
	if err != nil {
		entry.Result, entry.Reason = "partial", out.redactor().String(err.Error())
		if len(out.files) == 0 {
			entry.Result = "missed"
		}
	}
	return entry
}
