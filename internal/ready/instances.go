package ready

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A machine is an instance that should become a node.
type machine struct {
	id, group string
	worker    bool
}

// hasGroup reports whether kops makes a cloud group for g. Karpenter launches its own instances.
func hasGroup(g kops.Group) bool { return g.Spec.Manager != "Karpenter" }

// instancesGate waits until the cloud has launched every machine.
func instancesGate(c *checker) gate {
	if c.Machines == nil {
		return gate{}
	}
	c.stalls = stalls{}
	return gate{check: c.checkInstances, whileFailing: 2 * time.Second, whilePassing: 10 * time.Second}
}

func (c *checker) checkInstances(ctx context.Context) error {
	groups, err := c.Machines.ListGroups(ctx)
	if err != nil {
		return err
	}
	shortages, answer := c.judgeGroups(ctx, groups)
	if c.watchShortages != nil && ctx.Err() == nil {
		c.watchShortages(ctx, shortages)
	}
	return answer
}

// judgeGroups returns the gate's answer, and the shortages that are a reason for it.
func (c *checker) judgeGroups(ctx context.Context, groups []MachineGroup) (shortages []Shortage, answer error) {
	if want := len(slices.DeleteFunc(slices.Clone(c.Groups), func(g kops.Group) bool { return !hasGroup(g) })); len(groups) < want {
		return nil, waiting("instances", "%d of %d %s exist", len(groups), want, c.Machines.GroupKind())
	}
	machines := []machine{}
	var problems []problem
	var overQuota string
	for _, group := range groups {
		for _, id := range group.Instances {
			if !group.Bastion {
				machines = append(machines, machine{id, group.Name, group.Worker})
			}
		}
		if len(group.Instances) >= group.Desired {
			c.stalls.noteFull(group)
			continue
		}
		text := fmt.Sprintf("group %s has %d of %d", group.Name, len(group.Instances), group.Desired)
		failed := group.LaunchFailure(ctx)
		if failed.Permanent {
			shortages = nil
			if failed.Lacks != NoLack {
				shortages = []Shortage{{Lacks: failed.Lacks, Text: text + " and cannot launch more: " + failed.Message, Final: true}}
			}
			firstSentence, _, _ := strings.Cut(failed.Message+" ", ". ")
			return shortages, failure.Wrap(&Waiting{For: "instances", Because: text + " and can never launch one: " + failed.Message, Hopeless: true},
				failure.Cause{Rule: failure.LaunchImpossible, Subject: group.Name, Detail: strings.TrimSpace(firstSentence)})
		}
		if failed.Message != "" {
			text += " and cannot launch more: " + failed.Message
		}
		if failed.Quota {
			overQuota = text
		}
		if lasted := c.stalls.note(group, failed); failed.Lacks != NoLack {
			shortages = append(shortages, Shortage{Lacks: failed.Lacks, Text: text, Lasted: lasted})
		}
		problems = append(problems, shortage(group.Name, group.Worker, group.Desired-len(group.Instances), text)...)
	}
	c.mu.Lock()
	c.machines = machines
	c.mu.Unlock()
	problems = slices.CompactFunc(sorted(c.unreadyBudget.apply(Instances, problems)), sameText)
	shortages = slices.DeleteFunc(shortages, func(s Shortage) bool {
		return !slices.ContainsFunc(problems, func(p problem) bool { return p.text == s.Text })
	})
	if overQuota == "" || len(problems) == 0 {
		c.quotaSince = time.Time{}
	} else if c.quotaSince.IsZero() {
		c.quotaSince = time.Now()
	} else if time.Since(c.quotaSince) >= quotaWait {
		for i := range shortages {
			shortages[i].Final = true
		}
		return shortages, &Waiting{For: "instances", Because: overQuota, Hopeless: true}
	}
	return shortages, waitingOn("instances", problems)
}

// quotaWait lets the machines of a cluster that was just deleted free their quota.
const quotaWait = 20 * time.Second
