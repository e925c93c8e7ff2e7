package diagnose

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"io/fs"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

const (
	// logEnd is how much of a dumped log is parsed. Early errors are normal, so only the end counts.
	logEnd = 2 << 20
	// maxLogs bounds the machines, or the pods, that are read for one symptom. They usually all fail alike.
	maxLogs    = 10
	consoleDir = "diagnostics/console"
	podsDir    = "cluster-info"
)

// A dump is the logs that were fetched from a cluster.
type dump struct {
	*run
	// since is when the failed verb began. An older file is that of an earlier run in the same directory.
	since time.Time
}

// A machine is one instance, and where its logs are. Either place may be empty.
type machine struct {
	name, dir, console string
	controlPlane       bool
	addresses          []string
}

// isNode reports whether the machine had joined. kops names the directory of any other by its address.
func (m machine) isNode() bool {
	_, err := netip.ParseAddr(m.dir)
	return m.dir != "" && err != nil
}

func (m machine) isOneOf(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return path.Base(name) == m.name || name == m.dir })
}

// dumpedInstance is an instance in toolbox-dump.yaml.
type dumpedInstance struct {
	Name             string   `json:"name"`
	PublicAddresses  []string `json:"publicAddresses"`
	PrivateAddresses []string `json:"privateAddresses"`
	Roles            []string `json:"roles"`
}

var controlPlaneRole = regexp.MustCompile(`(?i)^(?:control-?plane|master)$`)

func (d dump) instances() []dumpedInstance {
	const name = "toolbox-dump.yaml"
	var file struct {
		Instances []dumpedInstance `json:"instances"`
	}
	d.warn(name, runfiles.ParseUpTo(maxParsed, d.artifacts, name, func(data []byte) error { return yaml.Unmarshal(data, &file) }))
	return file.Instances
}

// list returns the names of the directories, or of the files, in dir.
func (d dump) list(dir string, directories bool) (names []string) {
	entries, err := fs.ReadDir(d.artifacts, dir)
	d.warn(dir, err)
	for _, entry := range entries {
		if entry.IsDir() == directories {
			names = append(names, entry.Name())
		}
	}
	return names
}

// machines lists the control plane first, and then the machines that never joined.
func (d dump) machines() []machine {
	dirs := map[string]bool{}
	for _, dir := range d.list(".", true) {
		dirs[dir] = !slices.Contains([]string{podsDir, "diagnostics", "otlp", "terraform", timeline.LogsDir}, dir)
	}
	var all []machine
	for _, instance := range d.instances() {
		m := machine{name: instance.Name, addresses: slices.Concat(instance.PublicAddresses, instance.PrivateAddresses)}
		m.controlPlane = slices.ContainsFunc(instance.Roles, controlPlaneRole.MatchString)
		for _, dir := range append([]string{m.name}, m.addresses...) {
			if dirs[dir] {
				m.dir, dirs[dir] = cmp.Or(m.dir, dir), false
			}
		}
		all = append(all, m)
	}
	// Old kops named a node by its DNS name, and the dump may have ended before it listed the instances.
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if dirs[dir] && len(all) < 10*maxLogs {
			files := d.list(dir, false)
			all = append(all, machine{name: dir, dir: dir, controlPlane: slices.Contains(files, "etcd.log") || slices.Contains(files, "kube-apiserver.log")})
		}
	}
	for _, file := range d.list(consoleDir, false) {
		name := strings.TrimSuffix(file, ".log")
		i := slices.IndexFunc(all, func(m machine) bool { return m.name == name })
		if i < 0 {
			i, all = len(all), append(all, machine{name: name})
		}
		all[i].console = consoleDir + "/" + file
	}
	order := func(m machine) int { return slices.Index([]bool{m.controlPlane, !m.isNode(), true}, true) }
	slices.SortStableFunc(all, func(a, b machine) int { return order(a) - order(b) })
	return all
}

// scanEnd scans the end of a program's log. It returns nil if there is no such log of this run.
func (d dump) scanEnd(ctx context.Context, name, program string) *scanner {
	file, err := d.artifacts.Open(name)
	if !d.warn(name, err) {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	// File systems round times down.
	if !d.warn(name, err) || !info.ModTime().IsZero() && info.ModTime().Before(d.since.Add(-2*time.Second)) {
		return nil
	}
	var skipped lineCounter
	if info.Size() > logEnd {
		if _, err := io.CopyN(&skipped, file, info.Size()-logEnd); !d.warn(name, err) {
			return nil
		}
	}
	s := newScanner(name)
	s.program = program
	parser := events.New(s.event)
	d.warn(name, logs.EachLine(ctx, file, func(number int, line string) {
		if strings.TrimSpace(line) != "" {
			s.lastLine.Number, s.lastLine.Text = int(skipped)+number, line
		}
		parser.Line(int(skipped)+number, line)
	}))
	parser.Close()
	return s
}

type lineCounter int

func (c *lineCounter) Write(data []byte) (int, error) {
	*c += lineCounter(bytes.Count(data, []byte("\n")))
	return len(data), nil
}

// lastFailure returns the failure that persists to the end of a program's log, or nil.
func (s *scanner) lastFailure(accept func(*group) bool) *group {
	if s == nil {
		return nil
	}
	s.dropOutlived(exitLines)
	latestFirst := func(a, b *group) int {
		if a.retried && b.retried {
			return byRank(a, b)
		}
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.seen.last.order, a.seen.last.order), byPriority(a, b))
	}
	for _, g := range s.open.sorted(latestFirst) {
		if (g.rank <= suspect || g.rank == passing && g.seen.count > 1) && g.rule.blame != Test && accept(g) {
			return g
		}
	}
	return nil
}
