package compare

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
)

// The fields of an instance group's spec that are compared by role.
const (
	imageField       = "image"
	machineTypeField = "machineType"
)

// roleOf uses the words of kops' flags. Its API has two names for the control plane.
func roleOf(group *node) string {
	role := strings.ToLower(group.text("spec", "role"))
	if role == "master" || role == "controlplane" {
		return "control-plane"
	}
	return role
}

// valuesByRole takes the groups as a list or as a mapping, and returns the distinct values of each role.
func valuesByRole(groups *node, field string) map[string][]string {
	values := map[string][]string{}
	for _, group := range slices.AppendSeq(slices.Clone(groups.items), maps.Values(groups.fields)) {
		role := roleOf(group)
		values[role] = sortedSet(append(values[role], group.text("spec", field)))
	}
	return values
}

func (f *facts) byRole(field string) fact[map[string][]string] {
	return factOf(valuesByRole(f.groups.value, field), f.groups.err)
}

func byRoleChanges(noun string) func(green, red map[string][]string) []Change {
	joined := func(byRole map[string][]string) map[string]string {
		texts := map[string]string{}
		for role, values := range byRole {
			texts[role+" "+noun] = strings.Join(values, ", ")
		}
		return texts
	}
	return func(green, red map[string][]string) []Change { return mapChanges(joined(green), joined(red)) }
}

// zones are named by the subnets on AWS, and by the instance groups on clouds whose subnets span a region.
func (f *facts) zones() fact[[]string] {
	var zones []string
	for _, subnet := range f.cluster.value.list("spec", "subnets") {
		zones = append(zones, subnet.text("zone"))
	}
	for _, group := range f.groups.value.list() {
		for _, zone := range group.list("spec", "zones") {
			zones = append(zones, zone.scalar)
		}
	}
	zones = sortedSet(zones)
	if len(zones) == 0 || len(zones) == 1 && zones[0] == "" {
		zones = sortedSet(strings.Split(f.metadata.value["zones"], ","))
	}
	zones = slices.DeleteFunc(zones, func(zone string) bool { return zone == "" })
	if len(zones) == 0 {
		return fact[[]string]{err: cmp.Or(f.cluster.err, f.groups.err, errors.New("no file names the zones"))}
	}
	return fact[[]string]{value: zones}
}

func zoneChanges(green, red []string) []Change {
	if slices.Equal(green, red) {
		return nil
	}
	return []Change{{string(Zones), strings.Join(green, ", "), strings.Join(red, ", ")}}
}
