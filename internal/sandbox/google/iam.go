package google

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/iam/v1"
)

// iamAPI holds the service accounts by email, and the policies by project.
type iamAPI struct {
	accounts map[string]*iam.ServiceAccount
	policies map[string]*policy
}

func newIAM() iamAPI {
	return iamAPI{accounts: map[string]*iam.ServiceAccount{}, policies: map[string]*policy{}}
}

// A policy is a project's or a bucket's. Both have the same JSON.
type policy cloudresourcemanager.Policy

func newPolicy() *policy { return &policy{Etag: "0", Version: 1} }

// replace refuses a policy that was read before the last change.
func (p *policy) replace(next policy, conflict *apiError) (any, error) {
	if next.Etag != "" && next.Etag != p.Etag {
		return nil, conflict
	}
	next.Etag = p.Etag + "1"
	*p = next
	return p, nil
}

func (a *iamAPI) policyOf(project string) *policy {
	if a.policies[project] == nil {
		a.policies[project] = newPolicy()
	}
	return a.policies[project]
}

var validAccountID = regexp.MustCompile(`^[a-z][-a-z0-9]{4,28}[a-z0-9]$`)

func (s *Server) routeIAM() {
	const accounts = "iam.googleapis.com/v1/projects/{project}/serviceAccounts"
	existing := func(do func(*iam.ServiceAccount) any) handler {
		return func(r request) (any, error) {
			if account := s.iam.accounts[r.PathValue("email")]; account != nil {
				return do(account), nil
			}
			return nil, notFound(r.PathValue("email"))
		}
	}
	s.handle("GET "+accounts, "iam", "serviceAccounts.list", s.listAccounts)
	s.handle("POST "+accounts, "iam", "serviceAccounts.create", s.createAccount)
	s.handle("GET "+accounts+"/{email}", "iam", "serviceAccounts.get", existing(func(account *iam.ServiceAccount) any { return account }))
	s.handle("DELETE "+accounts+"/{email}", "iam", "serviceAccounts.delete", existing(s.deleteAccount))

	// A wildcard matches only a whole segment, so each project has its own routes.
	for _, project := range s.config.Projects {
		pattern := "POST cloudresourcemanager.googleapis.com/v1/projects/" + project
		s.handle(pattern+":getIamPolicy", "cloudresourcemanager", "projects.getIamPolicy", func(request) (any, error) { return s.iam.policyOf(project), nil })
		s.handle(pattern+":setIamPolicy", "cloudresourcemanager", "projects.setIamPolicy", func(r request) (any, error) {
			var body struct{ Policy policy }
			if err := r.decode(&body); err != nil {
				return nil, err
			}
			return s.iam.policyOf(project).replace(body.Policy, &apiError{http.StatusConflict, "aborted", "There were concurrent policy changes."})
		})
	}
}

func (s *Server) listAccounts(r request) (any, error) {
	var all []*iam.ServiceAccount
	for _, email := range slices.Sorted(maps.Keys(s.iam.accounts)) {
		if account := s.iam.accounts[email]; account.ProjectId == r.project {
			all = append(all, account)
		}
	}
	accounts, next := page(s, r, all, func(account *iam.ServiceAccount) string { return account.Email })
	return &iam.ListServiceAccountsResponse{Accounts: accounts, NextPageToken: next}, nil
}

func (s *Server) createAccount(r request) (any, error) {
	body := iam.CreateServiceAccountRequest{ServiceAccount: &iam.ServiceAccount{}}
	if err := r.decode(&body); err != nil || !validAccountID.MatchString(body.AccountId) {
		return nil, invalid("The account ID %q is not valid", body.AccountId)
	}
	account := body.ServiceAccount
	account.Email = body.AccountId + "@" + r.project + ".iam.gserviceaccount.com"
	if s.iam.accounts[account.Email] != nil {
		return nil, alreadyExists(account.Email)
	}
	account.Name, account.ProjectId, account.UniqueId = "projects/"+r.project+"/serviceAccounts/"+account.Email, r.project, fmt.Sprint(len(s.calls))
	s.iam.accounts[account.Email] = account
	return account, nil
}

// deleteAccount leaves the account's bindings in every policy, marked as deleted, as IAM does for up to 60 days.
func (s *Server) deleteAccount(account *iam.ServiceAccount) any {
	delete(s.iam.accounts, account.Email)
	for _, p := range s.policies() {
		for _, binding := range p.Bindings {
			if i := slices.Index(binding.Members, "serviceAccount:"+account.Email); i >= 0 {
				binding.Members[i] = "deleted:" + binding.Members[i] + "?uid=" + account.UniqueId
			}
		}
	}
	return &iam.Empty{}
}

// policies returns every policy, by the name of its project or the URL of its bucket.
func (s *Server) policies() map[string]*policy {
	all := maps.Clone(s.iam.policies)
	for name, b := range s.buckets {
		all["gs://"+name] = b.policy
	}
	return all
}
