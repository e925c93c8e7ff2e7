package monitor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

func second(n int) time.Time { return time.Unix(int64(1000+n), 0) }

// idle returns a monitor that looks only when a test says so. Its client reaches nothing.
func idle(config Config) *Monitor {
	config.REST = &rest.Config{Host: "http://cluster.invalid", Transport: refusing{}}
	m, _ := newMonitor(config, second(0)) // The config needs no file.
	return m
}

type refusing struct{}

func (refusing) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.New("refused") }

// brief gives each interval as KIND SUBJECT START-END, with its marks.
func brief(intervals []timeline.Interval) string {
	var texts []string
	for _, i := range intervals {
		text := fmt.Sprintf("%s %s %d-%d", i.Kind, i.Subject, i.Start.Unix()-1000, i.End.Unix()-1000)
		if i.Ongoing {
			text += " ongoing"
		}
		if i.Minor {
			text += " minor"
		}
		texts = append(texts, strings.Join(strings.Fields(text), " "))
	}
	return strings.Join(texts, ", ")
}

// playProbes takes one character a second: a digit is the ready replicas of a Deployment, "x" no answer, "u" a refusal of
// the credentials, "c" an answer by the detour, "-" no Deployment, and "z" one that is scaled to zero.
func playProbes(ctx context.Context, probes string) []timeline.Interval {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	m := idle(Config{})
	for i, probe := range probes {
		var d appsv1.Deployment
		d.Namespace, d.Name = "kube-system", "coredns"
		var a answer
		switch probe {
		case 'x':
			a = answer{route: kube.NotAtAll, err: errors.New("connection refused")}
		case 'u':
			a = answer{route: kube.NotAtAll, err: apierrors.NewUnauthorized("")}
		case 'c':
			a.route = kube.ByDetour
		case '-':
		case 'z':
			d.Spec.Replicas = new(int32(0))
			a.deployments = []appsv1.Deployment{d}
		default:
			d.Status.ReadyReplicas = probe - '0'
			a.deployments = []appsv1.Deployment{d}
		}
		m.takeAnswer(ctx, second(i), a)
	}
	return m.tracker.snapshot(second(len(probes)))
}

func TestOutages(t *testing.T) {
	const dns = "no-ready-replica kube-system/coredns"
	for probes, want := range map[string]string{
		"2121":   "",
		"2xx2x2": "api-down 1-3, api-down 4-5",
		"2xccx2": "api-down 1-2, stale-name 2-4, api-down 4-5",
		"2uu2":   "",
		"21002":  dns + " 2-4",
		"20xx02": dns + " 1-5, api-down 2-4",
		"-0012":  "",
		"2zz02":  "",
		"200-":   dns + " 1-3",
		"20xx":   dns + " 1-4 ongoing, api-down 2-4 ongoing",
	} {
		if got := brief(playProbes(t.Context(), probes)); got != want {
			t.Errorf("%s gives %q, want %q", probes, got, want)
		}
	}
}

func TestTotalCountsEachSecondOnce(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		probes := "1" + rapid.StringMatching(`[01x]{0,30}`).Draw(r, "probes")
		want := time.Duration(len(probes)-strings.Count(probes, "1")) * time.Second
		if got := timeline.Total(playProbes(t.Context(), probes)); got != want {
			r.Fatalf("%s gives %s, want %s", probes, got, want)
		}
	})
}
