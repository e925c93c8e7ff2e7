package compare

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// plainMask stands for redact.Mask while a file is parsed, because YAML reads its brackets as a list.
const plainMask = "KOPS_E2E_REDACTED"

// readObjects masks the file before it parses it, because a secret is told by the text around it.
func readObjects(dir fs.FS, name, kind string, redactor *redact.Redactor) (objects []*node, err error) {
	err = runfiles.ParseUpTo(maxYAMLSize, dir, name, func(data []byte) error {
		masked := strings.ReplaceAll(redactor.String(string(data)), redact.Mask, plainMask)
		documents, err := parseDocuments([]byte(masked), func(s string) string { return strings.ReplaceAll(s, plainMask, redact.Mask) })
		objects = slices.DeleteFunc(documents, func(n *node) bool { return n.text("kind") != kind || n.at("spec") == nil })
		if err == nil && len(objects) == 0 {
			return fmt.Errorf("it holds no %s", kind)
		}
		return err
	})
	return objects, err
}

func readCluster(dir fs.FS, redactor *redact.Redactor) (*node, error) {
	objects, err := readObjects(dir, "cluster.yaml", "Cluster", redactor)
	if err != nil {
		return nil, err
	}
	return objects[0], nil
}

func readGroups(dir fs.FS, redactor *redact.Redactor) (*node, error) {
	objects, err := readObjects(dir, "instancegroups.yaml", "InstanceGroup", redactor)
	return &node{items: objects}, err
}

// isPerRunKey reports whether a field or a label records which run this is, and not how it was set up.
func isPerRunKey(key string) bool {
	return key == "creationTimestamp" || key == "generation" || owner.Reserved(key) || prowLabel.MatchString(key)
}

var (
	// Each cloud allows other characters in a label.
	prowLabel = regexp.MustCompile(`^prow[._-]k8s[._-]io[/_-]`)
	bucketURL = regexp.MustCompile(`^\w+://([^/]+)`)
)

// placeholders replaces the values that differ between two runs of one job.
func (f *facts) placeholders() func(string) string {
	cluster, names := f.cluster.value, map[string]string{}
	if project := cluster.text("spec", "project"); project != "" {
		names[project] = "<project>"
	}
	for i, zone := range f.zones().value {
		names[kops.RegionOf(cluster.text("spec", "cloudProvider"), zone)] = "<region>"
		names[zone] = fmt.Sprintf("<zone%d>", i+1)
	}
	for _, store := range []string{cluster.text("spec", "serviceAccountIssuerDiscovery", "discoveryStore"), cluster.text("spec", "configBase")} {
		if m := bucketURL.FindStringSubmatch(store); m != nil {
			names[m[1]] = "<bucket>"
		}
	}
	name := cluster.text("metadata", "name")
	names[name], names[strings.ReplaceAll(name, ".", "-")] = "<cluster>", "<cluster>"
	delete(names, "")
	values := allKeys(names, nil)
	slices.SortStableFunc(values, func(a, b string) int { return len(b) - len(a) })
	return func(text string) string {
		for _, value := range values {
			text = replaceWord(text, value, names[value])
		}
		return text
	}
}

// replaceWord replaces word wherever no letter or digit touches it.
func replaceWord(text, word, with string) string {
	isInside := func(i int) bool {
		return i >= 0 && i < len(text) && (text[i] >= '0' && text[i] <= '9' || text[i]|0x20 >= 'a' && text[i]|0x20 <= 'z')
	}
	if !strings.Contains(text, word) {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], word) && !isInside(i-1) && !isInside(i+len(word)) {
			out.WriteString(with)
			i += len(word) - 1
		} else {
			out.WriteByte(text[i])
		}
	}
	return out.String()
}

func (f *facts) normalCluster() fact[*node] {
	if f.cluster.err != nil {
		return f.cluster
	}
	// Without its zones, the spec would seem to differ wherever it names one.
	if f.groups.err != nil && f.zones().err != nil {
		return f.groups
	}
	cluster := f.cluster.value.rewritten(f.placeholders(), isPerRunKey)
	spec := cluster.at("spec")
	// The version has its own part. The field may hold it as a URL.
	if version := plainVersion(lastSegment(spec.text("kubernetesVersion"))); version == plainVersion(f.versions[kubernetesVersion].value) {
		spec.drop("kubernetesVersion")
	}
	// The deployer opens these to the address of the machine that it runs on.
	for _, entry := range slices.Concat(spec.list("sshAccess"), spec.list("kubernetesApiAccess")) {
		if prefix, err := netip.ParsePrefix(entry.scalar); err == nil && prefix.IsSingleIP() {
			entry.scalar = "<address>"
		}
	}
	// kops names an etcd member after the last letter of its zone.
	for _, etcd := range spec.list("etcdClusters") {
		for _, member := range etcd.list("etcdMembers") {
			member.drop("name")
		}
	}
	return fact[*node]{value: cluster}
}

// normalGroups returns the groups as the fields of a mapping, by name. The cluster's spec says what to replace in them.
func (f *facts) normalGroups() fact[*node] {
	if err := cmp.Or(f.groups.err, f.cluster.err); err != nil {
		return fact[*node]{err: err}
	}
	byName := &node{fields: map[string]*node{}}
	for _, group := range f.groups.value.rewritten(f.placeholders(), isPerRunKey).items {
		byName.fields[group.text("metadata", "name")] = group
		group.drop("kind")
		group.at("metadata").drop("name")
	}
	return fact[*node]{value: byName}
}

// groupChanges leaves out an image or a machine type that all the groups of a role share in each run, because
// Machines has that change.
func groupChanges(green, red *node) []Change {
	for _, field := range []string{imageField, machineTypeField} {
		g := valuesByRole(green, field)
		r := valuesByRole(red, field)
		for name, before := range green.fields {
			after, role := red.fields[name], roleOf(before)
			if after != nil && roleOf(after) == role && len(g[role]) == 1 && len(r[role]) == 1 {
				before.at("spec").drop(field)
				after.at("spec").drop(field)
			}
		}
	}
	return treeChanges(green, red)
}
