package test

import (
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
)

// A lateEnd delays the end of a request's body by a second, or until the response arrives.
type lateEnd struct {
	answered context.Context
	outrun   chan bool
}

func (e lateEnd) Read([]byte) (int, error) {
	e.outrun <- poll.Sleep(e.answered, time.Second) != nil
	return 0, io.EOF
}

func TestMotoAnswersOnlyOnceTheRequestIsRead(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const noChange = "{}"
		answered, answer := context.WithCancel(w.ctx)
		end := lateEnd{answered, make(chan bool, 1)}
		request := must(http.NewRequestWithContext(w.ctx, http.MethodPost, "http://moto/_sandbox/settings", io.MultiReader(strings.NewReader(noChange), end)))(w)
		request.ContentLength = int64(len(noChange))
		response, err := moto.Transport{}.RoundTrip(request)
		answer()
		w.check(err)
		defer response.Body.Close()
		if outrun := <-end.outrun; outrun || response.StatusCode != http.StatusOK {
			w.Errorf("the answer is %s; it came before the request's end was read: %t", response.Status, outrun)
		}
	})
}

func TestMotoIsAsStrictAsAWS(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		m := w.maker("strict", map[string]string{"team": "blue"}).network()
		expectCode := func(what string, err error, want string) {
			w.Helper()
			if awscloud.ErrorCode(err) != want || want == "" && err != nil {
				w.Errorf("%s: %v, want %q", what, err, want)
			}
		}

		launch := func(protected bool) string {
			return *must(m.ec2.RunInstances(w.ctx, &ec2.RunInstancesInput{
				ImageId: new("ami-12345678"), MinCount: aws.Int32(1), MaxCount: aws.Int32(1), SubnetId: m.subnet, DisableApiTermination: &protected,
			}))(w).Instances[0].InstanceId
		}
		protect := func(id string, protected bool) {
			must(m.ec2.ModifyInstanceAttribute(w.ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &id, DisableApiTermination: &ec2types.AttributeBooleanValue{Value: &protected}}))(w)
		}
		terminate := func(ids ...string) error {
			return awscloud.ErrorOf(m.ec2.TerminateInstances(w.ctx, &ec2.TerminateInstancesInput{InstanceIds: ids}))
		}
		plain, protected := launch(false), launch(true)
		expectCode("an instance that was launched protected", terminate(plain, protected), "OperationNotPermitted")
		w.expectCount("instance", 2)
		protect(plain, true)
		protect(protected, false)
		expectCode("an instance that was protected later", terminate(plain), "OperationNotPermitted")
		expectCode("an instance that is no longer protected", terminate(protected), "")

		snapshot := &ec2.DeleteSnapshotInput{SnapshotId: must(m.ec2.CreateSnapshot(w.ctx, &ec2.CreateSnapshotInput{VolumeId: m.volume()}))(w).SnapshotId}
		image := must(m.ec2.RegisterImage(w.ctx, &ec2.RegisterImageInput{Name: new("image"), BlockDeviceMappings: []ec2types.BlockDeviceMapping{
			{DeviceName: new("/dev/xvda"), Ebs: &ec2types.EbsBlockDevice{SnapshotId: snapshot.SnapshotId}},
		}}))(w)
		expectCode("the snapshot of an image", awscloud.ErrorOf(m.ec2.DeleteSnapshot(w.ctx, snapshot)), "InvalidSnapshot.InUse")
		must(m.ec2.DeregisterImage(w.ctx, &ec2.DeregisterImageInput{ImageId: image.ImageId}))(w)
		expectCode("the snapshot of an image that is gone", awscloud.ErrorOf(m.ec2.DeleteSnapshot(w.ctx, snapshot)), "")

		m.bucket("team")
		put := func(key string, ifNoneMatch, ifMatch *string) (*s3.PutObjectOutput, error) {
			return s3.NewFromConfig(w.gateway()).PutObject(w.ctx, &s3.PutObjectInput{Bucket: new("team"), Key: &key, Body: strings.NewReader(*m.name()), IfNoneMatch: ifNoneMatch, IfMatch: ifMatch})
		}
		first := must(put("lock", new("*"), nil))(w).ETag
		expectCode("If-None-Match on a key that exists", awscloud.ErrorOf(put("lock", new("*"), nil)), "PreconditionFailed")
		expectCode("If-Match with the present tag", awscloud.ErrorOf(put("lock", nil, first)), "")
		expectCode("If-Match with an old tag", awscloud.ErrorOf(put("lock", nil, first)), "PreconditionFailed")
		expectCode("If-Match on a missing key", awscloud.ErrorOf(put("missing", nil, first)), "NoSuchKey")

		for _, kind := range slices.Sorted(maps.Keys(recipes)) {
			if kind != "autoscaling-group" && kind != "internet-gateway" { // These would add a template and a VPC.
				recipes[kind](m)
			}
		}
		var kinds []string
		for _, tag := range must(m.ec2.DescribeTags(w.ctx, &ec2.DescribeTagsInput{Filters: []ec2types.Filter{awscloud.EC2Filter("resource-type", "vpc", "launch-template")}}))(w).Tags {
			kinds = append(kinds, string(tag.ResourceType))
		}
		w.matches("the kinds that DescribeTags lists", strings.Join(kinds, " "), `^vpc launch-template$`)

		for team, want := range map[string]int{"blue": 1, "red": 0} {
			filtered := &ec2.DescribeEgressOnlyInternetGatewaysInput{Filters: []ec2types.Filter{awscloud.EC2Filter("tag:team", team)}}
			if got := len(must(m.ec2.DescribeEgressOnlyInternetGateways(w.ctx, filtered))(w).EgressOnlyInternetGateways); got != want {
				w.Errorf("the team %s has %d egress-only gateways, want %d", team, got, want)
			}
		}

		for _, name := range []string{"kubernetes.a-12:34", "kubernetes.ab-12:34"} {
			must(m.ec2.CreateKeyPair(w.ctx, &ec2.CreateKeyPairInput{KeyName: &name, KeyType: "ed25519"}))(w)
		}
		pairs := must(m.ec2.DescribeKeyPairs(w.ctx, &ec2.DescribeKeyPairsInput{Filters: []ec2types.Filter{awscloud.EC2Filter("key-name", "kubernetes.a-*")}}))(w).KeyPairs
		if len(pairs) != 1 || *pairs[0].KeyName != "kubernetes.a-12:34" {
			w.Errorf("a key-name filter found %d key pairs, want the first", len(pairs))
		}

		identity := iam.NewFromConfig(m.cfg)
		arn := must(identity.ListOpenIDConnectProviders(w.ctx, nil))(w).OpenIDConnectProviderList[0].Arn
		provider := must(identity.GetOpenIDConnectProvider(w.ctx, &iam.GetOpenIDConnectProviderInput{OpenIDConnectProviderArn: arn}))(w)
		if len(provider.Tags) != 1 || aws.ToString(provider.Tags[0].Value) != "blue" || len(provider.ThumbprintList) != 1 {
			w.Errorf("the OIDC provider is %+v", provider)
		}
	})
}
