package sweep

import (
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// A scope is a region, or with an empty region the global services.
type scope struct {
	Target
	cfg    aws.Config
	region string
	// tagIndex tells which EC2 resources carry which of the cluster's tags.
	tagIndex func() (tagIndex, error)
	// stamps are those seen on the cluster's other resources. They name its buckets.
	stamps []owner.Stamp
	// strangers are IDs whose tags were read and are not the cluster's.
	strangers sync.Map
}

// withTags keeps the candidates whose tags, read one call each, are the cluster's.
func (s *scope) withTags(candidates []Resource, read func(id string) (map[string]string, error)) ([]Resource, error) {
	var found []Resource
	for _, r := range candidates {
		if s.isStranger(r.ID) {
			continue
		}
		tags, err := read(r.ID)
		if awsx.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if r.Tags = tags; s.claims(r) {
			found = append(found, r)
		}
	}
	return found, nil
}

func (s *scope) isStranger(id string) bool {
	_, known := s.strangers.Load(id)
	return known
}

// claims reports whether r's tags are the cluster's, and remembers if they are not.
func (s *scope) claims(r Resource) bool {
	owned, _ := ownership(r.Tags, s.Cluster)
	if !owned {
		s.strangers.Store(r.ID, true)
	}
	return owned
}
