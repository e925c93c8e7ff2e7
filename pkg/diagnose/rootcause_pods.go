package diagnose

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// inPods returns a search of the logs of those pods in kube-system whose names hold one of words.
func inPods(words ...string) search {
	return func(d dump, ctx context.Context, _ Finding) *Finding {
		pods := slices.DeleteFunc(d.list(podsDir+"/kube-system", true), func(pod string) bool { return !holdsAny(pod, words) })
		for _, pod := range pods[:min(len(pods), maxLogs)] {
			if f := d.inPod(ctx, "kube-system/"+pod, false); f != nil {
				return f
			}
		}
		return nil
	}
}

func (d dump) inCrashedPods(ctx context.Context, symptom Finding) *Finding {
	for _, pod := range symptom.Subjects[:min(len(symptom.Subjects), maxLogs)] {
		if !strings.Contains(pod, "/") {
			pod = "kube-system/" + pod // kops' messages leave the namespace out.
		}
		if f := d.inPod(ctx, pod, symptom.Rule == podCrashLoop.id); f != nil {
			return f
		}
	}
	return nil
}

// inPod reads the logs of a pod's containers.
func (d dump) inPod(ctx context.Context, pod string, crashing bool) *Finding {
	for _, file := range d.list(path.Join(podsDir, pod), false) {
		container, isLog := strings.CutSuffix(file, ".log")
		if !isLog || strings.HasSuffix(container, ".previous") {
			continue
		}
		if f := d.inContainer(ctx, pod, container, crashing); f != nil {
			return f
		}
	}
	return nil
}

// inContainer reads a container's logs. Unless it is known to be crashing, its previous run counts only if the present
// one has not got further.
func (d dump) inContainer(ctx context.Context, pod, container string, crashing bool) *Finding {
	stem := path.Join(podsDir, pod, container)
	if !strings.HasPrefix(stem, podsDir+"/") {
		return nil
	}
	// Healthy controllers repeat errors of their own, but not a cloud's.
	all := func(g *group) bool { return g.rule != unknownError }
	present := d.scanEnd(ctx, stem+".log", "Pod "+pod)
	previous := d.scanEnd(ctx, stem+".previous.log", "Pod "+pod)
	g := present.lastFailure(all)
	if previous != nil && previous.lastLine.Text != "" && (crashing || g == nil && (present == nil || present.now.order <= previous.now.order)) {
		g = previous.lastFailure(all)
		if g == nil && crashing {
			last := events.Event{Outcome: events.Failed, Line: previous.lastLine}
			g = previous.add(match{rule: componentFailed, key: "Pod " + pod, says: "its log ends with " + last.Line.Text}, last, moment{}, &groups{})
		}
	}
	if g == nil {
		return nil
	}
	return new(g.finding())
}
