package plan_test

import (
	"strings"
	"testing"
	"time"
)

func TestClusterTTL(t *testing.T) {
	job := func(timeout string) string {
		return `'JOB_SPEC={"decoration_config":{"timeout":"` + timeout + `","grace_period":"15m0s"}}'` + upOnAWS
	}
	for line, want := range map[string]time.Duration{
		upOnAWS + "--down":                      12 * time.Hour,
		"JOB_SPEC=junk" + upOnAWS + "--down":    12 * time.Hour,
		job("90m") + "--down":                   105 * time.Minute,
		job("90m") + "--down --cluster-ttl=":    105 * time.Minute,
		job("90m") + "--down --cluster-ttl=12h": 12 * time.Hour,
		job("90m"):                              12 * time.Hour,
		job("20h"):                              20*time.Hour + 15*time.Minute,
	} {
		p, err := planOf(line)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if got := p.Unresolved().RunInfo.Expires.Sub(p.Now); got != want {
			t.Errorf("%s: the cluster expires after %s, want %s", line, got, want)
		}
	}
}

func TestClusterTTLHasALimit(t *testing.T) {
	_, err := planOf(upOnAWS + "--cluster-ttl=2562047h")
	if err == nil || !strings.Contains(err.Error(), "--cluster-ttl: a cluster may have at most 365d") {
		t.Errorf("got %v", err)
	}
}
