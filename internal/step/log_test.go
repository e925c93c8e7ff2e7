package step

import "testing"

func TestOneLineKeepsEveryWord(t *testing.T) {
	if got := OneLine("api error VcpuLimitExceeded\n\tpanic: timed out"); got != "api error VcpuLimitExceeded panic: timed out" {
		t.Errorf("got %q", got)
	}
}
