package aws

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// kops truncates an IAM name that is longer than maxIAMName, and ends it with a dash and a hash of the full name.
const maxIAMName, hashLength = 64, kops.NameHashLength

// couldBeNamedFor reports whether kops could have given name to a resource of cluster. IAM's listings have no
// tags, so this selects the resources whose tags are read.
func couldBeNamedFor(name, cluster string) bool {
	if len(name) != maxIAMName || strings.Contains(name, cluster) {
		return strings.Contains(name, cluster)
	}
	kept, hash := name[:maxIAMName-hashLength-1], name[maxIAMName-hashLength:]
	// A service account's role is NAME.NAMESPACE.sa.CLUSTER, and may be cut anywhere.
	for i, c := range kept {
		if c == '.' && (kops.NameHash(kept[:i+1]+cluster) == hash || kops.NameHash(kept[:i+1]+"sa."+cluster) == hash) {
			return true
		}
	}
	return name[len(kept)] == '-' && strings.Count(kept, ".") <= 1 && !isMachineRole(name)
}

// hasIAMName reports whether kops gives exactly this name to a role or profile of the cluster. It returns true
// for a truncated name, which cannot be ruled out.
func (s *scope) hasIAMName(name string) bool {
	return name == machineRole(name)+"."+s.Cluster && isMachineRole(name) || strings.HasSuffix(name, ".sa."+s.Cluster) || !strings.Contains(name, s.Cluster)
}

func machineRole(name string) string {
	role, _, _ := strings.Cut(name, ".")
	return role
}

func isMachineRole(name string) bool {
	return slices.Contains([]string{"masters", "nodes", "apiservers", "bastions"}, machineRole(name))
}

// iamTags needs no paging: a resource has at most 50 tags, and a page holds 100.
func iamTags(tags []types.Tag) map[string]string {
	return TagMap(tags, func(t types.Tag) (*string, *string) { return t.Key, t.Value })
}

var iamPageSize = aws.Int32(1000)

func allProfiles(ctx context.Context, client *iam.Client) ([]types.InstanceProfile, error) {
	return allPages(ctx, iam.NewListInstanceProfilesPaginator(client, &iam.ListInstanceProfilesInput{MaxItems: iamPageSize}),
		func(p *iam.ListInstanceProfilesOutput) []types.InstanceProfile { return p.InstanceProfiles })
}

// holdsIdentity reports whether a profile's role is one that a search has found by its tags.
func (s *scope) holdsIdentity(profile types.InstanceProfile) bool {
	return slices.ContainsFunc(profile.Roles, func(role types.Role) bool { return slices.Contains(s.Identities, aws.ToString(role.RoleName)) })
}

func listProfiles(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	client := iam.NewFromConfig(s.cfg)
	profiles, err := allProfiles(ctx, client)
	if err != nil {
		return nil, err
	}
	var candidates []sweep.Resource
	var incomplete sync.Map
	for _, p := range profiles {
		if couldBeNamedFor(aws.ToString(p.InstanceProfileName), s.Cluster) || s.holdsIdentity(p) {
			candidates = append(candidates, sweep.Resource{ID: *p.InstanceProfileName, Delete: func(ctx context.Context) error { return deleteProfile(ctx, client, p) }})
		}
	}
	found, err := s.withTags(candidates, s.hasIAMName, func(name string) (map[string]string, error) {
		out, err := client.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
		if err != nil {
			return nil, err
		}
		// kops tags a profile in a second call, and may have been killed before that. Such a profile has the
		// exact name that kops gives it, no tags and no role, so deleting it loses nothing.
		if p := out.InstanceProfile; len(p.Tags)+len(p.Roles) == 0 && isMachineRole(name) && name == kops.FitName(machineRole(name)+"."+s.Cluster, maxIAMName) {
			incomplete.Store(name, true)
		}
		return iamTags(out.InstanceProfile.Tags), nil
	})
	for _, r := range candidates {
		if _, ok := incomplete.Load(r.ID); ok {
			s.notOwned.Delete(r.ID)
			found = append(found, r)
		}
	}
	return found, err
}

func deleteProfile(ctx context.Context, client *iam.Client, profile types.InstanceProfile) error {
	name := profile.InstanceProfileName
	for _, role := range profile.Roles {
		_, err := client.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: role.RoleName})
		if err != nil && !IsNotFound(err) {
			return err
		}
	}
	return ErrorOf(client.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: name}))
}

func allRoles(ctx context.Context, client *iam.Client) ([]types.Role, error) {
	return allPages(ctx, iam.NewListRolesPaginator(client, &iam.ListRolesInput{MaxItems: iamPageSize}),
		func(p *iam.ListRolesOutput) []types.Role { return p.Roles })
}

