package gce

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// Before 1.37, kops gives the SSH key to kopsUser, which the guest agent cannot create on Ubuntu:
// https://github.com/kubernetes/kops/issues/16175.
const (
	kopsUser   = "admin"
	ubuntuUser = "ubuntu"
	sshKeysKey = "ssh-keys"
)

// guestAgentDelay lets a machine's guest agent, which watches the metadata, install a new key.
const guestAgentDelay = 2 * time.Second

// AddLogin gives kops' SSH keys to Ubuntu's own user on the running machines that lack them. It returns that
// user, or "" if there was no such machine. It changes neither the templates nor the project.
func (g gce) AddLogin(ctx context.Context, cluster cloud.Cluster) (user string, err error) {
	api, err := g.connection.Services(ctx)
	if err != nil {
		return "", err
	}
	changed, err := inspector{g.connection, cluster}.selectRunning(ctx, addUbuntuKeys)
	if err != nil {
		return "", fmt.Errorf("listing instances: %w", err)
	}
	if len(changed) == 0 {
		return "", nil
	}
	var group errgroup.Group
	group.SetLimit(16)
	for _, instance := range changed {
		group.Go(func() error { return saveMetadata(ctx, api.Compute, cluster.Project, instance) })
	}
	err = group.Wait()
	if err != nil {
		return "", err
	}
	return ubuntuUser, poll.Sleep(ctx, guestAgentDelay)
}

// addUbuntuKeys edits an instance's metadata in memory, and reports whether that was needed. The new entries come
// first, since readers of kops' dump take the first entry's user.
func addUbuntuKeys(instance *compute.Instance) bool {
	i := slices.IndexFunc(instance.Metadata.Items, func(item *compute.MetadataItems) bool { return item.Key == sshKeysKey })
	if i < 0 || !runsUbuntu(instance) {
		return false
	}
	entries := strings.Split(metadataValue(instance.Metadata, sshKeysKey), "\n")
	var added []string
	for _, entry := range entries {
		key, isKops := strings.CutPrefix(entry, kopsUser+":")
		wanted := ubuntuUser + ":" + strings.TrimSpace(key)
		if isKops && !slices.Contains(entries, wanted) {
			added = append(added, wanted)
		}
	}
	instance.Metadata.Items[i].Value = new(strings.Join(slices.Concat(added, entries), "\n"))
	return len(added) > 0
}

// runsUbuntu goes by the boot disk's licences, which an image that is derived from Ubuntu's keeps.
func runsUbuntu(instance *compute.Instance) bool {
	isUbuntus := func(license string) bool { return strings.HasPrefix(path.Base(license), "ubuntu") }
	return slices.ContainsFunc(instance.Disks, func(disk *compute.AttachedDisk) bool {
		return disk.Boot && slices.ContainsFunc(disk.Licenses, isUbuntus)
	})
}

func saveMetadata(ctx context.Context, c *compute.Service, project string, instance *compute.Instance) error {
	op, err := withRetries(ctx, c.Instances.SetMetadata(project, path.Base(instance.Zone), instance.Name, instance.Metadata).Context(ctx).Do)
	if err == nil {
		err = awaitOperation(ctx, c, project, op)
	}
	if err != nil && !isNotFound(err) {
		return fmt.Errorf("giving the SSH key to %s on %s: %w", ubuntuUser, instance.Name, err)
	}
	return nil
}
