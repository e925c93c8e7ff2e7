package gce

import (
	"testing"

	"google.golang.org/api/compute/v1"
)

func TestOnlyUbuntuWithKopsOldUserGetsAKey(t *testing.T) {
	for _, c := range []struct{ license, keys, want string }{
		{"ubuntu-2404-lts", "admin: ssh-rsa A\nkim:ssh-rsa B", "ubuntu:ssh-rsa A\nadmin: ssh-rsa A\nkim:ssh-rsa B"},
		{"ubuntu-2404-lts", "ubuntu:ssh-rsa A\nadmin: ssh-rsa A", "ubuntu:ssh-rsa A\nadmin: ssh-rsa A"},
		{"ubuntu-2404-lts", "ubuntu: ssh-rsa A", "ubuntu: ssh-rsa A"},
		{"debian-12-bookworm", "admin: ssh-rsa A", "admin: ssh-rsa A"},
	} {
		instance := &compute.Instance{
			Disks:    []*compute.AttachedDisk{{Boot: true, Licenses: []string{"projects/p/global/licenses/" + c.license}}},
			Metadata: &compute.Metadata{Items: []*compute.MetadataItems{{Key: sshKeysKey, Value: new(c.keys)}}},
		}
		changed := addUbuntuKeys(instance)
		got := metadataValue(instance.Metadata, sshKeysKey)
		if got != c.want || changed != (c.want != c.keys) {
			t.Errorf("%q on %s: got %q, changed: %v", c.keys, c.license, got, changed)
		}
	}
}
