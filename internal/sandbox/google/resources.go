package google

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// computeAPI holds the Compute resources of all projects.
type computeAPI struct {
	server *Server
	// resources are keyed by path: a link without linkPrefix.
	resources  map[string]*resource
	operations map[string]*operation
	pending    []*operation
	// serial numbers resources and operations, and addresses counts the allocated IP addresses.
	serial, addresses int
	// launchError, if set, is why groups cannot create instances.
	launchError *compute.ManagedInstanceLastAttemptErrorsErrors
	// unreachable are the locations that aggregated lists cannot read.
	unreachable []string
	// firstPlaces has the zone or region that each fault of one place applies to.
	firstPlaces map[fault.Name]string
}

// A resource is one stored object.
type resource struct {
	collection
	path string
	// object points to the collection's type in package compute.
	object any
	// references are the paths of the resources that it links to.
	references []string
	// creating and deleting are set while such an operation runs.
	creating, deleting bool
	// manager is the path of the group that created this instance or instance group.
	manager string
}

func (r *resource) project() string { return strings.Split(r.path, "/")[1] }

// location is the part of the path that has the scope, such as zones/us-east1-b.
func (r *resource) location() string {
	return strings.TrimPrefix(path.Dir(path.Dir(r.path)), "projects/"+r.project()+"/")
}

func (r *resource) region() string {
	kind, name, _ := strings.Cut(r.location(), "/")
	if kind == "zones" {
		return regionOf(name)
	}
	return name
}

// common holds the fields that the emulator sets in every type that has them.
type common struct {
	Name              string `json:"name,omitempty"`
	ID                uint64 `json:"id,omitempty,string"`
	SelfLink          string `json:"selfLink,omitempty"`
	CreationTimestamp string `json:"creationTimestamp,omitempty"`
	Zone              string `json:"zone,omitempty"`
	Region            string `json:"region,omitempty"`
	LabelFingerprint  string `json:"labelFingerprint,omitempty"`

	Labels map[string]string `json:"labels,omitempty"`
}

// convert copies the fields that two types share.
func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

var (
	validName  = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	validLabel = regexp.MustCompile(`^[a-z][-_a-z0-9]{0,62}=[-_a-z0-9]{0,63}$`)
	// link matches a JSON string that is a full or a partial link.
	link = regexp.MustCompile(`"(?:https://[a-z.]+/compute/v1/)?(projects/[^/"]+/)?((?:global|regions/[^/"]+|zones/[^/"]+)/[A-Za-z]+/[^"\s]+)"`)
)

func checkLabels(labels map[string]string) error {
	for key, value := range labels {
		if !validLabel.MatchString(key + "=" + value) {
			return invalid("Invalid value for field 'resource.labels': label %s=%s violates format constraints", key, value)
		}
	}
	return nil
}

// update merges JSON into the resource. As Compute does, it stores partial links in full.
func (r *resource) update(data []byte) error {
	data = link.ReplaceAllFunc(data, func(text []byte) []byte {
		m := link.FindSubmatch(text)
		if m[1] == nil {
			m[1] = []byte("projects/" + r.project() + "/")
		}
		return fmt.Appendf(nil, `"%s%s%s"`, linkPrefix, m[1], m[2])
	})
	if err := json.Unmarshal(data, r.object); err != nil {
		return invalid("Invalid JSON payload received: %v", err)
	}
	return r.findReferences()
}

func (r *resource) findReferences() error {
	data, err := json.Marshal(r.object)
	r.references = nil
	for _, m := range link.FindAllSubmatch(data, -1) {
		if _, known := collectionOf(string(m[1]) + string(m[2])); known && string(m[1])+string(m[2]) != r.path {
			r.references = append(r.references, string(m[1])+string(m[2]))
		}
	}
	return err
}

// add checks and stores a new resource in a collection's directory, such as projects/P/global/networks.
func (c *computeAPI) add(directory string, body []byte) (*resource, error) {
	var fields common
	if err := json.Unmarshal(body, &fields); err != nil || !validName.MatchString(fields.Name) {
		return nil, invalid("Invalid value for field 'resource.name': '%s'", fields.Name)
	}
	r := &resource{path: directory + "/" + fields.Name}
	var known bool
	if r.collection, known = collectionOf(r.path); !known || r.scope != global && zoneLetters[r.region()] == "" {
		return nil, invalid("Invalid value for the location of %s", r.path)
	}
	if c.resources[r.path] != nil {
		return nil, alreadyExists(r.path)
	}
	r.object = r.new()
	if err := cmp.Or(checkLabels(fields.Labels), r.update(body), c.checkReferences(r)); err != nil {
		return nil, err
	}
	c.serial++
	set := common{ID: uint64(c.serial), SelfLink: linkPrefix + r.path, CreationTimestamp: c.server.config.Now().Format(time.RFC3339Nano), LabelFingerprint: "initial"}
	if where := linkPrefix + path.Dir(directory); r.scope == zonal {
		set.Zone = where
	} else if r.scope == regional {
		set.Region = where
	}
	if err := cmp.Or(convert(set, r.object), c.complete(r)); err != nil {
		return nil, err
	}
	c.resources[r.path] = r
	return r, r.findReferences()
}

