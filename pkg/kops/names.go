package kops

import (
	"encoding/base32"
	"hash/fnv"
	"regexp"
	"strings"
)

// NameHashLength is the length of the hash that ends a shortened name.
const NameHashLength = 6

// NameHash is the hash of a whole name.
func NameHash(name string) string {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return strings.ToLower(base32.HexEncoding.EncodeToString(hash.Sum(nil)))[:NameHashLength]
}

// FitName returns name if it is within limit, else its start, a dash and its hash.
func FitName(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return name[:limit-NameHashLength-1] + "-" + NameHash(name)
}

// Dashed replaces the dots in a name with dashes.
func Dashed(name string) string { return strings.ReplaceAll(name, ".", "-") }

var host = regexp.MustCompile(`^(api|bastion|(api|kops-controller|etcd-[a-z0-9-]+)\.internal)$`)

// IsHost reports whether kops itself publishes this name beneath a cluster's.
func IsHost(name string) bool { return host.MatchString(name) }

// IsPlaceholder reports whether kops publishes this address until the cluster writes its own.
func IsPlaceholder(address string) bool {
	return address == "203.0.113.123" || address == "fd00:dead:add::"
}

// MaxGCEName is the greatest length of a resource's name on GCE.
const MaxGCEName = 63

// GCETag returns the network tag of a cluster's machines of one role, such as "node".
func GCETag(cluster, role string) string {
	suffix := "-k8s-io-role-" + role
	return FitName(Dashed(cluster), MaxGCEName-len(suffix)) + suffix
}
