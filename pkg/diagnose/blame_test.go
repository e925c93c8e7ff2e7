package diagnose

import (
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
)

func TestAMissingPermissionHasOneBlame(t *testing.T) {
	const aws = "operation error EC2: DeleteVpc, https response error StatusCode: 403, RequestID: 1, api error UnauthorizedOperation: no"
	const gce = "googleapi: Error 403: Required 'compute.networks.delete' permission for 'projects/p', forbidden"
	for _, text := range []string{
		"Error: not allowed to list what a.b has in the account: listing vpc: " + aws,
		"Error: 1 resource of a.b remains:\n  vpc vpc-1 in eu-west-1: " + aws,
		"Error: 1 resource of a.b remains:\n  network a-b: " + gce,
		"Error: 1 resource of a.b remains:\n  bucket b in eu-west-1: deleting a/config: api error AccessDenied: Access Denied",
		"vpc:vpc-1\terror deleting resources, will retry: " + aws,
		"Network:a-b\terror deleting resources, will retry: " + gce,
	} {
		findings := diagnoseText(t, text).Findings
		if len(findings) == 0 || findings[0].Blame != Harness {
			t.Errorf("%s:\ngot %+v", text, findings)
		}
	}
	if typedRule(failure.DeletionRefused).blame != Harness {
		t.Error("the sweeper's own cause has another blame")
	}
}

func TestOnlyAMistakeInTheJobIsBlamedOnIt(t *testing.T) {
	for text, advice := range map[string]string{
		`Error from server (AlreadyExists): namespaces "demo" already exists`:     "The API server",
		`error: failed to create secret secrets "oar" already exists`:             "The API server",
		`Error from server (NotFound): deployments.apps "oar" not found`:          "The API server",
		`Error: scaling: deployments.apps "oar" is forbidden: exceeded quota`:     "The API server",
		"Error: listing nodes: Unauthorized":                                      "kubeconfig",
		`Error: parsing file "c": json: cannot unmarshal string into a number`:    "--template-path",
		`Error: building the spec: unknown networking mode "string"`:              "--create-args",
		`Error: --cloud-provider: "awz" is none of aws and gce`:                   "that flag",
		"Error: invalid topology ring":                                            "--create-args",
		"Error: creating a load balancer: a listener already exists on this port": "",
		"fatal: destination path 'boat' already exists":                           "",
		"ERROR: (NotFound) The resource group is gone.":                           "",
		"Error: access to the bucket is forbidden: policy":                        "",
		"Error: pulling an image: 401 Unauthorized":                               "",
		"Error: reading the answer: json: cannot unmarshal string into a number":  "",
		"Error: reading the answer: invalid character '<' before a value":         "",
		"Error: creating a group: unknown error from the cloud":                   "",
	} {
		findings := diagnoseText(t, text).Findings
		if len(findings) != 1 || (findings[0].Blame == Harness) != (advice != "") || !strings.Contains(findings[0].Next, advice) {
			t.Errorf("%s:\ngot %+v", text, findings)
		}
	}
}

func TestNextNamesTheSettingOfAPathThatCannotBeWritten(t *testing.T) {
	for start, setting := range map[string]string{
		"check files: KUBECONFIG: mkdir /home/a/.kube":                                                 "KUBECONFIG",
		"KUBECONFIG: kops could not add the cluster to /k; fix it, or name another file: open /.probe": "KUBECONFIG",
		"keeping the run record (set XDG_STATE_HOME to a writable directory): mkdir /home/a/.local":    "XDG_STATE_HOME",
		"--env-file: open /.probe": "--env-file",
	} {
		for _, reason := range []string{"read-only file system", "permission denied", "no space left on device"} {
			text := "Error: " + start + ": " + reason
			findings := diagnoseText(t, text).Findings
			if len(findings) != 1 || findings[0].Blame != Harness || !strings.HasPrefix(findings[0].Next, "Point "+setting+" at") {
				t.Errorf("%s:\ngot %+v", text, findings)
			}
		}
	}
}
