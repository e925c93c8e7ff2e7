package gce

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// A Sweeper is one project. It implements sweep.Provider.
type Sweeper struct {
	sweep.AllRegionsAtOnce

	Connection *connection
	Project    string
	// Region is the one that the run has picked or recorded, or "". It must answer, like those of a target.
	Region string
	Given  Given
	// Proved must be the same for all of a process's calls.
	Proved *Proved
	// Stored is what Proved.Of returned in an earlier process. Each listing adds it to Proved.
	Stored []string
}

// Given has the names of what the user supplied for the cluster. The sweeper never deletes those.
type Given struct {
	Network string
	Subnets []string
}

// The kinds that are not Compute's.
const (
	kindAccount = "service-account"
	kindBinding = "iam-binding"
	kindRecord  = "dns-record"
	kindState   = sweep.KindState
	kindBucket  = "bucket"
)

func (p Sweeper) newSession(ctx context.Context) (*session, error) {
	s := &session{Sweeper: p, machines: map[int]func() snapshot{}, everything: map[int]func() snapshot{}}
	var err error
	s.api, err = p.Connection.Services(ctx)
	if err == nil {
		s.storage, err = NewStorage(ctx)
	}
	return s, err
}

// Kinds implements sweep.Lister. Every kind is global, because Compute lists all regions in one call.
func (p Sweeper) Kinds(ctx context.Context) ([]sweep.Kind, error) {
	s, err := p.newSession(ctx)
	if err != nil {
		return nil, err
	}
	return s.kinds(), nil
}

func (s *session) kinds() (kinds []sweep.Kind) {
	for _, c := range collections {
		kinds = append(kinds, s.computeKind(c))
	}
	afterMachines := []string{"instance"}
	return append(kinds,
		sweep.Kind{Name: kindBinding, Global: true, List: s.listBindings, After: afterMachines},
		sweep.Kind{Name: kindAccount, Global: true, List: s.listAccounts, After: []string{kindBinding}},
		sweep.Kind{Name: kindRecord, Global: true, List: s.listRecords, After: afterMachines, Role: sweep.RoleRecord},
		sweep.Kind{Name: kindState, Global: true, List: s.listStoreEntries, Role: sweep.RoleState},
		sweep.Kind{Name: kindBucket, Global: true, List: s.listBuckets, After: []string{kindState}, Role: sweep.RoleBucket})
}

// KindNames returns the names of the kinds, in the order of deletion.
func KindNames() (names []string) {
	for _, kind := range new(session).kinds() {
		names = append(names, kind.Name)
	}
	return names
}

// requiredPermission says more than the reason of a denial, which is "forbidden".
var requiredPermission = regexp.MustCompile(`Required '([\w.]+)' permission`)

// Classify implements sweep.Lister.
func (Sweeper) Classify(_ string, err error) (sweep.ErrorClass, string) {
	code := cmp.Or(reasonOf(err), strconv.Itoa(statusOf(err)))
	switch {
	case isNotFound(err):
		return sweep.NotFound, code
	case isExpired(err):
		return sweep.Expired, code
	case isDenied(err):
		if m := requiredPermission.FindStringSubmatch(err.Error()); m != nil {
			code = m[1]
		}
		return sweep.Denied, code
	case statusOf(err) != 0 && strings.Contains(err.Error(), "protected against deletion"):
		return sweep.Protected, code
	case code == "resourceInUseByAnotherResource", code == "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", errors.Is(err, errIsProof):
		return sweep.InUse, code
	}
	return sweep.Transient, code
}
