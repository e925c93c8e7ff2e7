package gce

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/iam/v1"
	"google.golang.org/api/storage/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// maxAccountsInPage is the most that IAM returns. Its default is 20.
const maxAccountsInPage = 100

// byName describes a resource that only its name ties to the cluster.
func (s *session) byName(ctx context.Context, scope *sweep.Scope, r sweep.Resource) sweep.Resource {
	if other := s.snapshot(ctx, scope, true).similarCluster(); other != "" {
		r.Problem, r.Unrelated = sameNames(other), true
	}
	return r
}

func (s *session) ownAccounts(ctx context.Context, cluster string) ([]*iam.ServiceAccount, error) {
	emails := namesOf(cluster).serviceAccounts(s.Project)
	return allPages(ctx, s.api.IAM.Projects.ServiceAccounts.List("projects/"+s.Project).PageSize(maxAccountsInPage).Pages,
		func(page *iam.ListServiceAccountsResponse) []*iam.ServiceAccount {
			return slices.DeleteFunc(page.Accounts, func(account *iam.ServiceAccount) bool { return !slices.Contains(emails, account.Email) })
		})
}

func (s *session) listAccounts(ctx context.Context, scope *sweep.Scope) (found []sweep.Resource, err error) {
	accounts, err := s.ownAccounts(ctx, scope.Cluster)
	for _, account := range accounts {
		found = append(found, s.byName(ctx, scope, sweep.Resource{ID: account.Email, Delete: func(ctx context.Context) error {
			_, err := withRetries(ctx, s.api.IAM.Projects.ServiceAccounts.Delete(account.Name).Context(ctx).Do)
			return err
		}}))
	}
	return found, err
}

// An editPolicy reads an IAM policy, passes each binding's members through edit, and if save is set writes the
// result. Google refuses that write if the policy has changed meanwhile.
type editPolicy func(ctx context.Context, edit func(members []string) []string, save bool) error

func (s *session) editProject(ctx context.Context, edit func([]string) []string, save bool) error {
	// Only version 3 has the conditional bindings, which a write would otherwise drop.
	request := &cloudresourcemanager.GetIamPolicyRequest{Options: &cloudresourcemanager.GetPolicyOptions{RequestedPolicyVersion: 3}}
	policy, err := withRetries(ctx, s.api.Projects.Projects.GetIamPolicy(s.Project, request).Context(ctx).Do)
	if err != nil {
		return err
	}
	policy.Bindings = slices.DeleteFunc(policy.Bindings, func(b *cloudresourcemanager.Binding) bool {
		b.Members = edit(b.Members)
		return len(b.Members) == 0
	})
	if save {
		_, err = withRetries(ctx, s.api.Projects.Projects.SetIamPolicy(s.Project, &cloudresourcemanager.SetIamPolicyRequest{Policy: policy}).Context(ctx).Do)
	}
	return err
}

func (s *session) editBucket(bucket string) editPolicy {
	return func(ctx context.Context, edit func([]string) []string, save bool) error {
		policy, err := s.storage.Policy(ctx, bucket)
		if err != nil {
			return err
		}
		policy.Bindings = slices.DeleteFunc(policy.Bindings, func(b *storage.PolicyBindings) bool {
			b.Members = edit(b.Members)
			return len(b.Members) == 0
		})
		if save {
			return s.storage.SetPolicy(ctx, bucket, policy)
		}
		return nil
	}
}

// listBindings returns one resource for each policy that names the cluster's service accounts. kops never removes those bindings.
func (s *session) listBindings(ctx context.Context, scope *sweep.Scope) (found []sweep.Resource, err error) {
	emails := namesOf(scope.Cluster).serviceAccounts(s.Project)
	isOwn := func(member string) bool {
		email, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(member, "deleted:"), "serviceAccount:"), "?uid=")
		return strings.Contains(member, "serviceAccount:") && slices.Contains(emails, email)
	}
	policies := map[string]editPolicy{"projects/" + s.Project: s.editProject}
	for _, store := range scope.Stores {
		if bucket, _, ok := SplitURL(store); ok && !slices.Contains(scope.Buckets, bucket) {
			policies["gs://"+bucket] = s.editBucket(bucket)
		}
	}
	var gaps sweep.Gaps
	for _, id := range slices.Sorted(maps.Keys(policies)) {
		bound := false
		err := policies[id](ctx, func(members []string) []string {
			bound = bound || slices.ContainsFunc(members, isOwn)
			return members
		}, false)
		switch {
		case bound:
			found = append(found, s.byName(ctx, scope, sweep.Resource{ID: id, Delete: func(ctx context.Context) error {
				return policies[id](ctx, func(members []string) []string { return slices.DeleteFunc(members, isOwn) }, true)
			}}))
		case err == nil, isNotFound(err), isDenied(err) && !s.mayHaveAccounts(ctx, scope.Cluster):
		default:
			gaps = append(gaps, sweep.Gap{ID: id, Err: err})
		}
	}
	return found, gaps.Err()
}

// mayHaveAccounts decides whether a denied policy matters. With --gce-service-account, kops creates no account, and
// needs no access to any policy.
func (s *session) mayHaveAccounts(ctx context.Context, cluster string) bool {
	accounts, err := s.ownAccounts(ctx, cluster)
	s.hasAccounts = s.hasAccounts || len(accounts) > 0
	return s.hasAccounts || err != nil
}
