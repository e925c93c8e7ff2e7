package moto

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// ReadState returns the present state.
func ReadState(ctx context.Context) (emulated.State, error) {
	var answer struct {
		emulated.State
		Instances []struct {
			emulated.Instance
			ImageOwner string
			Tags       map[string]string
		}
	}
	err := call(ctx, "state", nil, &answer)
	for _, i := range answer.Instances {
		i.Cluster, i.Group, i.Role = i.Tags["KubernetesCluster"], i.Tags["kops.k8s.io/instancegroup"], emulated.RoleOf(i.Tags, "k8s.io/role/")
		i.BootID, i.ProviderID, i.SSHUser = i.ID, "aws:///"+i.Zone+"/"+i.ID, cmp.Or(imageUsers[i.ImageOwner], "ec2-user")
		answer.State.Instances = append(answer.State.Instances, i.Instance)
	}
	return answer.State, err
}

// imageUsers maps an image publisher's AWS account to the SSH user of its images.
var imageUsers = map[string]string{
	"099720109477": "ubuntu", "136693071363": "admin", "075585003325": "core", "792107900819": "rocky",
}

// Inventory lists everything in the account, sorted.
func Inventory(ctx context.Context) ([]emulated.Resource, error) {
	var resources []emulated.Resource
	err := call(ctx, "inventory", nil, &resources)
	slices.SortFunc(resources, func(a, b emulated.Resource) int { return strings.Compare(a.String(), b.String()) })
	return resources, err
}

// Cloud is moto as an emulated.Cloud.
type Cloud struct{}

// ReadState implements emulated.Cloud.
func (Cloud) ReadState(ctx context.Context) (emulated.State, error) { return ReadState(ctx) }

// Inventory lists everything in the account.
func (Cloud) Inventory(ctx context.Context) ([]emulated.Resource, error) { return Inventory(ctx) }

// ReadFile implements emulated.Cloud.
func (Cloud) ReadFile(ctx context.Context, region, url string) ([]byte, error) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
	object, err := s3.NewFromConfig(Config(region)).GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key})
	if err != nil {
		return nil, err
	}
	defer object.Body.Close()
	return io.ReadAll(object.Body)
}

// WriteRecords implements emulated.Cloud.
func (Cloud) WriteRecords(ctx context.Context, region, zoneID string, records []emulated.Record) error {
	var changes []types.Change
	for _, r := range records {
		set := &types.ResourceRecordSet{Name: &r.Name, Type: types.RRType(r.Type), TTL: new(int64(r.TTL))}
		for _, value := range r.Values {
			set.ResourceRecords = append(set.ResourceRecords, types.ResourceRecord{Value: &value})
		}
		changes = append(changes, types.Change{Action: types.ChangeActionUpsert, ResourceRecordSet: set})
	}
	_, err := route53.NewFromConfig(Config(region)).ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{
		HostedZoneId: &zoneID, ChangeBatch: &types.ChangeBatch{Changes: changes},
	})
	return err
}

// Reclaim implements emulated.Cloud.
func (Cloud) Reclaim(ctx context.Context, instance emulated.Instance, notice time.Duration) error {
	return call(ctx, "reclaim", struct {
		ID            string
		NoticeSeconds float64
	}{instance.ID, notice.Seconds()}, &struct{}{})
}
