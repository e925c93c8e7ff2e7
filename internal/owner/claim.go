package owner

import (
	"cmp"
	"fmt"
	"time"
)

// DefaultTTL is longer than the longest kops job, which takes ten and a half hours.
const DefaultTTL = 12 * time.Hour

// starting is how long a run may have made only buckets or a network, and still be at work.
const starting = 15 * time.Minute

// A Claimant is a run that wants a cluster's name.
type Claimant struct {
	Stamp
	// Recorded is the run in this machine's record of that name, if any.
	Recorded string
}

// Obstacle says why the claimant must leave alone a resource with these tags, or
// returns "". created may be zero. live is whether the resource shows a cluster
// to exist, and not just leftovers.
func (c Claimant) Obstacle(tags map[string]string, created time.Time, live bool) string {
	theirs, e2e := Read(tags)
	if theirs.Run == "" && !created.IsZero() {
		theirs.Created, theirs.Expires = created, created.Add(DefaultTTL)
	}
	// Upstream tags no pull request. Its default names hold the number, so the same name means the same one.
	sameJob := c.Job != "" && theirs.Job == c.Job && (theirs.Pull == c.Pull || theirs.Run == "")
	switch {
	case Kept(tags):
		return "it is tagged " + KeepTag
	case !e2e && live:
		return "no e2e run made it"
	case !e2e,
		theirs.Run != "" && theirs.Run == c.Recorded,
		!theirs.Expires.IsZero() && c.Created.After(theirs.Expires),
		sameJob && !theirs.Created.After(c.Created),
		!live && c.Created.Sub(theirs.Created) > starting:
		return ""
	case sameJob:
		return "a newer run of this job made it, " + theirs.Run
	}
	return fmt.Sprintf("it belongs to a run of %s that has not expired", cmp.Or(theirs.Job, "another machine"))
}

// Taken is the error for a name that a run may not have.
func Taken(cluster, reason, evidence string) error {
	return fmt.Errorf("the cluster name %s is in use, and %s (%s). Nothing was changed: "+
		"choose another --cluster-name, or delete that cluster with --down --cluster-name=%[1]s", cluster, reason, evidence)
}
