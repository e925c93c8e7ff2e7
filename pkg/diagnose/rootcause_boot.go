package diagnose

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
)

// A bootStage is one program of a machine's boot.
type bootStage struct {
	// program is empty for a log that many programs share.
	file, program string
	// effect is what the stage's failure means for the machine.
	effect string
	// controlPlane stages run only there.
	controlPlane bool
}

var bootStages = []bootStage{
	{file: "cloud-init-output.log", effect: "The boot script did not finish"},
	{file: "startupscript.log", effect: "The boot script did not finish"},
	{file: "kops-configuration.log", program: "nodeup", effect: "nodeup did not finish"},
	{file: "containerd.log", program: "containerd", effect: "A container does not start"},
	{file: "kubelet.log", program: "kubelet", effect: "The kubelet does not work"},
	{file: "etcd.log", program: "etcd", effect: "The API server has no etcd", controlPlane: true},
	{file: "etcd-events.log", program: "etcd", effect: "The API server has no etcd for events", controlPlane: true},
	{file: "kube-apiserver.log", program: "kube-apiserver", effect: "The API server does not stay up", controlPlane: true},
	{file: "kube-controller-manager.log", program: "kube-controller-manager", effect: "The controller manager does not stay up", controlPlane: true},
	{file: "kube-scheduler.log", program: "kube-scheduler", effect: "The scheduler does not stay up", controlPlane: true},
	{file: "journal.log", effect: "A program does not stay up"},
	{file: "kern.log", effect: "A program stopped"},
}

// inBoot returns the failure of the first stage of a machine's boot that has one.
func (d dump) inBoot(ctx context.Context, m machine, accept func(*group) bool) *Finding {
	hasLogs := false
	for _, stage := range bootStages {
		if m.dir == "" || stage.controlPlane && !m.controlPlane {
			continue
		}
		s := d.scanEnd(ctx, m.dir+"/"+stage.file, stage.program)
		hasLogs = hasLogs || s != nil
		// A program that has once shown that it works logs the errors of every pod.
		g := s.lastFailure(func(g *group) bool {
			isFailure := g.rank == cause || g.rank == suspect && !s.booted
			return accept(g) && isFailure && !g.waitsForLater(m) && (stage.program != "" || g.isOfComponent())
		})
		if g != nil {
			return failureOn(m, g, stage.effect)
		}
	}
	if m.console == "" || hasLogs {
		return nil
	}
	if g := d.scanEnd(ctx, m.console, "").lastFailure(func(g *group) bool { return accept(g) && g.isOfComponent() }); g != nil {
		return failureOn(m, g, "The boot did not finish")
	}
	return nil
}

// waitsForLater reports whether a program only waits for what comes later in a boot: the pods' network, or the API
// server on its own machine.
func (g *group) waitsForLater(m machine) bool {
	if g.rule != keepsFailing && g.rule != unregistered {
		return false
	}
	isClient := g.program != "kube-apiserver" && g.program != "etcd"
	return strings.Contains(g.says, "NetworkPluginNotReady") || m.controlPlane && isClient && unreachable.MatchString(g.says)
}

// isOfComponent reports whether a program that the cluster needs has failed, or was killed.
func (g *group) isOfComponent() bool {
	return namesComponent(g.program) || g.rule == nodeAsset || g.rule == unsupportedImage ||
		g.rule == outOfMemory && slices.ContainsFunc(slices.Collect(maps.Keys(g.items)), namesComponent)
}

func failureOn(m machine, g *group, effect string) *Finding {
	f := g.finding()
	f.Effects = []Effect{{Summary: effect + " on " + quote(m.name, 0) + "."}}
	if len(f.Sources) > 0 {
		f.Effects[0].Source.File = f.Sources[0].File
	}
	return &f
}

// inMachines reads the boot of the first machines that are wanted.
func (d dump) inMachines(ctx context.Context, wanted func(machine) bool, accept func(machine, *group) bool) *Finding {
	machines := slices.DeleteFunc(d.machines(), func(m machine) bool { return !wanted(m) })
	for _, m := range machines[:min(len(machines), maxLogs)] {
		if f := d.inBoot(ctx, m, func(g *group) bool { return accept(m, g) }); f != nil {
			return d.behindRefusal(ctx, m, f)
		}
	}
	return nil
}

// These are parts of the names of images and pods.
var (
	controlPlanePods = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd", "pause"}
	networkPods      = []string{"cilium", "calico", "aws-node", "k8s-cni", "canal", "flannel", "kube-router", "kindnet"}
)

func holdsAny(name string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
}

// stopsBoot leaves out the failed pulls of images that a machine does not need in order to start.
func stopsBoot(m machine, g *group) bool {
	return g.rule != imagePull || m.controlPlane && holdsAny(g.key, controlPlanePods)
}

func (d dump) inControlPlane(ctx context.Context, _ Finding) *Finding {
	return d.inMachines(ctx, func(m machine) bool { return m.controlPlane }, stopsBoot)
}

func (d dump) inMissingMachines(ctx context.Context, symptom Finding) *Finding {
	return d.inMachines(ctx, func(m machine) bool { return m.isOneOf(symptom.Subjects) || m.name == m.dir && !m.isNode() }, stopsBoot)
}

func (d dump) inNodes(ctx context.Context, symptom Finding) *Finding {
	return d.inMachines(ctx, func(m machine) bool { return m.isOneOf(symptom.Subjects) }, isNeededBy)
}

// isNeededBy is stopsBoot for a machine that has joined. Tests pull images that do not exist, on purpose.
func isNeededBy(m machine, g *group) bool { return stopsBoot(m, g) || holdsAny(g.key, networkPods) }

// machineIn is the machine whose logs were fetched into a folder of their own, before the dump.
func machineIn(dir string, controlPlane bool) machine {
	return machine{name: path.Base(dir), dir: dir, console: path.Join(dir, artifacts.ConsoleLog), controlPlane: controlPlane}
}

// behindRefusal looks for the reason if nodeup is waiting for kops-controller, which tells a machine only a status.
func (d dump) behindRefusal(ctx context.Context, m machine, f *Finding) *Finding {
	if f.Rule != nodeupFailed.id || !strings.Contains(strings.Join(f.Evidence, " "), "kops-controller") {
		return f
	}
	root := inPods("kops-controller")(d, ctx, *f)
	if root == nil || len(root.Subjects) > 0 && len(m.addresses) > 1 && !slices.ContainsFunc(m.addresses, func(a string) bool { return slices.Contains(root.Subjects, a) }) {
		return f
	}
	root.Effects = append(root.Effects, Effect{Rule: f.Rule, Summary: f.Summary, Source: f.Sources[0]})
	return root
}
