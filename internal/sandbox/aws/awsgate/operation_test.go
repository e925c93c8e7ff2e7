package awsgate

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
)

// An identifier is an HTTP client that sends nothing, and records how the gate identifies the last request.
type identifier struct{ call Call }

func (c *identifier) Do(r *http.Request) (*http.Response, error) {
	r.Host = r.URL.Host
	c.call = identify(r, nil)
	return nil, errors.New("not sent")
}

func (c *identifier) config() aws.Config {
	cfg := moto.Config("eu-west-1")
	cfg.HTTPClient, cfg.RetryMaxAttempts = c, 1
	cfg.APIOptions = append(cfg.APIOptions, func(stack *middleware.Stack) error {
		_, _ = stack.Initialize.Remove("OperationInputValidation") // Not every operation has it.
		return nil
	})
	return cfg
}

// expectNamed calls each operation on an SDK client and checks the gate's name
// for it. It sets those of fields that the input has.
func (c *identifier) expectNamed(t *testing.T, client any, service, operations string, fields map[string]string) {
	t.Helper()
	for operation := range strings.FieldsSeq(operations) {
		method := reflect.ValueOf(client).MethodByName(operation)
		input := reflect.New(method.Type().In(1).Elem())
		for name, value := range fields {
			switch field := input.Elem().FieldByName(name); field.Kind() {
			case reflect.Pointer:
				field.Set(reflect.ValueOf(&value))
			case reflect.String:
				field.SetString(value)
			}
		}
		c.call = Call{}
		result := method.Call([]reflect.Value{reflect.ValueOf(t.Context()), input})
		if c.call.String() != service+":"+operation {
			t.Errorf("%s with %q is taken for %q: %v", operation, fields, c.call, result[1])
		}
	}
}

func TestS3OperationsAreNamed(t *testing.T) {
	const operations = `ListBuckets CreateBucket HeadBucket DeleteBucket ListObjects ListObjectsV2 ListObjectVersions
		GetObject HeadObject PutObject CopyObject DeleteObject DeleteObjects GetObjectAcl PutObjectAcl GetObjectTagging DeleteObjectTagging
		GetBucketLocation GetBucketTagging PutBucketTagging DeleteBucketTagging GetBucketPolicy PutBucketPolicy GetBucketPolicyStatus GetBucketAcl
		GetBucketEncryption GetBucketVersioning PutBucketVersioning GetPublicAccessBlock PutPublicAccessBlock DeletePublicAccessBlock
		GetBucketOwnershipControls GetBucketLifecycleConfiguration DeleteBucketLifecycle GetObjectLockConfiguration
		CreateMultipartUpload UploadPart ListParts CompleteMultipartUpload AbortMultipartUpload ListMultipartUploads`
	random := rand.New(rand.NewPCG(1, 0))
	words := []string{"a", "/", "?acl", "tagging", "%", " ", "&versions", "é", ".s3."}
	for i := range 12 {
		key := "k"
		for range random.IntN(5) {
			key += words[random.IntN(len(words))]
		}
		var c identifier
		client := s3.NewFromConfig(c.config(), func(o *s3.Options) {
			if o.UsePathStyle = i%2 == 0; i%3 == 0 {
				o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
			}
		})
		bucket := []string{"state", "s3-state", "with.dots"}[random.IntN(3)]
		c.expectNamed(t, client, "s3", operations, map[string]string{"Bucket": bucket, "Key": key, "UploadId": "1", "CopySource": "from/key"})
	}
}

func TestRoute53OperationsAreNamed(t *testing.T) {
	var operations string
	for _, name := range route53Operations {
		operations += " " + name
	}
	var c identifier
	c.expectNamed(t, route53.NewFromConfig(c.config()), "route53", operations,
		map[string]string{"Id": "Z1", "HostedZoneId": "/hostedzone/Z1", "ResourceType": "hostedzone", "ResourceId": "Z1"})
}

func FuzzIdentify(f *testing.F) {
	f.Add("s3", "GET", "b.s3.amazonaws.com", "/key", "tagging", "")
	f.Add("route53", "POST", "route53.amazonaws.com", "/2013-04-01/hostedzone/Z/rrset/", "", "")
	f.Add("ec2", "POST", "ec2.amazonaws.com", "/", "%", "Action=DescribeVpcs&a=%zz")
	f.Fuzz(func(t *testing.T, service, method, host, path, query, body string) {
		r := &http.Request{Method: method, Host: host, URL: &url.URL{Path: path, RawQuery: query}, Header: http.Header{
			"Authorization": {"Credential=key/day/region/" + service + "/"}, "Content-Type": {"application/x-www-form-urlencoded"},
		}}
		if call := identify(r, []byte(body)); call.Operation == "" || !strings.HasPrefix(plainText(r, []byte(body)), host+path) {
			t.Errorf("got %#v and the text %q", call, plainText(r, []byte(body)))
		}
	})
}
