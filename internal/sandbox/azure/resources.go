package azure

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// A resource is any of ARM's. The emulator keeps the properties as they were given, and adds a few.
type resource struct {
	ID       string            `json:"id"`
	Name     string            `json:"name"`
	Type     string            `json:"type"`
	Location string            `json:"location,omitempty"`
	Tags     map[string]string `json:"tags,omitempty"`
	Zones    []string          `json:"zones,omitempty"`
	SKU      *struct {
		Name     string `json:"name"`
		Capacity int    `json:"capacity,omitempty"`
	} `json:"sku,omitempty"`
	Identity *struct {
		Type        string `json:"type"`
		PrincipalID string `json:"principalId"`
	} `json:"identity,omitempty"`
	Properties        map[string]json.RawMessage `json:"properties,omitempty"`
	CreatedTime       time.Time                  `json:"createdTime"`
	ProvisioningState string                     `json:"provisioningState,omitempty"`

	// goneAt is set while it is being deleted.
	goneAt time.Time
	// machine is set on a scale set's machine.
	machine *emulated.Instance
}

func (r *resource) key() string { return strings.ToLower(r.ID) }

func (r *resource) collection() string {
	name, _ := collectionOf(r.ID)
	return name
}

func (r *resource) state() string {
	if r.goneAt.IsZero() {
		return "Succeeded"
	}
	return "Deleting"
}

func (r *resource) set(property string, value any) {
	r.Properties[property], _ = json.Marshal(value) // The values are strings, and structures of them.
}

// read leaves into as it is if the property is missing or has another form.
func (r *resource) read(property string, into any) { _ = json.Unmarshal(r.Properties[property], into) }

// isWithin reports whether id is scope, or lies beneath it.
func isWithin(id, scope string) bool {
	return strings.HasPrefix(strings.ToLower(id)+"/", strings.ToLower(scope)+"/")
}

var providerSuffix = regexp.MustCompile(`(?i)/providers/[^/]+$`)

// parentOf returns the ID of the group or the resource that holds another, or "" for the subscription.
func parentOf(id string) string {
	parent := providerSuffix.ReplaceAllString(path.Dir(path.Dir(id)), "")
	if parent == "/subscriptions/"+Subscription {
		return ""
	}
	return parent
}

var typeInID = regexp.MustCompile(`(?i).*/providers/([^/]+/[^/]+)/`)

func (s *Server) get(id string) *resource { return s.resources[strings.ToLower(id)] }

// within returns a collection's resources in a scope, in order. "resources" has those that lie directly in a group.
func (s *Server) within(scope, collection string) (found []*resource) {
	for _, key := range slices.Sorted(maps.Keys(s.resources)) {
		r := s.resources[key]
		inGroup := parentOf(r.ID) != "" && parentOf(parentOf(r.ID)) == "" && r.collection() != "roleAssignments"
		if isWithin(r.ID, scope) && (r.collection() == collection || collection == "resources" && inGroup) {
			found = append(found, r)
		}
	}
	return found
}

func (s *Server) notFound(id string) *emulated.Refusal {
	for parentOf(id) != "" && s.get(parentOf(id)) == nil {
		id = parentOf(id)
	}
	if parentOf(id) == "" {
		return emulated.Refuse(http.StatusNotFound, "ResourceGroupNotFound", "Resource group '%s' could not be found.", path.Base(id))
	}
	return emulated.Refuse(http.StatusNotFound, "ResourceNotFound", "The Resource '%s' was not found.", id)
}

// put creates or replaces a resource.
func (s *Server) put(id string, r *resource) *emulated.Refusal {
	id = strings.Replace(id, "/resourcegroups/", "/resourceGroups/", 1)
	if parent := parentOf(id); parent != "" && s.get(parent) == nil {
		return s.notFound(parent)
	} else if parent != "" && !s.get(parent).goneAt.IsZero() {
		return emulated.Refuse(http.StatusConflict, "ResourceGroupBeingDeleted", "'%s' is in deprovisioning state.", parent)
	}
	for key := range r.Tags {
		if strings.ContainsAny(key, `<>%&\?/`) {
			return emulated.Refuse(http.StatusBadRequest, "InvalidTagNameCharacters", "The tag name '%s' has reserved characters.", key)
		}
	}
	r.ID, r.Name, r.Type, r.CreatedTime = id, path.Base(id), "Microsoft.Resources/resourceGroups", s.now().UTC()
	if found := typeInID.FindStringSubmatch(id); found != nil {
		r.Type = found[1]
	}
	if r.Properties == nil {
		r.Properties = map[string]json.RawMessage{}
	}
	old := s.get(id)
	if old != nil {
		r.CreatedTime = old.CreatedTime
	}
	s.resources[r.key()] = r
	s.complete(r, old)
	return nil
}

var reference = regexp.MustCompile(`"id":\s*"([^"]+)"`)

// userOf returns a resource outside id that refers to something within it, or nil.
func (s *Server) userOf(id string) *resource {
	for _, r := range s.resources {
		for _, property := range r.Properties {
			for _, found := range reference.FindAllSubmatch(property, -1) {
				if isWithin(string(found[1]), id) && !isWithin(r.ID, id) {
					return r
				}
			}
		}
	}
	return nil
}

// delete takes all that lies beneath a resource with it. A role assignment elsewhere outlasts its principal.
func (s *Server) delete(id string) *emulated.Refusal {
	r := s.get(id)
	switch {
	case r == nil && parentOf(id) == "":
		return s.notFound(id)
	case r == nil, !r.goneAt.IsZero():
		return nil
	}
	if r.machine != nil {
		delete(s.resources, strings.ToLower(interfaceOf(r)))
	}
	if user := s.userOf(id); user != nil {
		return emulated.Refuse(http.StatusBadRequest, "InUseResourceCannotBeDeleted", "%s is in use by %s and cannot be deleted.", r.Name, user.ID)
	}
	r.goneAt = time.Now()
	if len(s.within(id, "virtualMachines")) > 0 {
		r.goneAt = r.goneAt.Add(s.terminate)
	}
	s.advance()
	return nil
}

// advance ends the deletions that are due.
func (s *Server) advance() {
	for _, r := range s.resources {
		if !r.goneAt.IsZero() && !time.Now().Before(r.goneAt) {
			maps.DeleteFunc(s.resources, func(key string, _ *resource) bool { return isWithin(key, r.ID) })
		}
	}
}
