package digitalocean

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const (
	kindBalancer = "load-balancer"
	kindDroplet  = "instance"
	kindVolume   = "volume"
	kindVPC      = "vpc"
	kindKey      = "ssh-key"
	kindRecord   = "dns-record"
)

// A sweeper is the team of the token. It implements sweep.Provider.
type sweeper struct {
	sweep.AllRegionsAtOnce
	sweep.SharedStores

	api    func() (*godo.Client, error)
	spaces func() (*s3.Client, error)
	clock  cloud.Clock
	// suspects are the volumes and load balancers that may be a cluster's.
	proofs, suspects sweep.Proofs
	// standIns has a kops.Cluster for each cluster whose spec only kops can read.
	standIns sync.Map
	// deleted has the IDs of the droplets whose deletion has begun, which no status shows.
	deleted sync.Map
}

func newSweeper() *sweeper {
	s := &sweeper{api: sync.OnceValues(connect), spaces: sync.OnceValues(connectSpaces)}
	s.SharedStores = sweep.SharedStores{Scheme: scheme, Open: s.openStore, Check: func(spec kops.Cluster) string {
		if spec.Spec.CloudProvider != "digitalocean" {
			return "its spec is not that of a DigitalOcean cluster"
		}
		return ""
	}}
	return s
}

func (s *sweeper) Kinds(context.Context) ([]sweep.Kind, error) {
	var keys keyList
	list := func(ctx context.Context, target sweep.Target) ([]sweep.Resource, error) {
		found, err := s.survey(ctx, target, &keys)
		return found.resources, err
	}
	afterDroplets := []string{kindDroplet}
	kinds := sweep.ListedTogether(list,
		sweep.Kind{Name: kindBalancer},
		sweep.Kind{Name: kindDroplet, Role: sweep.RoleInstance, Slow: true},
		sweep.Kind{Name: kindVolume, After: afterDroplets},
		sweep.Kind{Name: kindVPC, Role: sweep.RoleNetwork, After: []string{kindBalancer, kindDroplet}},
		sweep.Kind{Name: kindKey, After: afterDroplets})
	return append(kinds,
		sweep.Kind{Name: kindRecord, Role: sweep.RoleRecord, Global: true, List: s.listRecords, After: afterDroplets},
		sweep.Kind{Name: sweep.KindState, Role: sweep.RoleState, Global: true, List: s.Entries}), nil
}

func (*sweeper) Classify(kind string, err error) (sweep.ErrorClass, string) {
	failed, isOfAPI := errors.AsType[*godo.ErrorResponse](err)
	if !isOfAPI {
		return awscloud.Sweeper{}.Classify(kind, err)
	}
	status := failed.Response.StatusCode
	code := strconv.Itoa(status)
	switch {
	case status == http.StatusNotFound:
		return sweep.NotFound, code
	case status == http.StatusUnauthorized:
		return sweep.Expired, code
	// A VPC that still has members gets the same status as a token that lacks a scope.
	case status == http.StatusForbidden && strings.Contains(failed.Message, "members"), status == http.StatusConflict:
		return sweep.InUse, code
	case status == http.StatusForbidden:
		return sweep.Denied, code
	}
	return sweep.Transient, code
}

// probe makes a call that kops needs too, and returns the header of the answer.
func (s *sweeper) probe(ctx context.Context) (http.Header, error) {
	api, err := s.api()
	if err != nil {
		return nil, err
	}
	_, response, err := api.Droplets.List(ctx, &godo.ListOptions{PerPage: 1})
	if response == nil {
		return nil, err
	}
	return response.Header, err
}

func (s *sweeper) Now(ctx context.Context) (time.Time, error) { return s.clock.Now(ctx, s.probe) }

func (s *sweeper) Account(ctx context.Context) (string, error) {
	api, err := s.api()
	if err != nil {
		return "", err
	}
	account, _, err := api.Account.Get(ctx)
	if err != nil {
		return "", fmt.Errorf("reading the account: %w", err)
	}
	if account.Team != nil {
		return account.Team.UUID, nil
	}
	return account.UUID, nil
}

// Discover reads only the stores, since nothing else shows that an e2e run made a cluster.
func (s *sweeper) Discover(ctx context.Context, _, stores []string) ([]sweep.Target, error) {
	if !slices.ContainsFunc(stores, func(store string) bool { return strings.HasPrefix(store, scheme) }) {
		return nil, sweep.Gaps{{Kind: sweep.KindState, Problem: "only a spec shows whose a cluster is, so give its " + scheme + " store in KOPS_STATE_STORE"}}
	}
	clusters, gaps := s.Clusters(ctx, stores)
	return sweep.TargetsOf(clusters, stores), gaps.Classified(s).Err()
}

func (s *sweeper) Names(ctx context.Context, prefix string, stores []string) (map[string]owner.RunInfo, error) {
	clusters, gaps := s.Clusters(ctx, stores)
	if prefix == "" {
		return clusters, nil
	}
	return clusters, gaps.Classified(s).Err()
}

func (s *sweeper) instances(ctx context.Context, cluster string) (instances []cloud.Instance, err error) {
	droplets, err := s.listDroplets(ctx, cluster)
	for _, d := range droplets {
		instances = append(instances, cloud.Instance{ID: strconv.Itoa(d.ID), Type: d.SizeSlug, Zone: d.Region.Slug, Started: timeOf(d.Created)})
	}
	return instances, err
}

func (s *sweeper) NameCollisions(ctx context.Context, target sweep.Target) ([]string, error) {
	found, err := s.survey(ctx, target, &keyList{})
	records, recordsErr := s.othersRecords(ctx, target.Cluster)
	return append(found.collisions, records...), cmp.Or(err, recordsErr)
}

// FindBlockers finds none. kops waits for no deletion here, and controllers put nothing in its VPC.
func (*sweeper) FindBlockers(context.Context, sweep.Target) (sweep.Blockers, error) {
	return sweep.Blockers{}, nil
}

func (*sweeper) DeletedByKops(string, sweep.Gap) bool { return false }

func (s *sweeper) ProofsOf(cluster, run string) []string { return s.proofs.OfRun(cluster, run) }
