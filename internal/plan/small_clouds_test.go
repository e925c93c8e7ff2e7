package plan_test

import (
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func TestMistakesOnAzureAndDigitalOcean(t *testing.T) {
	const up, inProw = " --up --kops-version=1.36.2 --kubernetes-version=1.34.1 --cloud-provider=", "PROW_JOB_ID=1"
	for line, want := range map[string]string{
		up + "azure":                           "set KOPS_STATE_STORE to a state store of your own",
		"--down --cloud-provider=digitalocean": "do://e2e-kops-space is the kOps project's",
		inProw + up + "azure --cluster-name=a --create-args=--azure-resource-group-name=A": "has the cluster's own name",
		inProw + up + "digitalocean": "",
		"KOPS_STATE_STORE=do://mine" + up + "digitalocean --upgrade-kubernetes-version=1.35.0": "",
		inProw + up + "azure --upgrade-kubernetes-version=1.35.0":                              "kops 1.36.2 replaces no machine on Azure",
		inProw + up + "azure --upgrade-kops-version=1.37.0":                                    "",
	} {
		_, err := planOf(line)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestDigitalOceanJobsSuitTodaysKops(t *testing.T) {
	p, err := planOf("PROW_JOB_ID=1 JOB_NAME=e2e-kops-do-calico-dns-none --down --cloud-provider=digitalocean --env=S3_ENDPOINT=spaces.example")
	if err != nil {
		t.Fatal(err)
	}
	if volume := "kops-etcd-1-etcd-events-" + p.Name; len(volume) > 64 {
		t.Errorf("kops would cut the name of the volume %s", volume)
	}
	if endpoint := p.Variables(record.Record{}, "", kops.Version{}).Get("S3_ENDPOINT"); endpoint != "https://spaces.example" {
		t.Errorf("kops gets the endpoint %q", endpoint)
	}
}
