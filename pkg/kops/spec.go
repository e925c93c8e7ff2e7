package kops

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// Metadata is that of a kops object.
type Metadata struct {
	Name              string
	CreationTimestamp time.Time
}

// A Cluster holds the fields of kops' v1alpha2 Cluster that tests depend on.
type Cluster struct {
	Metadata Metadata
	Spec     ClusterSpec
}

// ClusterSpec is a Cluster's spec.
type ClusterSpec struct {
	CloudProvider string
	Project       string
	// KubernetesVersion is a version, or the URL of a build.
	KubernetesVersion string
	KubeAPIServer     struct{ Image string }
	CloudLabels       map[string]string
	MasterPublicName  string
	DNSZone           string
	Subnets           []Subnet
	Topology          struct{ DNS struct{ Type string } }
	ExternalDNS       struct{ Provider string }
	// Networking has one key: the network plugin, in lower case.
	Networking  map[string]struct{ Version string }
	CloudConfig struct {
		AWSEBSCSIDriver, GCPPDCSIDriver struct{ Enabled *bool }
		// ResourceGroupName is set only for a group that the cluster shares.
		Azure struct{ SubscriptionID, ResourceGroupName string }
	}
}

// A Subnet is one of a cluster's. Type is Public, Private, DualStack or Utility.
type Subnet struct {
	Name, Zone, Region, Type string
}

// A Group holds the fields of kops' v1alpha2 InstanceGroup that tests depend on.
type Group struct {
	Metadata Metadata
	Spec     GroupSpec
}

// GroupSpec is a Group's spec.
type GroupSpec struct {
	Role               string
	Manager            string
	Image, MachineType string
	MinSize, MaxSize   *int
	Subnets, Zones     []string
}

// IsControlPlane reports whether the group's machines run the control plane.
func (g Group) IsControlPlane() bool { return g.Spec.Role == "Master" || g.Spec.Role == "ControlPlane" }

// IsWorker reports whether the group's machines run ordinary pods.
func (g Group) IsWorker() bool { return g.Spec.Role == "Node" }

// Region returns the cluster's region, or "" if its subnets do not tell.
func (c Cluster) Region() string {
	for _, subnet := range c.Spec.Subnets {
		if region := cmp.Or(subnet.Region, RegionOf(c.Spec.CloudProvider, subnet.Zone)); region != "" {
			return region
		}
	}
	return ""
}

// awsRegion also finds the region of a local zone, such as us-west-2-lax-1a.
var awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+`)

// regionOfZone has the clouds in which kops does not treat a zone as a whole region.
var regionOfZone = map[string]func(zone string) string{"aws": awsRegion.FindString, "gce": beforeLastDash, "azure": beforeLastDash}

func beforeLastDash(zone string) string { return zone[:max(0, strings.LastIndex(zone, "-"))] }

// RegionOf returns the region of one of a cloud's zones, or "" if zone is none.
func RegionOf(cloud, zone string) string {
	if region, ok := regionOfZone[cloud]; ok {
		return region(zone)
	}
	return zone
}

// armName matches the images and machine types that say they are for Arm: AWS's
// Graviton families, such as c6g and m7gd, and GCE's t2a, c4a and n4a.
var armName = regexp.MustCompile(`(?i)arm64|aarch64|^(a1|[a-z]+\d+g[a-z]*)\.|^(t2a|[cn]4a)-`)

// ArchOf returns "arm64" if any of the images or machine types is for Arm, else "amd64".
func ArchOf(names ...string) string {
	for _, name := range names {
		if armName.MatchString(name) {
			return "arm64"
		}
	}
	return "amd64"
}

// S3Endpoint returns a value of S3_ENDPOINT as a URL. Older jobs give only a host, which kops no longer takes.
func S3Endpoint(value string) string {
	if value == "" || strings.Contains(value, "://") {
		return value
	}
	return "https://" + value
}

// LeastSize is the group's minSize, or kops' default for its role.
func (g Group) LeastSize() int {
	switch {
	case g.Spec.MinSize != nil:
		return *g.Spec.MinSize
	case g.Spec.Manager == "Karpenter":
		return 0
	case g.IsWorker():
		return 2
	}
	return 1
}
