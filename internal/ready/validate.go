package ready

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

var groupShortage = regexp.MustCompile(`enough nodes (\d+) vs (\d+)`)

func (c *checker) checkKops(ctx context.Context) error {
	failures, err := c.Validate(ctx)
	if err != nil {
		return err
	}
	var problems []problem
	for _, f := range failures {
		problems = append(problems, c.attribute(ctx, f)...)
	}
	return waitingOn("kops validate cluster", slices.CompactFunc(sorted(c.unreadyBudget.apply(Kops, problems)), sameText))
}

// attribute finds the worker that one of kops' failures is about, so that the failure can be tolerated.
func (c *checker) attribute(ctx context.Context, f kops.Failure) []problem {
	p := problem{text: strings.Join(strings.Fields(f.Message), " ")}
	if f.Type == "dns" {
		p.text = fmt.Sprintf("kops still resolves the API name to a placeholder (%.200s)", p.text)
	}
	if c.unreadyBudget.limit == 0 || f.Type == "dns" {
		return []problem{p}
	}
	worker := f.InstanceGroup != nil && f.InstanceGroup.IsWorker()
	if m := groupShortage.FindStringSubmatch(f.Message); m != nil {
		have, _ := strconv.Atoi(m[1])
		want, _ := strconv.Atoi(m[2])
		return shortage(f.Name, worker, want-have, p.text)
	}
	v, err := c.current(ctx)
	switch {
	case f.Type == "Machine" && worker:
		p.worker = path.Base(f.Name)
	case err != nil:
	case f.Type == "Node":
		p.worker = v.workerNamed(f.Name)
	case f.Type == "Pod":
		namespace, name, _ := strings.Cut(f.Name, "/")
		if pod, err := v.pods.Pods(namespace).Get(name); err == nil {
			p.worker = v.workerNamed(pod.Spec.NodeName)
		}
	}
	return []problem{p}
}
