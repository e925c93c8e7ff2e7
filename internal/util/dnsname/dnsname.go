// Package dnsname compares DNS names.
package dnsname

import "strings"

// Local is the domain of clusters that publish no DNS records.
const Local = "k8s.local"

// Beneath reports whether name is parent or lies beneath it.
func Beneath(name, parent string) bool { return strings.HasSuffix("."+name, "."+parent) }
