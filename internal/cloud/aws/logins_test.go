package aws

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
)

// Three jobs have a bastion, and one of them has just deleted its own.
func TestTheBastionsBalancerIsFoundByItsTag(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arn := r.FormValue("ResourceArns.member.1")
		switch arn {
		case "":
			fmt.Fprint(w, "<R><DescribeLoadBalancersResult><LoadBalancers>")
			for _, b := range [][2]string{{"api", "ours"}, {"bastion", "gone"}, {"bastion", "theirs"}, {"bastion", "ours"}} {
				fmt.Fprintf(w, "<member><LoadBalancerName>%[1]s-e2e</LoadBalancerName><LoadBalancerArn>%[2]s</LoadBalancerArn><DNSName>%[1]s.%[2]s</DNSName></member>", b[0], b[1])
			}
			fmt.Fprint(w, "</LoadBalancers></DescribeLoadBalancersResult></R>")
		case "gone":
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, "<ErrorResponse><Error><Code>LoadBalancerNotFound</Code></Error></ErrorResponse>")
		default:
			fmt.Fprintf(w, "<R><DescribeTagsResult><TagDescriptions><member><Tags><member><Key>kubernetes.io/cluster/%s</Key><Value>owned</Value></member>"+
				"</Tags></member></TagDescriptions></DescribeTagsResult></R>", arn)
		}
	}))
	defer server.Close()
	cfg := aws.Config{Region: "eu-west-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("a", "b", "")}
	account := &Cloud{load: func(context.Context) (aws.Config, error) { return cfg, nil }}
	for name, want := range map[string]string{"ours": "bastion.ours", "public": ""} {
		got, err := account.Capabilities(cloud.Cluster{Name: name, Region: cfg.Region}).Diagnostics.BastionBalancer(t.Context())
		if got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, want)
		}
	}
}
