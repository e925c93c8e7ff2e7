package google

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
)

const computeRoot = "compute.googleapis.com/compute/v1/projects/{project}"

func (s *Server) routeCompute() {
	c := &s.compute
	route := func(method, path, name string, h handler) { s.handle(method+" "+computeRoot+path, "compute", name, h) }
	route("GET", "", "projects.get", func(r request) (any, error) {
		return &compute.Project{Name: r.project, DefaultServiceAccount: "123456789012-compute@developer.gserviceaccount.com"}, nil
	})
	route("GET", "/zones", "zones.list", listZones)
	route("GET", "/regions", "regions.list", listRegions)
	for where, name := range map[scope]string{global: "globalOperations", regional: "regionOperations", zonal: "zoneOperations"} {
		route("GET", "/"+string(where)+"/operations/{name}", name+".get", c.getOperation)
		route("POST", "/"+string(where)+"/operations/{name}/wait", name+".wait", c.waitForOperation)
	}
	route("GET", "/"+string(zonal)+"/operations", "zoneOperations.list", c.listOperations)
	aggregated := map[string]bool{}
	for _, col := range collections {
		directory, api := "/"+string(col.scope)+"/"+col.name, cmp.Or(col.api, col.name)
		route("GET", directory, api+".list", c.list)
		route("POST", directory, api+".insert", c.insert)
		route("GET", directory+"/{name}", api+".get", c.on(func(r *resource, _ request) (any, error) { return r.object, nil }))
		route("DELETE", directory+"/{name}", api+".delete", c.on(c.delete))
		route("PATCH", directory+"/{name}", api+".update", c.on(c.patch))
		route("PUT", directory+"/{name}", api+".update", c.on(c.patch))
		route("POST", directory+"/{name}/setLabels", api+".setLabels", c.on(c.setLabels))
		if col.scope != global && !aggregated[col.name] {
			aggregated[col.name] = true
			route("GET", "/aggregated/"+col.name, col.name+".aggregatedList", func(r request) (any, error) { return c.aggregatedList(r, col.name) })
		}
	}
	for _, custom := range []struct {
		method     string
		where      scope
		collection string
		verb, name string
		do         func(*resource, request) (any, error)
	}{
		{"POST", regional, "targetPools", "addHealthCheck", "addHealthCheck", c.addHealthCheck},
		{"GET", zonal, "instances", "serialPort", "getSerialPortOutput", c.serialPort},
		{"POST", zonal, "instances", "setMetadata", "setMetadata", c.setMetadata},
		{"POST", zonal, "instanceGroupManagers", "resize", "resize", c.resize},
		{"POST", zonal, "instanceGroupManagers", "listManagedInstances", "listManagedInstances", c.listManagedInstances},
		{"GET", zonal, "instanceGroupManagers", "listErrors", "listErrors", c.listErrors},
		{"POST", zonal, "instanceGroupManagers", "recreateInstances", "recreateInstances", c.recreateInstances},
		{"POST", zonal, "instanceGroupManagers", "setInstanceTemplate", "setInstanceTemplate", c.patch},
		{"POST", zonal, "instanceGroupManagers", "setTargetPools", "setTargetPools", c.patch},
	} {
		route(custom.method, "/"+string(custom.where)+"/"+custom.collection+"/{name}/"+custom.verb, custom.collection+"."+custom.name, c.on(custom.do))
	}
}

// computePath is the request's path from "projects" on.
func computePath(r request) string { return strings.TrimPrefix(r.URL.Path, "/compute/v1/") }

// on makes a handler for a method of an existing resource.
func (c *computeAPI) on(do func(*resource, request) (any, error)) handler {
	return func(r request) (any, error) {
		path := computePath(r)
		if !strings.HasSuffix(path, "/"+r.PathValue("name")) {
			path = path[:strings.LastIndex(path, "/")]
		}
		if found := c.resources[path]; found != nil {
			return do(found, r)
		}
		return nil, notFound(path)
	}
}

func listZones(r request) (any, error) {
	var list compute.ZoneList
	for _, region := range slices.Sorted(maps.Keys(zoneLetters)) {
		for _, letter := range zoneLetters[region] {
			list.Items = append(list.Items, &compute.Zone{Name: region + "-" + string(letter), Status: "UP", Region: linkPrefix + "projects/" + r.project + "/regions/" + region})
		}
	}
	return &list, nil
}

func listRegions(request) (any, error) {
	var list compute.RegionList
	for _, region := range slices.Sorted(maps.Keys(zoneLetters)) {
		list.Items = append(list.Items, &compute.Region{Name: region, Status: "UP"})
	}
	return &list, nil
}

var filterSyntax = regexp.MustCompile(`^\(?\s*(name|address|labels\.[\w-]+)\s*(=|eq\s)\s*"?([^"\s()]*)"?\s*\)?$`)