func roleTags(ctx context.Context, client *iam.Client, name string) (map[string]string, error) {
	out, err := client.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	if err != nil {
		return nil, err
	}
	return iamTags(out.Role.Tags), nil
}

func listRoles(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	client := iam.NewFromConfig(s.cfg)
	roles, err := allRoles(ctx, client)
	if err != nil {
		return nil, err
	}
	var candidates []sweep.Resource
	for _, role := range roles {
		if couldBeNamedFor(aws.ToString(role.RoleName), s.Cluster) || slices.Contains(s.Identities, aws.ToString(role.RoleName)) {
			candidates = append(candidates, sweep.Resource{ID: *role.RoleName, Created: aws.ToTime(role.CreateDate), Labelled: isMachineRole(*role.RoleName), Delete: func(ctx context.Context) error {
				return deleteRole(ctx, client, role.RoleName)
			}})
		}
	}
	borrowers, err := s.borrowers(ctx, client)
	if err != nil {
		return nil, err
	}
	found, err := s.withTags(candidates, s.hasIAMName, func(name string) (map[string]string, error) { return roleTags(ctx, client, name) })
	for i, r := range found {
		if borrowers[r.ID] != "" {
			found[i] = unrelated(r, "the instance profile "+borrowers[r.ID]+" holds it, and is not the cluster's alone")
		}
	}
	return found, err
}

// borrowers maps each of the target's Identities that is in someone else's instance profile to that profile. IAM
// refuses to delete such a role.
func (s *scope) borrowers(ctx context.Context, client *iam.Client) (map[string]string, error) {
	borrowers := map[string]string{}
	if len(s.Identities) == 0 {
		return borrowers, nil
	}
	profiles, err := allProfiles(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, profile := range profiles {
		if !s.holdsIdentity(profile) {
			continue
		}
		out, err := client.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName})
		if IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		owned, keepReason := ownership(iamTags(out.InstanceProfile.Tags), s.Cluster)
		if !owned || keepReason != "" {
			// A profile holds at most one role.
			borrowers[aws.ToString(profile.Roles[0].RoleName)] = aws.ToString(profile.InstanceProfileName)
		}
	}
	return borrowers, nil
}

func deleteRole(ctx context.Context, client *iam.Client, role *string) error {
	inline, err := allPages(ctx, iam.NewListRolePoliciesPaginator(client, &iam.ListRolePoliciesInput{RoleName: role}),
		func(p *iam.ListRolePoliciesOutput) []string { return p.PolicyNames })
	if err != nil {
		return err
	}
	for _, policy := range inline {
		if _, err := client.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: role, PolicyName: &policy}); err != nil && !IsNotFound(err) {
			return err
		}
	}
	attached, err := allPages(ctx, iam.NewListAttachedRolePoliciesPaginator(client, &iam.ListAttachedRolePoliciesInput{RoleName: role}),
		func(p *iam.ListAttachedRolePoliciesOutput) []types.AttachedPolicy { return p.AttachedPolicies })
	if err != nil {
		return err
	}
	for _, policy := range attached {
		if _, err := client.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: role, PolicyArn: policy.PolicyArn}); err != nil {
			return err
		}
	}
	return ErrorOf(client.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: role}))
}

// listOIDCProviders filters by the issuer's URL, in which kops puts the cluster's name.
func listOIDCProviders(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	client := iam.NewFromConfig(s.cfg)
	out, err := client.ListOpenIDConnectProviders(ctx, &iam.ListOpenIDConnectProvidersInput{})
	if err != nil {
		return nil, err
	}
	var candidates []sweep.Resource
	for _, p := range out.OpenIDConnectProviderList {
		if strings.Contains(aws.ToString(p.Arn), s.Cluster) {
			candidates = append(candidates, sweep.Resource{ID: *p.Arn, Delete: func(ctx context.Context) error {
				return ErrorOf(client.DeleteOpenIDConnectProvider(ctx, &iam.DeleteOpenIDConnectProviderInput{OpenIDConnectProviderArn: p.Arn}))
			}})
		}
	}
	hasKopsName := func(arn string) bool {
		return strings.HasSuffix(arn, "/"+s.Cluster) || strings.HasSuffix(arn, "/api.internal."+s.Cluster)
	}
	// kops makes this call too, so the credentials can be expected to allow it.
	return s.withTags(candidates, hasKopsName, func(arn string) (map[string]string, error) {
		out, err := client.GetOpenIDConnectProvider(ctx, &iam.GetOpenIDConnectProviderInput{OpenIDConnectProviderArn: &arn})
		if err != nil {
			return nil, err
		}
		return iamTags(out.Tags), nil
	})
}
