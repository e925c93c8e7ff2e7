package roll

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"
)

var epoch = time.Unix(0, 0)

func second(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

// play takes one character a second: a digit is the ready replicas of a Deployment, "x" no answer, "c" an answer
// by the detour, "-" no Deployment, and "z" one that is scaled to zero.
func play(probes string) []Outage {
	var t tracker
	for i, probe := range probes {
		var d appsv1.Deployment
		d.Namespace, d.Name = "kube-system", "dns"
		deployments := []appsv1.Deployment{d}
		switch probe {
		case 'x', '-', 'c':
			deployments = nil
		case 'z':
			deployments[0].Spec.Replicas = ptr.To[int32](0)
		default:
			deployments[0].Status.ReadyReplicas = probe - '0'
		}
		t.observe(second(i), deployments, map[rune]route{'x': notAtAll, 'c': byDetour}[probe])
	}
	return t.finish(second(len(probes)))
}

func TestOutages(t *testing.T) {
	for probes, want := range map[string]string{
		"2121":   "",
		"2xx2x2": "the API server 1-3, the API server 4-5",
		"2xccx2": "the API server 1-2, " + StaleName + " 2-4, the API server 4-5",
		"21002":  "deployment kube-system/dns 2-4",
		"20xx02": "deployment kube-system/dns 1-5, the API server 2-4",
		"-0012":  "",
		"2zz2":   "",
		"200-":   "deployment kube-system/dns 1-3",
		"20xx":   "deployment kube-system/dns 1-4 ongoing, the API server 2-4 ongoing",
	} {
		var got []string
		for _, o := range play(probes) {
			text := fmt.Sprintf("%s %d-%d", o.Subject, o.Start.Unix(), o.End.Unix())
			if o.Ongoing {
				text += " ongoing"
			}
			got = append(got, text)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s gives %q, want %q", probes, got, want)
		}
	}
}

func TestTotalCountsEachSecondOnce(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		probes := "1" + rapid.StringMatching(`[01x]{0,30}`).Draw(r, "probes")
		want := time.Duration(len(probes)-strings.Count(probes, "1")) * time.Second
		if got := TotalOutage(play(probes)); got != want {
			r.Fatalf("%s gives %s, want %s", probes, got, want)
		}
	})
}
