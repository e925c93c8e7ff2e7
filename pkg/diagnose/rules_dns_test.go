package diagnose

import "testing"

func TestAQuotedLogIsTheAddOnsOwn(t *testing.T) {
	const (
		denial = "AccessDenied: User: arn:aws:sts::1:assumed-role/masters.a/i-1 is not authorized to perform: route53:ListHostedZones"
		header = "Error: the cluster is not ready: gave up after 20m0s\n  dns: waiting\n    dns-controller's pod dns-controller-1 is running; its log ends:\n"
		newSDK = "SDK 2027/01/02 14:22:24 DEBUG request failed with unretryable error https response error StatusCode: 403, RequestID: 1, api error " + denial
		oldSDK = `time="2027-01-02T14:22:24Z" level=error msg="Failed to do run once: soft error\nfailed to list hosted zones: ` + denial + `\n\tstatus code: 403, request id: 1"`
	)
	for log, want := range map[string]Blame{
		header + "      " + newSDK:          Cluster,
		header + "      " + oldSDK:          Cluster,
		header + "      started\n" + newSDK: Harness,
	} {
		if got := diagnoseText(t, log).Findings; len(got) == 0 || got[0].Rule != permissionDenied.id || got[0].Blame != want {
			t.Errorf("%s\ngives %+v, want %s", log, got, want)
		}
	}
}
