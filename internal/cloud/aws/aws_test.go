package aws

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
)

func TestBucketPolicyHasTheCallersPartition(t *testing.T) {
	policies := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case strings.Contains(string(body), "GetCallerIdentity"):
			fmt.Fprint(w, "<R><GetCallerIdentityResult><Arn>arn:aws-us-gov:iam::1:user/u</Arn></GetCallerIdentityResult></R>")
		case r.URL.Query().Has("policy"):
			policies <- string(body)
		case r.URL.Query().Has("policyStatus"):
			fmt.Fprint(w, "<PolicyStatus><IsPublic>true</IsPublic></PolicyStatus>")
		}
	}))
	defer server.Close()
	cfg := aws.Config{Region: "us-gov-west-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("a", "b", "")}
	c := &Cloud{load: func(context.Context) (aws.Config, error) { return cfg, nil }}
	if err := c.CreateStore(t.Context(), cloud.Store{URL: "s3://bucket", Public: true}, cloud.Cluster{Name: "c"}); err != nil {
		t.Fatal(err)
	}
	if policy := <-policies; !strings.Contains(policy, `"arn:aws-us-gov:s3:::bucket/*"`) {
		t.Errorf("the policy is %s", policy)
	}
}
