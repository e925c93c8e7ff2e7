package kops

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// allowDowngrade is always given, because CI builds do not sort by age, and kops refuses a cluster that a
// "newer" one has updated.
const allowDowngrade = "--allow-kops-downgrade"

// SetKubernetes changes the spec's Kubernetes to a version, or to the URL of a build.
func (c Commands) SetKubernetes(version string) []string {
	return c.on("edit", "cluster", "--set=cluster.spec.kubernetesVersion="+version)
}

// PreviewUpgrade is Preview for a cluster that another version of kops may have made.
func (c Commands) PreviewUpgrade() []string { return c.on("update", "cluster", allowDowngrade) }

// Upgrade returns the commands that apply the spec to a running cluster and replace its machines. They leave the
// kubeconfig alone. `kops reconcile` takes no flags of `kops rolling-update`, so with any it is spelled out.
func (c Commands) Upgrade(rollingUpdateFlags Flags) [][]string {
	if c.Version.has(reconcile) && len(rollingUpdateFlags) == 0 {
		return [][]string{c.on("reconcile", "cluster", "--yes", allowDowngrade)}
	}
	update := c.on("update", "cluster", "--yes", "--create-kube-config=false", allowDowngrade)
	roll := slices.Concat(c.on("rolling-update", "cluster", "--yes"), rollingUpdateFlags)
	var all [][]string
	if c.Version.has(reconcile) { // A new worker must not meet an old API server.
		controlPlane := []string{"--instance-group-roles=control-plane,apiserver"}
		all = append(all, slices.Concat(update, controlPlane), slices.Concat(roll, controlPlane))
	}
	all = append(all, update, roll)
	if c.Version.has(prune) {
		all = append(all, slices.Concat(update, []string{"--prune"}))
	}
	return all
}

// CheckRollingUpdate fails if `kops rolling-update cluster` refuses the flags. It changes nothing.
func (c Client) CheckRollingUpdate(ctx context.Context, flags Flags) error {
	_, err := c.output(ctx, slices.Concat([]string{"rolling-update", "cluster"}, flags, []string{"--help"}))
	return err
}

// ReadChanges returns what `kops update cluster` would do, such as "modify LaunchTemplate/nodes.example.com".
func (c Client) ReadChanges(ctx context.Context) ([]string, error) {
	out, err := c.output(ctx, c.PreviewUpgrade())
	if err != nil {
		return nil, err
	}
	return parseChanges(string(out))
}

var (
	changesHeading = regexp.MustCompile(`^(?:Will|Items will be) (create|modify|delete)`)
	// A task's fields follow it on lines that hold a tab.
	changedTask = regexp.MustCompile(`^  [A-Z][^\t]*$`)
)

func parseChanges(preview string) (changes []string, err error) {
	var action string
	var upToDate bool
	for line := range strings.Lines(preview) {
		line = strings.TrimRight(line, "\r\n")
		if m := changesHeading.FindStringSubmatch(line); m != nil {
			action = m[1]
		} else if action != "" && changedTask.MatchString(line) {
			changes = append(changes, action+" "+strings.Join(strings.Fields(line), " "))
		}
		upToDate = upToDate || line == "No changes need to be applied"
	}
	if len(changes) == 0 && !upToDate {
		return nil, errors.New("kops' preview neither lists a change nor says that there is none")
	}
	return changes, nil
}
