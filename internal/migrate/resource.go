package migrate

import (
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A resource is one collection of objects, in the version through which it is migrated.
type resource struct {
	schema.GroupVersionResource
	kind string
	// extension is set for a custom resource, and for a resource of an aggregated API.
	extension bool
	// oldVersions is set if the resource's CRD has stored objects in another version than it does now.
	oldVersions bool
}

// plural and singular name the resource as kubectl does.
func (r resource) plural() string { return r.GroupResource().String() }

func (r resource) singular() string {
	return schema.GroupResource{Group: r.Group, Resource: strings.ToLower(r.kind)}.String()
}

// private reports whether the objects consist of data that may be secret.
func (r resource) private() bool { return r.Resource == "secrets" || r.Resource == "configmaps" }

// path returns the path of an object, or of all objects if namespace and name are empty.
func (r resource) path(namespace, name string) string {
	if namespace != "" {
		namespace = "namespaces/" + namespace
	}
	return path.Join(root(r.GroupVersion()), namespace, r.Resource, name)
}

func root(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}

// An object is the little that the migration reads of one.
type object struct {
	Metadata metadata `json:"metadata"`
}

type metadata struct {
	Namespace         string `json:"namespace,omitempty"`
	Name              string `json:"name,omitempty"`
	ResourceVersion   string `json:"resourceVersion,omitempty"`
	DeletionTimestamp string `json:"deletionTimestamp,omitempty"`
}
