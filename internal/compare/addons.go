package compare

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
)

const (
	clusterInfo     = "cluster-info"
	systemNamespace = "kube-system"
	// maxNamespaces bounds the requests for a remote run.
	maxNamespaces = 30
)

// addons holds the images in each list of workloads, such as "kube-system/daemonsets".
type addons struct {
	lists map[string]fact[map[string]string]
	// incomplete says why namespaces may be missing.
	incomplete error
}

// testNamespace matches the namespaces that the e2e framework and ClusterLoader make.
var testNamespace = regexp.MustCompile(`-\d+$`)

func readAddons(dir fs.FS) (addons, error) {
	entries, err := fs.ReadDir(dir, clusterInfo)
	if errors.Is(err, fs.ErrNotExist) {
		return addons{}, fmt.Errorf("there is no %s", clusterInfo)
	}
	a := addons{lists: map[string]fact[map[string]string]{}}
	namespaces := []string{systemNamespace}
	if err != nil {
		a.incomplete = fmt.Errorf("only %s was read: %w", systemNamespace, err)
	}
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && name != systemNamespace && !testNamespace.MatchString(name) {
			namespaces = append(namespaces, name)
		}
	}
	if len(namespaces) > maxNamespaces {
		a.incomplete = fmt.Errorf("only %d of %d namespaces were read", maxNamespaces, len(namespaces))
		namespaces = namespaces[:maxNamespaces]
	}
	for _, namespace := range namespaces {
		for _, resource := range []string{"daemonsets", "deployments"} {
			images, err := readImages(dir, namespace, resource)
			// A namespace may have a folder only for its pods' logs.
			if namespace == systemNamespace || !errors.Is(err, fs.ErrNotExist) {
				a.lists[namespace+"/"+resource] = factOf(images, err)
			}
		}
	}
	return a, nil
}

// readImages returns the images by NAMESPACE/WORKLOAD/CONTAINER.
func readImages(dir fs.FS, namespace, resource string) (map[string]string, error) {
	var list *node
	var first error
	// The file's name depends on the version of kops, and the last is that of kubectl cluster-info dump.
	for _, name := range []string{"apps." + resource, resource + ".apps", resource} {
		err := runfiles.ParseUpTo(maxYAMLSize, dir, path.Join(clusterInfo, namespace, name+".yaml"), func(data []byte) error {
			documents, err := parseDocuments(data, strings.Clone)
			if err != nil {
				return err
			}
			// The kind comes after the items, so a truncated file lacks it.
			if len(documents) == 0 || !strings.HasSuffix(documents[0].text("kind"), "List") {
				return errors.New("it is not a whole list")
			}
			list = documents[0]
			return nil
		})
		if err == nil {
			return imagesIn(list, namespace), nil
		}
		first = cmp.Or(first, err)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	}
	return nil, first
}

func imagesIn(list *node, namespace string) map[string]string {
	images := map[string]string{}
	for _, item := range list.list("items") {
		pod := item.at("spec", "template", "spec")
		for _, container := range slices.Concat(pod.list("initContainers"), pod.list("containers")) {
			images[label(namespace, "/", item.text("metadata", "name"), "/", container.text("name"))] = container.text("image")
		}
	}
	return images
}

// kopsImageTag matches kops' version as a tag, which has a dash for the plus sign.
var kopsImageTag = regexp.MustCompile(`:(\d+\.\d+\.\d+(?:-(?:alpha|beta)\.\d+)?)(?:-([\w.-]+))?(?:@|$)`)

// kopsVersion is the version of kops-controller, which is that of the kops that last updated the cluster, or "".
func (a addons) kopsVersion() string {
	m := kopsImageTag.FindStringSubmatch(a.lists[systemNamespace+"/daemonsets"].value[systemNamespace+"/kops-controller/kops-controller"])
	if m == nil {
		return ""
	}
	return strings.TrimSuffix(m[1]+"+"+m[2], "+")
}

func addonChanges(green, red addons) (changes []Change, gaps []string) {
	gaps = reasons(green.incomplete, red.incomplete)
	for _, name := range allKeys(green.lists, red.lists) {
		g, inGreen := green.lists[name]
		r, inRed := red.lists[name]
		// A dump that stopped early also lacks a namespace, so its workloads do not count as removed.
		if missing := fmt.Errorf("%s has no %s", clusterInfo, name); !inGreen && len(r.value) > 0 {
			g.err = missing
		} else if !inRed && len(g.value) > 0 {
			r.err = missing
		}
		if unknown := reasons(g.err, r.err); len(unknown) > 0 {
			gaps = append(gaps, unknown...)
		} else {
			changes = append(changes, mapChanges(g.value, r.value)...)
		}
	}
	return changes, gaps
}
