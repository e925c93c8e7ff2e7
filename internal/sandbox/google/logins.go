package google

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
)

const ubuntuLicense = linkPrefix + "projects/ubuntu-os-cloud/global/licenses/ubuntu-2404-lts"

// bootDisks returns the boot disk that an instance gets from its template's, with the licence of an Ubuntu image.
func bootDisks(template []*compute.AttachedDisk) []*compute.AttachedDisk {
	if len(template) == 0 || template[0].InitializeParams == nil {
		return nil
	}
	disk := &compute.AttachedDisk{Boot: true}
	if strings.HasPrefix(path.Base(template[0].InitializeParams.SourceImage), "ubuntu") {
		disk.Licenses = []string{ubuntuLicense}
	}
	return []*compute.AttachedDisk{disk}
}

// loginOf returns the first entry of ssh-keys whose user the guest agent can create. Ubuntu has a group named admin,
// so that user cannot be created there: https://github.com/kubernetes/kops/issues/16175.
func loginOf(instance *compute.Instance) (user, key string) {
	isUbuntu := len(instance.Disks) > 0 && slices.Contains(instance.Disks[0].Licenses, ubuntuLicense)
	for line := range strings.Lines(metadataOf(instance, "ssh-keys")) {
		user, key, isEntry := strings.Cut(line, ":")
		if isEntry && (user != "admin" || !isUbuntu) {
			return user, strings.TrimSpace(key)
		}
	}
	return "", ""
}

// setMetadata replaces all of an instance's metadata.
func (c *computeAPI) setMetadata(r *resource, req request) (any, error) {
	var wanted compute.Metadata
	err := req.decode(&wanted)
	if err != nil {
		return nil, err
	}
	instance := as[compute.Instance](r)
	if instance.Metadata != nil && wanted.Fingerprint != instance.Metadata.Fingerprint {
		return nil, &apiError{http.StatusPreconditionFailed, "conditionNotMet", "Supplied fingerprint does not match current metadata fingerprint."}
	}
	wanted.Fingerprint = fmt.Sprint("after-", c.serial)
	instance.Metadata = &wanted
	return c.changed(r, "setMetadata", nil)
}
