package aws

import (
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kubetest2kops/kubetest2-kops/internal/parallel"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// readsAtOnce bounds one kind's calls for the details of single resources. IAM allows an account few calls a second.
const readsAtOnce = 4

// A scope is a sweep.Scope plus the state that its list functions share.
type scope struct {
	*sweep.Scope
	cfg aws.Config
	// tagIndex says which EC2 resources carry which of the cluster's tags. It is read once a pass, and
	// indexPass is that pass.
	tagIndex  func() (tagIndex, error)
	indexPass int
	// notOwned holds the IDs whose tags were read and are not the cluster's.
	notOwned sync.Map
}

// withTags reads each candidate's tags, and returns those that the cluster owns. A resource's own policy can
// deny that call. Such a resource is a gap if kops would give its name to one of this cluster's. Otherwise it
// is returned as unrelated, and is not deleted. read is called concurrently.
func (s *scope) withTags(candidates []sweep.Resource, hasKopsName func(id string) bool, read func(id string) (map[string]string, error)) ([]sweep.Resource, error) {
	var found []sweep.Resource
	var gaps sweep.Gaps
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(r sweep.Resource) bool { return s.isNotOwned(r.ID) })
	tags, errs := parallel.Map(readsAtOnce, candidates, func(r sweep.Resource) (map[string]string, error) { return read(r.ID) })
	for i, r := range candidates {
		switch err := errs[i]; {
		case IsNotFound(err):
		case IsDenied(err) && hasKopsName(r.ID):
			gaps = append(gaps, newGap("", "", r.ID, err))
		case IsDenied(err):
			found = append(found, unrelated(r, "its tags may not be read ("+ErrorCode(err)+")"))
		case err != nil:
			return nil, err
		default:
			r.Tags = tags[i]
			if s.owns(r) {
				found = append(found, r)
			}
		}
	}
	return found, gaps.Err()
}

func (s *scope) isNotOwned(id string) bool {
	_, known := s.notOwned.Load(id)
	return known
}

// owns reports whether r's tags are the cluster's, and remembers if they are not.
func (s *scope) owns(r sweep.Resource) bool {
	owned, _ := ownership(r.Tags, s.Cluster)
	if !owned {
		s.notOwned.Store(r.ID, true)
	}
	return owned
}