// filtered applies a request's filter, which may compare one field with = or with eq and a regular expression.
func (c *computeAPI) filtered(r request, resources []*resource) ([]*resource, error) {
	filter := r.URL.Query().Get("filter")
	if filter == "" {
		return resources, nil
	}
	m := filterSyntax.FindStringSubmatch(filter)
	if m == nil {
		return nil, c.server.unsupported("the filter " + filter)
	}
	if m[2] == "=" {
		m[3] = regexp.QuoteMeta(m[3])
	}
	wanted, err := regexp.Compile("^(?:" + m[3] + ")$")
	if err != nil {
		return nil, invalid("Invalid list filter expression: %v", err)
	}
	return slices.DeleteFunc(resources, func(found *resource) bool {
		var fields common
		_ = convert(found.object, &fields) // The object came from JSON.
		values := map[string]string{"name": fields.Name, "address": as[compute.Address](found).Address}
		for key, value := range fields.Labels {
			values["labels."+key] = value
		}
		return !wanted.MatchString(values[m[1]])
	}), nil
}

func (c *computeAPI) pageOf(r request, match func(*resource) bool) (found []*resource, next string, err error) {
	found, err = c.filtered(r, c.all(match))
	found, next = page(c.server, r, found, func(r *resource) string { return r.path })
	return found, next, err
}

func (c *computeAPI) list(r request) (any, error) {
	var list struct {
		Items []any  `json:"items,omitempty"`
		Next  string `json:"nextPageToken,omitempty"`
	}
	found, next, err := c.pageOf(r, func(found *resource) bool { return strings.HasPrefix(found.path, computePath(r)+"/") })
	for _, item := range found {
		list.Items = append(list.Items, item.object)
	}
	list.Next = next
	return list, err
}

// SetUnreachable makes aggregated lists leave out locations such as zones/us-west1-a, and name them as unreachable.
func (s *Server) SetUnreachable(locations ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.compute.unreachable = locations
}

func (c *computeAPI) aggregatedList(r request, collection string) (any, error) {
	found, next, err := c.pageOf(r, func(found *resource) bool {
		return found.name == collection && found.project() == r.project && !slices.Contains(c.unreachable, found.location())
	})
	// The items are keyed by location, and then by the collection's name.
	list := struct {
		Items        map[string]map[string][]any `json:"items"`
		Next         string                      `json:"nextPageToken,omitempty"`
		Unreachables []string                    `json:"unreachables,omitempty"`
	}{map[string]map[string][]any{}, next, c.unreachable}
	for _, item := range found {
		list.Items[item.location()] = map[string][]any{collection: append(list.Items[item.location()][collection], item.object)}
	}
	return list, err
}

// MissingImage is the name of the one image that does not exist.
const MissingImage = "no-such-image"

var missingImage = regexp.MustCompile(`projects/[^/"]+/global/images/` + MissingImage)

func (c *computeAPI) insert(r request) (any, error) {
	if image := missingImage.Find(r.body); image != nil {
		return nil, notFound(string(image))
	}
	added, err := c.add(computePath(r), r.body)
	if err != nil {
		return nil, err
	}
	added.creating = true
	return c.start(added, "insert", c.server.config.Operation, func() *apiError { added.creating = false; return nil }), nil
}

func (c *computeAPI) delete(r *resource, _ request) (any, error) {
	// Deleting a manager may already be deleting the instance, and that is no error.
	if r.creating || r.deleting && r.name != "instances" {
		return nil, notReady(r.path)
	}
	delay := c.server.config.Operation
	inUse := c.checkUnused(r)
	if inUse != nil && r.name == "networks" { // Only the operation of a network reports this.
		return c.start(r, "delete", delay, func() *apiError { return inUse }), nil
	} else if inUse != nil {
		return nil, inUse
	}
	doomed := append(c.all(func(member *resource) bool { return member.manager == r.path }), r)
	for _, member := range doomed {
		member.deleting = true
		if member.name == "instances" {
			as[compute.Instance](member).Status, delay = "STOPPING", max(delay, c.server.config.Terminate)
		}
	}
	return c.start(r, "delete", delay, func() *apiError {
		maps.DeleteFunc(c.resources, func(_ string, stored *resource) bool { return slices.Contains(doomed, stored) })
		return nil
	}), nil
}

// changed returns a finished operation, or err.
func (c *computeAPI) changed(r *resource, verb string, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return c.start(r, verb, 0, func() *apiError { return nil }), nil
}

func (c *computeAPI) patch(r *resource, req request) (any, error) {
	return c.changed(r, "patch", r.update(req.body))
}

func (c *computeAPI) setLabels(r *resource, req request) (any, error) {
	var wanted, stored common
	if err := cmp.Or(req.decode(&wanted), checkLabels(wanted.Labels), convert(r.object, &stored)); err != nil {
		return nil, err
	}
	if wanted.LabelFingerprint != stored.LabelFingerprint {
		return nil, &apiError{http.StatusPreconditionFailed, "conditionNotMet", "Labels fingerprint either invalid or resource labels have changed"}
	}
	set := common{Labels: wanted.Labels, LabelFingerprint: fmt.Sprint("after-", c.serial)}
	return c.changed(r, "setLabels", cmp.Or(r.update([]byte(`{"labels": null}`)), convert(set, r.object)))
}

func (c *computeAPI) addHealthCheck(r *resource, req request) (any, error) {
	var added compute.TargetPoolsAddHealthCheckRequest
	err := req.decode(&added)
	pool := as[compute.TargetPool](r)
	for _, check := range added.HealthChecks {
		pool.HealthChecks = append(pool.HealthChecks, check.HealthCheck)
	}
	return c.changed(r, "addHealthCheck", cmp.Or(err, r.findReferences()))
}
