// Package providers maps the name of a cloud to its implementation.
package providers

import (
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/azure"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/digitalocean"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gce"
)

// Default is the cloud to use when neither the command line nor a run record names one.
const Default = "aws"

// DefaultForProject replaces Default for a call that gives --gcp-project.
const DefaultForProject = "gce"

// A Provider is a cloud under kops' name for it.
type Provider struct {
	Name string
	New  func() cloud.Cloud
}

// All are the clouds.
var All = []Provider{
	{"aws", aws.New},
	{"gce", gce.New},
	{"azure", azure.New},
	{"digitalocean", digitalocean.New},
}

// New returns the cloud that kops calls name.
func New(name string) (c cloud.Cloud, known bool) {
	for _, provider := range All {
		if provider.Name == name {
			return provider.New(), true
		}
	}
	return nil, false
}

// List returns the names of the clouds, with conjunction before the last.
func List(conjunction string) string {
	var names []string
	for _, provider := range All {
		names = append(names, provider.Name)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}
