package gce

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// snapshotRules are the part of ownership that decides about snapshots.
type snapshotRules struct{ ownership }

// findSnapshots also goes by the source disk and the API server, because the CSI driver does not give a snapshot the cluster's label.
func (o snapshotRules) findSnapshots() {
	for _, it := range o.items[snapshots] {
		_, hasContent := o.origin.policies.Deletes[it.name()]
		ofCluster := hasContent || o.hasLabel(it) || slices.ContainsFunc(it.used(disks), o.isDecided) || o.proved.has(o.cluster, it)
		switch {
		case !ofCluster:
		case !isByDriver(it):
			o.keep(it, "the CSI driver did not create it, so it may be a backup")
		default:
			byPolicy := o.origin.policies.KeepReason(it.labels, it.created, it.name())
			o.claimUnless(it, cmp.Or(byPolicy, o.foreignLabelReason(it), o.foreignDiskReason(it)))
		}
	}
}

func isByDriver(snapshot item) bool {
	id, hasPrefix := strings.CutPrefix(snapshot.name(), "snapshot-")
	return hasPrefix && uuid.MatchString(id) && !snapshot.automatic
}

// foreignLabelReason needs no list of the driver's labels: it sets only those of the snapshot's class.
func (o snapshotRules) foreignLabelReason(snapshot item) string {
	for _, key := range slices.Sorted(maps.Keys(snapshot.labels)) {
		isOwn := key == owner.KeepTag || key == kopsClusterLabel && o.hasLabel(snapshot)
		if !isOwn {
			return "its label " + key + " is not the cluster's"
		}
	}
	return ""
}

// foreignDiskReason accepts a disk that is gone, since neither kops nor the sweeper deletes a foreign one.
func (o snapshotRules) foreignDiskReason(snapshot item) string {
	for _, disk := range snapshot.used(disks) {
		if !o.owns(disk) && !o.isGone(disk, snapshot) {
			return "its disk " + disk.Name() + " is not the cluster's alone"
		}
	}
	return ""
}

// isGone reports whether a snapshot's disk is known to be deleted. The listing does not show another project's.
func (o ownership) isGone(disk resourceLink, snapshot item) bool {
	project, _, _ := strings.Cut(string(snapshot.link), "/global/")
	return strings.HasPrefix(string(disk), project+"/") && !o.exists(disk)
}
