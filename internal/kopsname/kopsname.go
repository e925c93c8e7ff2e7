// Package kopsname derives the names that kops gives to cloud resources.
package kopsname

import (
	"encoding/base32"
	"hash/fnv"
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

// Dashed is a name for a place that allows no dots.
func Dashed(name string) string { return strings.ReplaceAll(name, ".", "-") }
