package deployer

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
)

// zonesFixedBy says how the job has chosen the cluster's zones, or returns "" if the deployer's choice decided them.
func zonesFixedBy(s *run.State) string {
	switch p := s.Plan; {
	case len(p.GivenZones) > 0:
		return "--create-args names the zones"
	case len(s.Record().Subnets) > 0:
		return "--create-args names the subnets"
	}
	var used []string
	for _, subnet := range s.Spec.Spec.Subnets {
		used = append(used, subnet.Zone)
	}
	for _, group := range s.Groups {
		used = append(used, group.Spec.Zones...)
	}
	for _, zone := range used {
		if zone != "" && !slices.Contains(s.Resolved.Zones, zone) {
			return "the job's spec has the zone " + zone + ", which the deployer did not pick"
		}
	}
	// The job may name the very zone that the deployer picked.
	for _, in := range specInputs(s.Plan) {
		for _, zone := range s.Resolved.Zones {
			if strings.Contains(in.text, zone) {
				return in.name + " names the zone " + zone
			}
		}
	}
	return ""
}

// regionFixedBy says what ties the cluster to its region, or returns "". A store does not, since kops reads a bucket from any region.
func regionFixedBy(s *run.State) string {
	p, rec := s.Plan, s.Record()
	if s.Resolved.OnlyRegion != "" {
		return s.WhyOnlyRegion()
	}
	if rec.Network != "" {
		return "--create-args names the network"
	}
	for _, in := range specInputs(p) {
		if strings.Contains(in.text, rec.Region) {
			return in.name + " names the region " + rec.Region
		}
		if pattern := p.Traits.RegionalID; pattern != nil && pattern.MatchString(in.text) {
			return in.name + " names " + pattern.FindString(in.text) + ", which exists only in " + rec.Region
		}
	}
	return ""
}

// A specInput is text of the job's that goes into the cluster's spec.
type specInput struct{ name, text string }

func specInputs(p *plan.Plan) []specInput {
	inputs := []specInput{
		{"--create-args", strings.Join(p.Create.Without("name", "state", "discovery-store", "cloud-labels"), " ")},
		{"--admin-access", p.AdminAccess},
		{"--control-plane-instance-group-overrides", strings.Join(p.ControlPlaneInstanceGroupOverrides, " ")},
		{"--node-instance-group-overrides", strings.Join(p.NodeInstanceGroupOverrides, " ")},
	}
	if p.TemplatePath == "" {
		return inputs
	}
	template := readTemplate(p.TemplatePath)
	inputs = append(inputs, specInput{"the template", template})
	for _, entry := range p.Environ {
		// A template reads a variable with env "NAME".
		if name, value, _ := strings.Cut(entry, "="); strings.Contains(template, `env "`+name+`"`) {
			inputs = append(inputs, specInput{"the template's variable " + name, value})
		}
	}
	return inputs
}

// readTemplate returns the text of a file, or of those in a directory. kops has read them already, so it ignores errors.
func readTemplate(root string) string {
	var text strings.Builder
	if target, err := filepath.EvalSymlinks(root); err == nil {
		root = target
	}
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		text.Write(data)
		return nil
	})
	return text.String()
}
