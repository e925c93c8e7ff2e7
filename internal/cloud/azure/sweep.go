package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources"
	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// The last two kinds are listed only in a resource group that is not the cluster's own.
const (
	kindAssignment = "role-assignment"
	kindGroup      = "resource-group"
	kindScaleSet   = "scale-set"
	kindResource   = "resource"
)

// A sweeper is one subscription. It implements sweep.Provider.
type sweeper struct {
	sweep.AllRegionsAtOnce
	sweep.SharedStores
	*memory

	subscription string
	api          func() (clients, error)
}

func newSweeper(m *memory, subscription string) sweeper {
	s := sweeper{memory: m, subscription: subscription}
	s.api = sync.OnceValues(func() (clients, error) { return m.connect(subscription) })
	s.SharedStores = sweep.SharedStores{Scheme: scheme, Open: m.openStore, LockPrefix: lockPrefix, Check: func(spec kops.Cluster) string {
		named := spec.Spec.CloudConfig.Azure.SubscriptionID
		switch {
		case spec.Spec.CloudProvider != "azure":
			return "its spec is not that of an Azure cluster"
		case !strings.EqualFold(named, subscription):
			return "its cluster is in the subscription " + named + ", which is not that of AZURE_SUBSCRIPTION_ID"
		}
		return ""
	}}
	return s
}

// Kinds deletes the role assignments first, since only a scale set shows whose they are.
func (s sweeper) Kinds(context.Context) ([]sweep.Kind, error) {
	list := func(ctx context.Context, target sweep.Target) ([]sweep.Resource, error) {
		found, err := s.survey(ctx, target)
		return found.resources, err
	}
	kinds := sweep.ListedTogether(list,
		sweep.Kind{Name: kindAssignment},
		sweep.Kind{Name: kindGroup, Role: sweep.RoleGroup, After: []string{kindAssignment}},
		sweep.Kind{Name: kindScaleSet, Role: sweep.RoleGroup, After: []string{kindAssignment}},
		sweep.Kind{Name: kindResource, After: []string{kindScaleSet}})
	return append(kinds, sweep.Kind{Name: sweep.KindState, Role: sweep.RoleState, Global: true, List: s.listState}), nil
}

func (s sweeper) listState(ctx context.Context, scope *sweep.Scope) ([]sweep.Resource, error) {
	entries, err := s.Entries(ctx, scope)
	for _, entry := range entries {
		withUpstreamJob(entry.Tags)
	}
	return entries, err
}

// withUpstreamJob adds upstream's tag for the job under the key that the rule of ownership reads. tags may be nil.
func withUpstreamJob(tags map[string]string) map[string]string {
	if job := tags[jobTag]; job != "" {
		tags[owner.UpstreamJobTag] = job
	}
	return tags
}

func (sweeper) Classify(_ string, err error) (sweep.ErrorClass, string) {
	failed, _ := errors.AsType[apiError](err)
	switch code := failed.code; {
	case isNotFound(err):
		return sweep.NotFound, code
	case failed.status == http.StatusUnauthorized:
		return sweep.Expired, code
	case failed.status == http.StatusForbidden:
		return sweep.Denied, code
	case code == "ScopeLocked", errors.Is(err, errUnknownType):
		return sweep.Protected, code
	case strings.Contains(code, "InUse"), strings.HasSuffix(code, "CannotBeDeleted"), code == "ResourceGroupDeletionBlocked":
		return sweep.InUse, code
	}
	return sweep.Transient, failed.code
}

// Account checks that the credentials can read the subscription.
func (s sweeper) Account(ctx context.Context) (string, error) {
	api, err := s.api()
	if err != nil {
		return "", err
	}
	_, err = api.groups.NewListPager(&armresources.ResourceGroupsClientListOptions{Top: new(int32(1))}).NextPage(ctx)
	failed, _ := errors.AsType[apiError](brief(err))
	if strings.Contains(failed.code, "Subscription") && failed.status != http.StatusTooManyRequests {
		return "", cloud.SettingError("AZURE_SUBSCRIPTION_ID or --azure-subscription-id is %s, which these credentials cannot use (%s)", s.subscription, failed.code)
	}
	if err != nil {
		return "", fmt.Errorf("reading the subscription %s: %w", s.subscription, brief(err))
	}
	return s.subscription, nil
}

