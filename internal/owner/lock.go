package owner

import "time"

// LockSuffix follows the cluster's name in the key of its lock in the state store. The lock lies outside the
// cluster's folder, where kops accepts no file but its own, and no command of kops changes it.
const LockSuffix = ".kubetest2-kops-lock"

// A Lock says which run has a cluster's name. It lasts as long as the cluster, and holds what can change meanwhile.
type Lock struct {
	// RunInfo has the expiry with all extensions.
	RunInfo
	// User is the login of a person who made the cluster outside any job, or "".
	User string `json:"user,omitempty"`
	// Renewals counts the writes, so that each one changes the object.
	Renewals int `json:"renewals"`
	// Writes are the random IDs of the latest writes.
	Writes []string `json:"writes,omitempty"`
	// Keep is set if the cluster is kept until Down.
	Keep bool `json:"keep,omitempty"`
	// Calls gives for each running call the cloud's time at which it counts as dead, unless it renews its entry.
	Calls map[string]time.Time `json:"calls"`
	// DeletedBy describes the call that has begun to delete the cluster, or is "".
	DeletedBy string `json:"deletedBy,omitempty"`
	// Proofs are the resources without tags that that call has shown to be the run's, for a call that has to finish its work.
	Proofs []string `json:"proofs,omitempty"`
}

// InUse reports whether a call is using the cluster. If now is zero, every entry counts.
func (l Lock) InUse(now time.Time) bool {
	for _, until := range l.Calls {
		if until.After(now) {
			return true
		}
	}
	return false
}

// Evidence returns the lock as evidence. One that names no run has no tags.
func (l Lock) Evidence() Evidence {
	e := Evidence{Resource: "the lock in the state store", Tentative: true, Lock: &l}
	if l.Run != "" {
		e.Tags = l.Tags()
	}
	if l.Run != "" && l.Keep {
		e.Tags[KeepTag] = "true"
	}
	return e
}
