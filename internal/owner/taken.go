package owner

import (
	"errors"
	"fmt"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
)

// A TakenError says that Up cannot have the cluster's name.
type TakenError struct {
	Cluster, Reason, Evidence string
	// Advice says what was changed, and what to do.
	Advice string
}

func (e *TakenError) Error() string {
	return fmt.Sprintf("the cluster name %s is in use, and %s (%s). %s", e.Cluster, e.Reason, e.Evidence, e.Advice)
}

// Causes implements failure.Causer.
func (e *TakenError) Causes() []failure.Cause {
	return []failure.Cause{{Rule: failure.NameTaken, Key: e.Cluster, Detail: e.Reason}}
}

// IsTaken reports whether err holds a *TakenError.
func IsTaken(err error) bool {
	_, taken := errors.AsType[*TakenError](err)
	return taken
}