func (s sweeper) Now(ctx context.Context) (time.Time, error) {
	return s.clock.Now(ctx, func(ctx context.Context) (http.Header, error) {
		var response *http.Response
		_, err := s.Account(policy.WithCaptureResponse(ctx, &response))
		if response == nil {
			return nil, err
		}
		return response.Header, err
	})
}

func (s sweeper) Discover(ctx context.Context, _, stores []string) ([]sweep.Target, error) {
	clusters, gaps := s.clusters(ctx, stores)
	return sweep.TargetsOf(clusters, stores), gaps.Err()
}

func (s sweeper) Names(ctx context.Context, prefix string, stores []string) (map[string]owner.RunInfo, error) {
	clusters, gaps := s.clusters(ctx, stores)
	return clusters, gaps.Without(func(gap sweep.Gap) bool { return prefix == "" || gap.Kind == sweep.KindState }).Err()
}

// clusters also reads the scale sets' tags, since a group that clusters share has only those of the last one.
func (s sweeper) clusters(ctx context.Context, stores []string) (map[string]owner.RunInfo, sweep.Gaps) {
	found, gaps := s.Clusters(ctx, stores)
	gaps = gaps.Without(func(gap sweep.Gap) bool { return errors.Is(gap, sweep.ErrNoStore) }) // kops creates the container.
	add := func(pointers map[string]*string) {
		tags := tagsOf(pointers)
		if name := tags[clusterTag]; name != "" && found[name].Run == "" {
			found[name], _ = owner.Read(tags)
		}
	}
	groups, err := s.listGroups(ctx)
	gaps.Note(kindGroup, err)
	for _, group := range groups {
		add(group.Tags)
	}
	scaleSets, err := s.listScaleSets(ctx, "")
	gaps.Note(kindScaleSet, err)
	for _, scaleSet := range scaleSets {
		add(scaleSet.Tags)
	}
	return found, gaps.Classified(s)
}

func (s sweeper) instances(ctx context.Context, cluster string) (instances []cloud.Instance, err error) {
	scaleSets, err := s.listScaleSets(ctx, "")
	for _, scaleSet := range scaleSets {
		if tagsOf(scaleSet.Tags)[clusterTag] != cluster {
			continue
		}
		for range capacityOf(scaleSet) {
			instances = append(instances, cloud.Instance{Type: ptr.Deref(scaleSet.SKU.Name, "")})
		}
	}
	return instances, err
}

// NameCollisions also has the keys that keep kops from deleting the cluster's state: those that start with its name.
func (s sweeper) NameCollisions(ctx context.Context, target sweep.Target) ([]string, error) {
	found, err := s.survey(ctx, target)
	hasGroup := slices.ContainsFunc(found.resources, func(r sweep.Resource) bool { return r.Kind == kindGroup })
	if err == nil && !hasGroup {
		return nil, fmt.Errorf("%w, since the cluster has no resource group", sweep.ErrKopsWouldFail)
	}
	ids := found.collisions
	gaps := s.Each(ctx, target.Stores, func(bucket sweep.Bucket, prefix string) error {
		keys, err := bucket.List(ctx, prefix+target.Cluster)
		for _, key := range keys {
			if !strings.HasPrefix(key, prefix+target.Cluster+"/") {
				ids = append(ids, bucket.URL()+"/"+key)
			}
		}
		return err
	})
	return ids, errors.Join(err, gaps.Err())
}

// FindBlockers tells only whether Azure is deleting, for which kops waits in silence.
func (s sweeper) FindBlockers(ctx context.Context, target sweep.Target) (sweep.Blockers, error) {
	found, err := s.survey(ctx, target)
	return sweep.Blockers{Going: found.going}, err
}

func (sweeper) DeletedByKops(string, sweep.Gap) bool { return false }

func (s sweeper) ProofsOf(cluster, run string) []string { return s.principals.OfRun(cluster, run) }