func (c *computeAPI) addObject(directory string, object any) (*resource, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return c.add(directory, body)
}

// checkReferences lets routes, pools and snapshots name a machine or a disk that is gone, as they may later.
func (c *computeAPI) checkReferences(r *resource) error {
	for _, reference := range r.references {
		switch target := c.resources[reference]; {
		case target == nil && !slices.Contains([]string{"routes", "targetPools", "snapshots"}, r.name):
			return notFound(reference)
		case target != nil && (target.creating || target.deleting):
			return notReady(reference)
		}
	}
	return nil
}

func notReady(name string) *apiError {
	return &apiError{http.StatusBadRequest, "resourceNotReady", fmt.Sprintf("The resource '%s' is not ready", name)}
}

// complete fills in the fields that Compute computes for a type.
func (c *computeAPI) complete(r *resource) error {
	switch object := r.object.(type) {
	case *compute.Address:
		object.Address, object.Status = c.newAddress(object.AddressType != "INTERNAL"), "RESERVED"
	case *compute.ForwardingRule:
		if object.LoadBalancingScheme == "" {
			object.LoadBalancingScheme = "EXTERNAL"
		}
		if reserved := c.resources[strings.TrimPrefix(object.IPAddress, linkPrefix)]; reserved != nil {
			object.IPAddress = as[compute.Address](reserved).Address
		} else if object.IPAddress == "" {
			object.IPAddress = c.newAddress(object.LoadBalancingScheme == "EXTERNAL")
		}
	case *compute.Disk:
		object.Status = "READY"
	case *compute.Instance:
		c.boot(object)
	case *compute.InstanceGroupManager:
		return c.addInstanceGroup(r, object)
	}
	return nil
}

// newAddress repeats only after 65,536 addresses. It keeps clear of the AWS emulator's public addresses, and of the
// networks that kops' jobs use on AWS.
func (c *computeAPI) newAddress(public bool) string {
	c.addresses++
	network := "10.128"
	if public {
		network = "198.19"
	}
	return fmt.Sprintf("%s.%d.%d", network, c.addresses/256%256, c.addresses%256)
}

// as returns the resource's object, or an empty one if the resource is nil or of another type.
func as[T any](r *resource) *T {
	if r != nil {
		if object, ok := r.object.(*T); ok {
			return object
		}
	}
	return new(T)
}

// all returns the resources that match, sorted by path.
func (c *computeAPI) all(match func(*resource) bool) []*resource {
	found := slices.DeleteFunc(slices.Collect(maps.Values(c.resources)), func(r *resource) bool { return !match(r) })
	slices.SortFunc(found, func(a, b *resource) int { return strings.Compare(a.path, b.path) })
	return found
}

// checkUnused returns Compute's error for the deletion of a resource that another one uses.
func (c *computeAPI) checkUnused(r *resource) *apiError {
	address := as[compute.Address](r).Address
	// Deleting a manager deletes its instance group.
	group := c.resources[strings.TrimPrefix(as[compute.InstanceGroupManager](r).InstanceGroup, linkPrefix)]
	users := c.all(func(user *resource) bool {
		uses := func(used *resource) bool {
			return used != nil && user != r && slices.Contains(used.usedBy, user.name) && slices.Contains(user.references, used.path)
		}
		return uses(r) || uses(group) || address != "" && as[compute.ForwardingRule](user).IPAddress == address
	})
	user := ""
	if len(users) > 0 {
		user = users[0].path
	} else if r.name == "networks" && c.server.config.Faults.Trigger(fault.DeletionBlocked) {
		user = "projects/" + r.project() + "/global/networkPeerings/hidden"
	} else {
		return nil
	}
	return &apiError{http.StatusBadRequest, "resourceInUseByAnotherResource", fmt.Sprintf("The resource '%s' is already being used by '%s'", r.path, user)}
}

func (c *computeAPI) addDefaultNetworks() error {
	for _, project := range c.server.config.Projects {
		directory := "projects/" + project + "/global/"
		_, networkErr := c.addObject(directory+"networks", &compute.Network{Name: "default", AutoCreateSubnetworks: true})
		_, firewallErr := c.addObject(directory+"firewalls", &compute.Firewall{Name: "default-allow-ssh", Network: "global/networks/default"})
		if err := cmp.Or(networkErr, firewallErr); err != nil {
			return fmt.Errorf("creating the default network of %s: %w", project, err)
		}
	}
	return nil
}
