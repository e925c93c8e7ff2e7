package kops

import "strings"

// LocalDomain is the domain of clusters that publish no DNS records.
const LocalDomain = "k8s.local"

// InDomain reports whether name is parent or lies beneath it.
func InDomain(name, parent string) bool { return strings.HasSuffix("."+name, "."+parent) }
