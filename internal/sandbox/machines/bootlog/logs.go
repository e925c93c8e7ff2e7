package bootlog

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

var (
	kernel    = program{"kernel", 0, 0}
	cloudInit = program{"cloud-init", 912, 50 * time.Millisecond}

	units = map[string]program{
		"kops-configuration.service": {"nodeup", 1104, 150 * time.Millisecond},
		"containerd.service":         {"containerd", 1562, 200 * time.Millisecond},
		"kubelet.service":            {"kubelet", 1688, 250 * time.Millisecond},
	}
	logFiles = map[string]program{
		"/var/log/cloud-init-output.log":       cloudInit,
		"/var/log/etcd.log":                    {"etcd", 2410, 300 * time.Millisecond},
		"/var/log/etcd-events.log":             {"etcd-events", 2433, 300 * time.Millisecond},
		"/var/log/kube-apiserver.log":          {"kube-apiserver", 11, 350 * time.Millisecond},
		"/var/log/kube-controller-manager.log": {"kube-controller-manager", 10, 350 * time.Millisecond},
		"/var/log/kube-scheduler.log":          {"kube-scheduler", 10, 350 * time.Millisecond},
	}
)

// podStart is the time from a machine's launch to the first line of an add-on's log.
const podStart = 500 * time.Millisecond

func (m Machine) lines(p program) []line { return p.lines(data{Machine: m}) }

// started returns the sorted names of the programs that have written a line.
func (m Machine) started(programs map[string]program) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(programs)), func(name string) bool { return len(m.lines(programs[name])) == 0 })
}

func (m Machine) log(programs map[string]program, name string) string {
	p, known := programs[name]
	if !known {
		return ""
	}
	return join(m.lines(p), bare)
}

// Units returns the systemd units that the machine has.
func (m Machine) Units() []string { return m.started(units) }

// Unit returns a unit's messages without the journal's prefixes.
func (m Machine) Unit(name string) string { return m.log(units, name) }

// Files returns the paths of the machine's log files.
func (m Machine) Files() []string { return m.started(logFiles) }

// File returns the content of one of Files, or "".
func (m Machine) File(path string) string { return m.log(logFiles, path) }

// Kernel returns the kernel's part of Journal.
func (m Machine) Kernel() string { return join(m.lines(kernel), m.shortPrecise) }

// Journal returns the messages of the kernel and of every unit, in journalctl's short-precise format.
func (m Machine) Journal() string {
	lines := slices.Concat(m.lines(kernel), m.lines(cloudInit))
	for _, name := range m.Units() {
		lines = append(lines, m.lines(units[name])...)
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.at.Compare(b.at) })
	return join(lines, m.shortPrecise)
}

func (m Machine) shortPrecise(l line) string {
	return fmt.Sprintf("%s %s %s: %s", l.at.Format("Jan 02 15:04:05.000000"), m.Name, l.writer, l.text)
}

// Console returns what the serial console shows: the kernel and the boot script.
func (m Machine) Console() string {
	return join(slices.Concat(m.lines(kernel), m.lines(cloudInit)), func(l line) string {
		uptime := fmt.Sprintf("[%12.6f] ", l.at.Sub(m.Launched).Seconds())
		if l.writer == kernel.template {
			return uptime + l.text + "\r"
		}
		return uptime + l.writer + ": " + l.text + "\r"
	})
}

// PodLog returns the log of a pod's container. Every run of a container that crashes has the same log.
func (m Machine) PodLog(pod Pod) string {
	if pod.LogFile != "" {
		data, _ := os.ReadFile(pod.LogFile) // There is none until the program starts.
		return string(data)
	}
	for _, p := range logFiles {
		if p.template == pod.App {
			return join(m.lines(p), bare)
		}
	}
	p := program{"pod " + pod.App, 1, podStart}
	if templates.Lookup(p.template) == nil {
		p.template = "other pod"
	}
	return join(p.lines(data{m, pod}), bare)
}
