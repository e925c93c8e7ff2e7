package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

const (
	// driverTag is on each snapshot that the EBS CSI driver creates.
	driverTag = "CSIVolumeSnapshotName"
	// noVolume is the source that EC2 gives for a copy of a snapshot.
	noVolume = "vol-ffffffff"
	// maxFilterValues is the most that one call to EC2 takes.
	maxFilterValues = 200
)

func listSnapshots(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	// sources has the volume of each snapshot that may be deleted so far.
	sources := map[string]string{}
	found, err := listEC2(s, "snap-",
		func(c *ec2.Client, by []types.Filter) ([]types.Snapshot, error) {
			return allPages(ctx, ec2.NewDescribeSnapshotsPaginator(c, &ec2.DescribeSnapshotsInput{Filters: by, OwnerIds: []string{"self"}, MaxResults: pageSize}),
				func(p *ec2.DescribeSnapshotsOutput) []types.Snapshot { return p.Snapshots })
		},
		func(c *ec2.Client, x types.Snapshot) sweep.Resource {
			r := ec2Resource(x.SnapshotId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.DeleteSnapshot(ctx, &ec2.DeleteSnapshotInput{SnapshotId: x.SnapshotId}))
			})
			byPolicy := s.Snapshots.KeepReason(r.Tags, aws.ToTime(x.StartTime), r.ID, r.Tags[driverTag])
			why := cmp.Or(backupReason(r.Tags), byPolicy, s.foreignTagReason(r.Tags))
			if why == "" && s.Foreign != nil && s.Foreign(r) {
				why = "another run made it"
			}
			if why != "" {
				return unrelated(r, why)
			}
			sources[r.ID] = aws.ToString(x.VolumeId)
			return r
		})
	if err != nil {
		return nil, err
	}
	foreign, err := s.foreignVolumes(ctx, slices.Compact(slices.Sorted(maps.Values(sources))))
	if err != nil {
		return nil, err
	}
	for i, r := range found {
		volume := sources[r.ID]
		if volume == noVolume {
			found[i] = unrelated(r, "it is a copy of another snapshot")
		} else if foreign[volume] {
			found[i] = unrelated(r, "its volume "+volume+" is not the cluster's alone")
		}
	}
	return found, nil
}

// backupReason says why a snapshot may be a backup, or returns "" for one of the EBS CSI
// driver's. Backup tools copy a volume's tags to its snapshots, the cluster's among them.
func backupReason(tags map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if strings.HasPrefix(key, "velero.io/") || strings.HasPrefix(key, "aws:backup:") {
			return "it is a backup, tagged " + key
		}
	}
	if _, ok := tags[driverTag]; !ok {
		return "the EBS CSI driver did not make it, so it may be a backup"
	}
	return ""
}

// foreignTagReason names a tag that the cluster's EBS CSI driver would not have put on a snapshot, or returns "".
// The driver sets its own tags and the cluster's cloud labels, which include the run's.
func (s *scope) foreignTagReason(tags map[string]string) string {
	byDriver := []string{driverTag, "Name", "ebs.csi.aws.com/cluster", "ebs.csi.aws.com/cluster-name", legacyTag, clusterTagPrefix + s.Cluster}
	run, _ := owner.Read(tags)
	ofRun := run.Tags()
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		_, byRun := ofRun[key]
		label, isLabel := s.Labels[key]
		switch {
		case key == legacyTag && tags[key] != s.Cluster:
		case slices.Contains(byDriver, key), isLabel && label == tags[key]:
			continue
		case byRun, key == owner.UpstreamJobTag, key == owner.KeepTag:
			continue
		}
		return "its tag " + key + " is not known to be the cluster's"
	}
	return ""
}

// foreignVolumes returns those of the volumes that exist and are not the cluster's alone. Neither kops nor the
// sweeper deletes such a volume, so the answer does not depend on how far the deletion has come.
func (s *scope) foreignVolumes(ctx context.Context, ids []string) (map[string]bool, error) {
	client := ec2.NewFromConfig(s.cfg)
	foreign := map[string]bool{}
	for batch := range slices.Chunk(ids, maxFilterValues) {
		volumes, err := describeVolumes(ctx, client, EC2Filter("volume-id", batch...))
		if err != nil {
			return nil, err
		}
		for _, volume := range volumes {
			r := ec2Resource(volume.VolumeId, volume.Tags, nil)
			owned, keepReason := ownership(r.Tags, s.Cluster)
			foreign[r.ID] = !owned || keepReason != ""
		}
	}
	return foreign, nil
}
