package remove

import (
	"errors"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// azureError is an error as Azure's SDK prints it.
func azureError(status, code string) string {
	rule := strings.Repeat("-", 80)
	return strings.Join([]string{
		"DELETE https://azure.example/networks/n/subnets/s", rule, "RESPONSE " + status + ": " + status, "ERROR CODE: " + code, rule,
		"{", `  "error": {`, `    "code": "` + code + `",`, `    "message": "No."`, "  }", "}", rule, "",
	}, "\n")
}

func TestAFailureOfKopsHasItsReason(t *testing.T) {
	const (
		blocked = "vpc:vpc-1\tstill has dependencies, will retry\n"
		refused = "subnet:s\terror deleting resources, will retry: "
		outage  = refused + "operation error EC2: DeleteSubnet, https response error StatusCode: 503, RequestID: 1, api error Unavailable: no\n"
		again   = "Not all resources deleted; waiting before reattempting deletion\n\tsubnet:s\n"
	)
	for _, c := range []struct{ stdout, stderr, words, rule string }{
		{words: "stopped", rule: "delete-failed"},
		{stdout: blocked, stderr: "I0101 noise", words: "stopped; vpc:vpc-1 still has dependencies, will retry", rule: "delete-failed"},
		{stdout: outage + "subnet:s\tok\n", stderr: "panic: nil map\ngoroutine 1", words: "stopped; panic: nil map", rule: "delete-failed"},
		{stdout: outage + blocked, rule: "delete-hindered"},
		{stderr: "Error: error listing: googleapi: Error 403: Rate Limit Exceeded, rateLimitExceeded", rule: "delete-hindered"},
		{stderr: "Error: error listing: googleapi: Error 503: Backend Error, backendError", rule: "delete-hindered"},
		{stderr: "Error: reading s3://a/b: dial tcp 192.0.2.1:443: connect: connection refused", rule: "delete-hindered"},
		{stderr: "Error: error listing: googleapi: Error 403: Required 'compute.disks.list' permission, forbidden", rule: "permission-denied"},
		{stdout: refused + azureError("403", "AuthorizationFailed") + again, rule: "permission-denied"},
		{stdout: refused + azureError("429", "TooManyRequests"), rule: "delete-hindered"},
		{stdout: refused + azureError("400", "InUseSubnetCannotBeDeleted"), rule: "delete-failed"},
		{stderr: "Error: listing: " + azureError("403", "AuthorizationFailed"), rule: "permission-denied"},
		{stderr: "Error: listing: " + azureError("503", "ServiceUnavailable"), rule: "delete-hindered"},
	} {
		var output deleteOutput
		output.read([]byte(c.stdout))
		words := lastWords(&proc.Error{Stderr: c.stderr, Err: errors.New("stopped")}, output.refusal)
		if c.words != "" && words != c.words {
			t.Errorf("got %q, want %q", words, c.words)
		}
		if rule := ruleOf(t, toolFailure("kops", words)); rule != c.rule {
			t.Errorf("%q gives %q, want %s", words, rule, c.rule)
		}
	}
}

// ruleOf is the error's typed cause, or else the top finding in its text.
func ruleOf(t *testing.T, failed error) string {
	if causes := failure.In(failed); len(causes) > 0 {
		return string(causes[0].Rule)
	}
	d, err := diagnose.Log(t.Context(), strings.NewReader("Error: "+failed.Error()))
	if err != nil || len(d.Findings) == 0 {
		t.Fatalf("%v has no finding: %v", failed, err)
	}
	return d.Findings[0].Rule
}
