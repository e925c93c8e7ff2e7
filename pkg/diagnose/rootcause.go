package diagnose

import (
	"context"
	"slices"
	"strings"
	"time"
)

// A search looks in the dump for the cause of a symptom. It returns nil if the logs show none.
type search func(d dump, ctx context.Context, symptom Finding) *Finding

// searches lists, for each symptom's rule, where its cause can be, in boot order.
var searches = map[string][]search{
	"api-down":                {dump.inControlPlane},
	"new-control-plane-down":  {dump.inControlPlane},
	"control-plane-unhealthy": {dump.inControlPlane},
	"dns-placeholder":         {dump.inControlPlane, dump.inDNSAddons},
	"group-short":             {dump.inScalingActivities},
	"node-not-joined":         {dump.inMissingMachines, inPods("cloud-controller-manager")},
	"node-condition":          {dump.inNodes, inPods(networkPods...)},
	"kubelet-unreachable":     {dump.inNodes},
	"pod-image-pull":          {dump.inImagePulls},
	"pod-crash-loop":          {dump.inCrashedPods},
	"pod-pending":             {dump.inCrashedPods, dump.inImagePulls},
}

// withRootCause replaces the first symptom that the dump explains with its cause. The symptom becomes the cause's last
// effect. The cause also goes before a time limit, and a pod's before the nodes that it keeps from being ready.
func (r *run) withRootCause(ctx context.Context, findings []Finding, since time.Time) []Finding {
	for i, symptom := range findings {
		for _, search := range searches[symptom.Rule] {
			root := search(dump{r, since}, ctx, symptom)
			if root == nil {
				continue
			}
			effect := Effect{Rule: symptom.Rule, Summary: symptom.Summary}
			if len(symptom.Sources) > 0 {
				effect.Source = symptom.Sources[0]
			}
			root.Effects = append(root.Effects, effect)
			findings = slices.Delete(findings, i, i+1)
			for i > 0 && (findings[i-1].Rule == "deadline" || findings[i-1].Rule == nodeCondition.id && strings.HasPrefix(symptom.Rule, "pod-")) {
				i--
			}
			return slices.Insert(findings, i, *root)
		}
	}
	return findings
}

// withWaitFirst puts what kops was retrying before the time limit or the signal that ended the wait. A symptom stays
// behind, since a cluster that is still starting has those too.
func withWaitFirst(ranked []*group) []*group {
	// Many of kops' tasks fail once or twice while they wait for another.
	i := slices.IndexFunc(ranked, func(g *group) bool { return g.retried && g.rank <= suspect && (!g.rule.generic || g.seen.count > 2) })
	if i < 0 || ranked[0].rule.id != "deadline" && ranked[0].rule.id != "aborted" {
		return ranked
	}
	waitedFor := ranked[i]
	return slices.Insert(slices.Delete(ranked, i, i+1), 0, waitedFor)
}

// inImagePulls looks in the machines' logs for the image that a pod is waiting for.
func (d dump) inImagePulls(ctx context.Context, symptom Finding) *Finding {
	isWanted := func(g *group) bool {
		return g.rule == imagePull && (strings.Contains(strings.Join(symptom.Evidence, " "), `"`+g.key+`"`) ||
			slices.ContainsFunc(symptom.Subjects, func(pod string) bool { return strings.Contains(strings.Join(g.evidence, " "), pod) }))
	}
	files := []string{"diagnostics/events.txt"}
	for _, m := range d.machines() {
		if m.isNode() && len(files) <= 2*maxLogs {
			files = append(files, m.dir+"/containerd.log", m.dir+"/kubelet.log")
		}
	}
	return d.inFirst(ctx, files, "", isWanted)
}

// inDNSAddons reads the programs that write the API's record, and the one that installs them.
func (d dump) inDNSAddons(ctx context.Context, symptom Finding) *Finding {
	machines := d.machines()
	for _, program := range []string{"kops-channels", "dns-controller", "external-dns"} {
		var files []string
		for _, m := range machines {
			if m.controlPlane && m.dir != "" {
				files = append(files, m.dir+"/"+program+".log")
			}
		}
		if f := d.inFirst(ctx, files, program, func(*group) bool { return true }); f != nil {
			return f
		}
	}
	return inPods("dns-controller", "external-dns")(d, ctx, symptom)
}

func (d dump) inScalingActivities(ctx context.Context, _ Finding) *Finding {
	return d.inFirst(ctx, []string{"diagnostics/scaling-activities.txt"}, "", func(g *group) bool { return !g.rule.generic })
}

func (d dump) inFirst(ctx context.Context, files []string, program string, accept func(*group) bool) *Finding {
	for _, file := range files {
		if g := d.scanEnd(ctx, file, program).lastFailure(accept); g != nil {
			f := g.finding()
			return &f
		}
	}
	return nil
}
