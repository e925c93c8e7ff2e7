package migrate

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// definitionsPerPage is small, because the schemas of one CRD may take a megabyte.
const definitionsPerPage = 20

// discover returns each resource once, in the most preferred version that has it.
// It asks each version itself: client-go's discovery takes no context, and aggregated discovery has no storageVersionHash.
func (m *migration) discover(ctx context.Context) []resource {
	var resources []resource
	aggregated := m.aggregated(ctx)
	definitions := m.definitions(ctx)
	seen := map[string]bool{}
	for _, version := range m.versions(ctx) {
		var list metav1.APIResourceList
		ask := request{action: discovering, path: root(version), resource: resource{GroupVersionResource: version.WithResource("")}}
		m.tally.addUncounted(version.String(), m.client.do(ctx, ask, &list))
		for _, api := range list.APIResources {
			r := resource{GroupVersionResource: version.WithResource(api.Name), kind: api.Kind, extension: aggregated[version]}
			if !migratable(version.Group, api) || seen[r.plural()] {
				continue
			}
			seen[r.plural()] = true
			// Such an API is a view of objects that are stored elsewhere, and may refuse any write.
			if aggregated[version] && api.StorageVersionHash == "" {
				m.tally.addUncounted(r.plural(), skip("the aggregated API has no storage version"))
				continue
			}
			if crd, custom := definitions[r.plural()]; custom {
				r = crd.apply(r)
			}
			resources = append(resources, r)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		if !seen[name] {
			m.tally.addUncounted(name, skip("discovery offers no version of the CRD that can be written"))
		}
	}
	return resources
}

// migratable leaves out events, which are many and expire within hours.
func migratable(group string, api metav1.APIResource) bool {
	events := api.Name == "events" && (group == "" || group == "events.k8s.io")
	return !events && !strings.Contains(api.Name, "/") && slices.Contains(api.Verbs, "list") && slices.Contains(api.Verbs, "update")
}

// versions returns the versions of all groups, with each group's preferred one before its others.
func (m *migration) versions(ctx context.Context) []schema.GroupVersion {
	var list metav1.APIGroupList
	m.tally.addUncounted("the API groups", m.client.do(ctx, request{action: discovering, path: "/apis"}, &list))
	versions := []schema.GroupVersion{{Version: "v1"}}
	for _, group := range list.Groups {
		for _, v := range slices.Insert(group.Versions, 0, group.PreferredVersion) {
			if version := (schema.GroupVersion{Group: group.Name, Version: v.Version}); v.Version != "" && !slices.Contains(versions, version) {
				versions = append(versions, version)
			}
		}
	}
	return versions
}

// aggregated returns the versions that the API server passes on to another server.
func (m *migration) aggregated(ctx context.Context) map[schema.GroupVersion]bool {
	type apiService struct {
		Spec struct {
			Group   string    `json:"group"`
			Version string    `json:"version"`
			Service *struct{} `json:"service"`
		} `json:"spec"`
	}
	versions := map[schema.GroupVersion]bool{}
	list := request{action: discovering, path: "/apis/apiregistration.k8s.io/v1/apiservices", limit: objectsPerPage}
	m.tally.addUncounted("the aggregated APIs", eachPage(ctx, m.client, list, func(page []apiService) {
		for _, api := range page {
			versions[schema.GroupVersion{Group: api.Spec.Group, Version: api.Spec.Version}] = api.Spec.Service != nil
		}
	}))
	return versions
}

// A definition is what the migration reads of a CRD.
type definition struct {
	object
	Spec struct {
		Versions []struct {
			Name    string `json:"name"`
			Served  bool   `json:"served"`
			Storage bool   `json:"storage"`
		} `json:"versions"`
	} `json:"spec"`
	Status struct {
		StoredVersions []string `json:"storedVersions"`
	} `json:"status"`
}

// definitions returns the CRDs by their names, which are the plurals of their resources.
func (m *migration) definitions(ctx context.Context) map[string]definition {
	definitions := map[string]definition{}
	list := request{action: discovering, path: "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", limit: definitionsPerPage}
	m.tally.addUncounted("the custom resources", eachPage(ctx, m.client, list, func(page []definition) {
		for _, crd := range page {
			definitions[crd.Metadata.Name] = crd
		}
	}))
	return definitions
}

// apply completes the CRD's resource. It selects the storage version if that is served, because
// a write through another version drops the fields which that version's schema lacks.
func (d definition) apply(r resource) resource {
	r.extension, r.oldVersions = true, len(d.Status.StoredVersions) > 1
	for _, version := range d.Spec.Versions {
		if version.Storage && version.Served {
			r.Version = version.Name
		}
	}
	return r
}
