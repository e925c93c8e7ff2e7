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
	return gate{check: c.checkInstances, whileFailing: 2 * time.Second, whilePassing: 10 * time.Second}
}

func (c *checker) checkInstances(ctx context.Context) error {
	groups, err := c.Machines.ListGroups(ctx)
	if err != nil {
		return err
	}
	if want := len(slices.DeleteFunc(slices.Clone(c.Groups), func(g kops.Group) bool { return !hasGroup(g) })); len(groups) < want {
		return waiting("instances", "%d of %d %s exist", len(groups), want, c.Machines.GroupKind())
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
			continue
		}
		text := fmt.Sprintf("group %s has %d of %d", group.Name, len(group.Instances), group.Desired)
		failed := group.LaunchFailure(ctx)
		if failed.Permanent {
			firstSentence, _, _ := strings.Cut(failed.Message+" ", ". ")
			return failure.Wrap(&Waiting{For: "instances", Because: text + " and can never launch one: " + failed.Message, Hopeless: true},
				failure.Cause{Rule: failure.LaunchImpossible, Subject: group.Name, Detail: strings.TrimSpace(firstSentence)})
		}
		if failed.Message != "" {
			text += " and cannot launch more: " + failed.Message
		}
		if failed.Quota {
			overQuota = text
		}
		problems = append(problems, shortage(group.Name, group.Worker, group.Desired-len(group.Instances), text)...)
	}
	c.mu.Lock()
	c.machines = machines
	c.mu.Unlock()
	problems = slices.CompactFunc(sorted(c.unreadyBudget.apply(Instances, problems)), sameText)
	if overQuota == "" || len(problems) == 0 {
		c.quotaSince = time.Time{}
	} else if c.quotaSince.IsZero() {
		c.quotaSince = time.Now()
	} else if time.Since(c.quotaSince) >= quotaWait {
		return &Waiting{For: "instances", Because: overQuota, Hopeless: true}
	}
	return waitingOn("instances", problems)
}

// quotaWait lets the machines of a cluster that was just deleted free their quota.
const quotaWait = 20 * time.Second
