package aws

import (
	"context"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// A Sweeper is one AWS account.
type Sweeper struct {
	// Config returns the SDK's configuration for the default region.
	Config func(context.Context) (aws.Config, error)
	Clock  *cloud.Clock
}

var _ sweep.Provider = Sweeper{}

// Kinds implements sweep.Lister.
func (p Sweeper) Kinds(ctx context.Context) ([]sweep.Kind, error) {
	return (&session{Sweeper: p}).Kinds(ctx)
}

// protectedCodes are the deletion errors that a retry cannot fix.
var protectedCodes = []string{
	"OperationNotPermitted", // Termination or deletion protection.
	"InvalidSnapshot.InUse", // An image is made from it.
	"UnmodifiableEntity",    // Only the service that made the role may change it.
	"ManagedRuleException",  // The same, for a rule.
}

// Classify implements sweep.Lister.
func (Sweeper) Classify(kind string, err error) (sweep.ErrorClass, string) {
	code := ErrorCode(err)
	switch {
	// A region that the account has not enabled, or one of another partition, does not know the credentials.
	case IsDenied(err), kind == "" && slices.Contains([]string{"AuthFailure", "InvalidClientTokenId", "OptInRequired"}, code):
		return sweep.Denied, code
	case IsNotFound(err):
		return sweep.NotFound, code
	case isExpired(err):
		return sweep.Expired, code
	// EC2 has this general code both for a snapshot of AWS Backup and for an interface that is still attached.
	case slices.Contains(protectedCodes, code), kind == kindSnapshot && code == "InvalidParameterValue":
		return sweep.Protected, code
	case code == "DependencyViolation":
		return sweep.InUse, code
	}
	return sweep.Transient, code
}

func newGap(kind, region, id string, err error) sweep.Gap {
	return sweep.NewGap(Sweeper{}, kind, region, id, err)
}

// A session is a sweep.Lister for one listing or sweep. It caches what has been read in each region.
type session struct {
	Sweeper
	mu     sync.Mutex
	scopes map[string]*scope
}

func (a *session) Kinds(ctx context.Context) ([]sweep.Kind, error) {
	cfg, err := a.Config(ctx)
	if err != nil {
		return nil, err
	}
	a.scopes = map[string]*scope{}
	var all []sweep.Kind
	for _, k := range kinds {
		list := func(ctx context.Context, in *sweep.Scope) ([]sweep.Resource, error) {
			candidates, err := k.list(ctx, a.scope(ctx, cfg, in))
			return keepOwned(candidates, in.Cluster), err
		}
		all = append(all, sweep.Kind{Name: k.name, List: list, After: k.after, Slow: k.slow, Global: k.global, Role: k.role})
	}
	return all, nil
}

func (a *session) scope(ctx context.Context, cfg aws.Config, in *sweep.Scope) *scope {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.scopes[in.Region]
	if s == nil {
		s = &scope{Scope: in, cfg: inRegion(cfg, in.Region)}
		a.scopes[in.Region] = s
	}
	if s.indexPass != in.Pass {
		s.indexPass = in.Pass
		s.tagIndex = sync.OnceValues(func() (tagIndex, error) { return readTagIndex(ctx, s.cfg, s.Cluster) })
	}
	return s
}
