package azure

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// operationsPath is where a client asks whether the resource whose ID follows is gone.
const operationsPath = "/operations"

// collections are those whose resources the emulator plays, by their names in a path.
var collections = []string{
	"resourceGroups", "resources", "roleAssignments", "storageAccounts", "disks", "virtualMachineScaleSets", "virtualMachines", "networkInterfaces",
	"virtualNetworks", "subnets", "routeTables", "natGateways", "publicIPAddresses", "loadBalancers", "networkSecurityGroups", "applicationSecurityGroups",
}

// collectionOf returns the collection that a path ends in, or "". isList is false if a resource's name follows it.
func collectionOf(id string) (name string, isList bool) {
	parts := strings.Split(strings.Trim(id, "/"), "/")
	isList = len(parts)%2 == 1
	last := parts[max(0, len(parts)-2+len(parts)%2)]
	i := slices.IndexFunc(collections, func(known string) bool { return strings.EqualFold(known, last) })
	if i < 0 {
		return "", isList
	}
	return collections[i], isList
}

// serveManagement names a call COLLECTION.VERB, where the verb is list, get, put or delete.
func (s *Server) serveManagement(w http.ResponseWriter, r *http.Request) {
	id, isOperation := strings.CutPrefix(path.Clean(r.URL.Path), operationsPath)
	collection, isList := collectionOf(id)
	verb := strings.ToLower(r.Method)
	if isOperation {
		collection = "operations"
	} else if isList && r.Method == http.MethodGet {
		verb = "list"
	}
	body, refusal := s.Admit(r, "arm", collection+"."+verb)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance()
	switch {
	case refusal != nil:
	case !strings.HasPrefix(id, "/subscriptions/"+Subscription+"/"):
		refusal = emulated.Refuse(http.StatusNotFound, "SubscriptionNotFound", "The subscription could not be found.")
	case collection == "":
		refusal = s.Unplayed(r)
	case isOperation:
		s.answerDeletion(w, id)
	case verb == "list":
		refusal = s.answerList(w, r, id, collection)
	case verb == "get":
		refusal = s.answerResource(w, id, http.StatusOK)
	case verb == "put" && !isList:
		refusal = s.answerPut(w, id, body)
	case verb == "delete" && !isList:
		refusal = s.delete(id)
		if refusal == nil {
			s.answerDeletion(w, id)
		}
	default:
		refusal = s.Unplayed(r)
	}
	if refusal != nil {
		writeRefusal(w, refusal)
	}
}

func (s *Server) answerResource(w http.ResponseWriter, id string, status int) *emulated.Refusal {
	found := s.get(id)
	if found == nil {
		return s.notFound(id)
	}
	emulated.WriteJSON(w, status, s.view(found))
	return nil
}

func (s *Server) answerPut(w http.ResponseWriter, id string, body []byte) *emulated.Refusal {
	var given resource
	if err := json.Unmarshal(body, &given); err != nil {
		return emulated.Refuse(http.StatusBadRequest, "InvalidRequestContent", "%v", err)
	}
	if refusal := s.put(id, &given); refusal != nil {
		return refusal
	}
	status := http.StatusOK
	if given.collection() == "roleAssignments" {
		status = http.StatusCreated
	}
	return s.answerResource(w, id, status)
}

// answerDeletion has the client poll for as long as the resource exists.
func (s *Server) answerDeletion(w http.ResponseWriter, id string) {
	if s.get(id) == nil {
		w.WriteHeader(http.StatusOK)
		return
	}
	w.Header().Set("Location", "https://"+managementHost+operationsPath+id)
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(http.StatusAccepted)
}

var tagFilter = regexp.MustCompile(`^tagName eq '(.*)' and tagValue eq '(.*)'$`)

func (s *Server) answerList(w http.ResponseWriter, r *http.Request, id, collection string) *emulated.Refusal {
	scope := parentOf(id + "/name")
	if scope != "" && s.get(scope) == nil {
		return s.notFound(scope)
	}
	query := r.URL.Query()
	byTag := tagFilter.FindStringSubmatch(query.Get("$filter"))
	if query.Has("$filter") && byTag == nil {
		return s.Unplayed(r)
	}
	var page struct {
		Value    []resource `json:"value"`
		NextLink string     `json:"nextLink,omitempty"`
	}
	after := query.Get("$skiptoken")
	size, _ := strconv.Atoi(query.Get("$top"))
	size = min(cmp.Or(size, pageSize), pageSize)
	for _, found := range s.within(scope, collection) {
		if found.key() <= after || byTag != nil && found.Tags[byTag[1]] != byTag[2] {
			continue
		}
		if len(page.Value) == size {
			query.Set("$skiptoken", page.Value[size-1].key())
			page.NextLink = (&url.URL{Scheme: "https", Host: managementHost, Path: id, RawQuery: query.Encode()}).String()
			break
		}
		shown := s.view(found)
		if collection == "resources" {
			shown.Properties, shown.Identity, shown.ProvisioningState = nil, nil, found.state()
		}
		if byTag != nil {
			shown.Tags = nil // Azure leaves them out too.
		}
		page.Value = append(page.Value, shown)
	}
	emulated.WriteJSON(w, http.StatusOK, page)
	return nil
}
