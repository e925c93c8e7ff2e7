package digitalocean

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// requireEnv fails unless the variables that kops reads are set.
func requireEnv(what string, names ...string) error {
	missing := slices.DeleteFunc(names, func(name string) bool { return os.Getenv(name) != "" })
	if len(missing) > 0 {
		return cloud.SettingError("%s needs %s", what, strings.Join(missing, " and "))
	}
	return nil
}

// connect returns a client that retries throttling and server errors.
func connect() (*godo.Client, error) {
	const token = "DIGITALOCEAN_ACCESS_TOKEN"
	if err := requireEnv("DigitalOcean", token); err != nil {
		return nil, err
	}
	client := godo.NewFromToken(os.Getenv(token))
	client.UserAgent = "kubetest2-kops " + client.UserAgent
	return client, nil
}

// connectSpaces follows kops' variables, and none of AWS's.
func connectSpaces() (*s3.Client, error) {
	if err := requireEnv("the state store", "S3_ENDPOINT", "S3_ACCESS_KEY_ID", "S3_SECRET_ACCESS_KEY"); err != nil {
		return nil, err
	}
	return s3.New(s3.Options{
		BaseEndpoint: new(kops.S3Endpoint(os.Getenv("S3_ENDPOINT"))), UsePathStyle: true, Region: cmp.Or(os.Getenv("S3_REGION"), "us-east-1"),
		Credentials:                credentials.NewStaticCredentialsProvider(os.Getenv("S3_ACCESS_KEY_ID"), os.Getenv("S3_SECRET_ACCESS_KEY"), ""),
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired, ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
		RetryMaxAttempts: 6, AppID: "kubetest2-kops",
	}), nil
}

// openStore takes SPACE/PATH.
func (s *sweeper) openStore(_ context.Context, location string) (sweep.LockingBucket, string, error) {
	name, prefix, ok := awscloud.SplitS3("s3://" + location)
	if !ok {
		return nil, "", cloud.SettingError("KOPS_STATE_STORE is not %sSPACE", scheme)
	}
	client, err := s.spaces()
	return space{awscloud.Bucket{Client: client, Scheme: scheme, Name: name}}, prefix, err
}

type space struct{ awscloud.Bucket }

func (s space) Object(key string) owner.LockObject { return unquoted{s.Bucket.Object(key)} }

// unquoted sends an ETag without its quotes. Ceph, on which Spaces is built, long compared those too.
type unquoted struct{ owner.LockObject }

func (u unquoted) Write(ctx context.Context, data []byte, etag string) (string, error) {
	return u.LockObject.Write(ctx, data, strings.Trim(etag, `"`))
}

// maxPage is the most items that the API gives at once.
const maxPage = 200

func allPages[Item any](ctx context.Context, list func(context.Context, *godo.ListOptions) ([]Item, *godo.Response, error)) (all []Item, err error) {
	for page := 1; ; page++ {
		items, response, err := list(ctx, &godo.ListOptions{Page: page, PerPage: maxPage})
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if response.Links == nil || response.Links.IsLastPage() {
			return all, nil
		}
	}
}

// errorOf drops the response of a call that returns nothing else.
func errorOf(_ *godo.Response, err error) error { return err }
