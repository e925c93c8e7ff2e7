// Package kopsname derives the names that kops gives to cloud resources.
package kopsname

import (
	"encoding/base32"
	"hash/fnv"
	"regexp"
	"strings"
)

// HashLength is the length of the hash that ends a shortened name.
const HashLength = 6

// Hash is the hash of a whole name.
func Hash(name string) string {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return strings.ToLower(base32.HexEncoding.EncodeToString(hash.Sum(nil)))[:HashLength]
}

// Fit returns name if it is within limit, else its start, a dash and its hash.
func Fit(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return name[:limit-HashLength-1] + "-" + Hash(name)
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
