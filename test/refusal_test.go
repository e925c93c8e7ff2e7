package test

import (
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
)

func TestGeneralFaultsAnswerAsAWSDoes(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		cfg, bucket := w.gateway(), aws.String("team")
		cfg.RetryMaxAttempts = 1
		w.maker("", nil).bucket(*bucket)
		store := s3.NewFromConfig(cfg)
		headBucket := func() error { return awscloud.ErrorOf(store.HeadBucket(w.ctx, &s3.HeadBucketInput{Bucket: bucket})) }
		retried := func(err error) bool { return retry.NewStandard().IsErrorRetryable(err) }
		for _, c := range []struct {
			name   string
			status int
			code   string
			call   func() error
		}{
			{"ec2:DescribeVpcs", 403, "UnauthorizedOperation", func() error { return awscloud.ErrorOf(ec2.NewFromConfig(cfg).DescribeVpcs(w.ctx, nil)) }},
			{"autoscaling:DescribeAutoScalingGroups", 403, "AccessDenied", func() error {
				return awscloud.ErrorOf(autoscaling.NewFromConfig(cfg).DescribeAutoScalingGroups(w.ctx, nil))
			}},
			{"elasticloadbalancing:DescribeLoadBalancers", 403, "AccessDenied", func() error { return awscloud.ErrorOf(elb.NewFromConfig(cfg).DescribeLoadBalancers(w.ctx, nil)) }},
			{"elasticloadbalancing:DescribeTargetGroups", 403, "AccessDenied", func() error { return awscloud.ErrorOf(elbv2.NewFromConfig(cfg).DescribeTargetGroups(w.ctx, nil)) }},
			{"iam:ListRoles", 403, "AccessDenied", func() error { return awscloud.ErrorOf(iam.NewFromConfig(cfg).ListRoles(w.ctx, nil)) }},
			{"sts:GetCallerIdentity", 403, "AccessDenied", func() error { return awscloud.ErrorOf(sts.NewFromConfig(cfg).GetCallerIdentity(w.ctx, nil)) }},
			{"route53:ListHostedZones", 403, "AccessDenied", func() error { return awscloud.ErrorOf(route53.NewFromConfig(cfg).ListHostedZones(w.ctx, nil)) }},
			{"sqs:ListQueues", 403, "AccessDenied", func() error { return awscloud.ErrorOf(sqs.NewFromConfig(cfg).ListQueues(w.ctx, nil)) }},
			{"events:ListRules", 400, "AccessDeniedException", func() error { return awscloud.ErrorOf(eventbridge.NewFromConfig(cfg).ListRules(w.ctx, nil)) }},
			{"s3:ListBuckets", 403, "AccessDenied", func() error { return awscloud.ErrorOf(store.ListBuckets(w.ctx, nil)) }},
			{"s3:HeadBucket", 403, "Forbidden", headBucket},
		} {
			w.inject("deny:"+c.name+",times=1", "fail:"+c.name+",times=1", "throttle:"+c.name+",times=1")
			denied, failed, throttled, allowed := c.call(), c.call(), c.call(), c.call()
			if answer, ok := errors.AsType[*awshttp.ResponseError](denied); !ok || answer.HTTPStatusCode() != c.status || awscloud.ErrorCode(denied) != c.code {
				w.Errorf("%s denied: %v, want %d %s", c.name, denied, c.status, c.code)
			}
			if failed == nil || retried(failed) || awscloud.IsDenied(failed) || awscloud.IsNotFound(failed) || !retried(throttled) || allowed != nil {
				w.Errorf("%s\nfailed: %v\nthrottled: %v\nallowed: %v", c.name, failed, throttled, allowed)
			}
		}

		w.AWS.Deny(func(call awsgate.Call) bool { return call.Service == "s3" })
		if answer, ok := errors.AsType[*awshttp.ResponseError](headBucket()); !ok || answer.Response.Header.Get("X-Amz-Bucket-Region") != region {
			w.Errorf("a denied HeadBucket does not tell the region: %v", answer)
		}
		keys := []s3types.ObjectIdentifier{{Key: aws.String("file")}, {Key: aws.String("<&>"), VersionId: aws.String("1")}}
		result := must(store.DeleteObjects(w.ctx, &s3.DeleteObjectsInput{Bucket: bucket, Delete: &s3types.Delete{Objects: keys}}))(w)
		var refused []string
		for _, e := range result.Errors {
			refused = append(refused, aws.ToString(e.Key), aws.ToString(e.VersionId), aws.ToString(e.Code))
		}
		w.matches("the errors of DeleteObjects", strings.Join(refused, " "), `^file  AccessDenied <&> 1 AccessDenied$`)
		w.expectCount("object", 1)
		w.AWS.Deny(nil)

		allow := w.inject("deny:*:*,resource=team/a b,while=on")
		read := func(key string) error {
			return awscloud.ErrorOf(store.GetObject(w.ctx, &s3.GetObjectInput{Bucket: bucket, Key: &key}))
		}
		before := read("team/a b")
		w.write("on", "")
		during, other := read("team/a b"), read("file")
		inForm := awscloud.ErrorOf(iam.NewFromConfig(cfg).ListRoles(w.ctx, &iam.ListRolesInput{PathPrefix: aws.String("/team/a b")}))
		allow()
		if after := read("team/a b"); !awscloud.IsNotFound(before) || !awscloud.IsDenied(during) || !awscloud.IsDenied(inForm) || other != nil || !awscloud.IsNotFound(after) {
			w.Errorf("before: %v\nduring: %v\nin a form: %v\nanother key: %v\nafter: %v", before, during, inForm, other, after)
		}
	})
}
