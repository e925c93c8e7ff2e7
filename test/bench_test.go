package test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/peakmem"
)

var (
	upstream = flag.String("upstream", "", "the path of upstream's kubetest2-kops, to measure beside ours")
	rounds   = flag.Int("rounds", 3, "how many times BenchmarkJob takes turns")
)

var figureLine = regexp.MustCompile(`(?m)^figure (\S+) (\S+)$`)

// measure is the benchmark version of scenario. body reports its results by calling figure.
func measure(b *testing.B, config sandbox.Config, body func(*world)) {
	if isolate.Inside() {
		body(newWorld(b.Context(), b, config))
		return
	}
	out := rerun(b, "-test.run=^$", "-test.bench="+exactly(b.Name()), "-test.benchtime=1x")
	b.ReportMetric(0, "ns/op")
	for _, m := range figureLine.FindAllStringSubmatch(out, -1) {
		value, _ := strconv.ParseFloat(m[1], 64)
		b.ReportMetric(value, m[2])
	}
}

func figure(value float64, unit string) { fmt.Printf("\nfigure %f %s\n", value, unit) }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// peakMB waits for a process, and returns its own peak memory without its children's.
func (p *process) peakMB() (peak float64) {
	for {
		now, running := peakmem.MB(p.cmd.Process.Pid)
		if !running {
			return peak
		}
		peak = now
		_ = poll.Sleep(p.w.ctx, 50*time.Millisecond)
	}
}

// baseline is a script that does the minimum work that any deployer must do.
const baseline = `rm -f key key.pub; ssh-keygen -q -t ed25519 -N '' -f key
$KOPS create cluster --yes --name=$NAME --kubernetes-version=https://dl.k8s.io/release/v1.34.3 --ssh-public-key=key.pub \
	--node-count=4 --channel=alpha --networking=cilium %s
$KOPS validate cluster --name=$NAME --wait=5m --interval=500ms
$KOPS delete cluster --name=$NAME --yes --interval=500ms`

// A benchJob is one cloud's job, and the baseline that makes the same cluster.
type benchJob struct {
	// store, domain and createArgs are the baseline's.
	store, domain, createArgs string
	// args follow those of prowJob.
	args []string
}

var awsJob = benchJob{
	store: "s3://baseline", domain: sandbox.DefaultZone,
	createArgs: "--cloud=aws --zones=" + region + "a --node-size=c6g.large --control-plane-size=c6g.large --discovery-store=s3://baseline/discovery " +
		jobImage + " " + externalDNS + " --dns=public",
}

func BenchmarkJob(b *testing.B) {
	benchmarkJob(b, sandbox.Config{Buckets: []string{"baseline"}}, awsJob)
}

func BenchmarkJobOnGCE(b *testing.B) {
	const shared = "--zones=" + gceZone + " --gce-service-account=default"
	benchmarkJob(b, withGoogle(b, sandbox.Config{}, "baseline"), benchJob{
		store: "gs://baseline", domain: "k8s.local", createArgs: "--cloud=gce --project=" + google.Project + " " + shared,
		args: []string{"--cloud-provider=gce", "--gcp-project=" + google.Project, "--create-args=--channel=alpha --networking=cilium " + shared},
	})
}

func benchmarkJob(b *testing.B, config sandbox.Config, cloud benchJob) {
	config.Timeline = machines.Timeline{DNS: 5 * time.Second, Joined: 10 * time.Second, Healthy: 15 * time.Second}
	for _, config.Latency = range []time.Duration{0, 50 * time.Millisecond} {
		b.Run("latency="+config.Latency.String(), func(b *testing.B) { measureJob(b, config, cloud) })
	}
}

// benchSteps are the steps that take most of the time which the baseline does not.
var benchSteps = []string{"Up / get kops", "Up / create cluster", "Down / dump logs"}

func measureJob(b *testing.B, config sandbox.Config, cloud benchJob) {
	measure(b, config, func(w *world) {
		deployers := map[string]string{"ours": "kubetest2-kops"}
		if *upstream != "" {
			deployers["upstream"] = *upstream
		}
		figures := map[string][]float64{}
		add := func(unit string, value float64) { figures[unit] = append(figures[unit], value) }
		// Round 0 only warms moto up, which loads each service on first use.
		for round := range *rounds + 1 {
			start := time.Now()
			w.script(fmt.Sprintf("export KOPS=%s NAME=baseline%d.%s KOPS_STATE_STORE=%s\n"+baseline, toolCache.Kops(), round, cloud.domain, cloud.store, cloud.createArgs)).passes()
			baselineTime := time.Since(start).Seconds()
			if round == 0 {
				w.janitor().passes()
				continue
			}
			add("s-baseline", baselineTime)
			for name, path := range deployers {
				for mode, flags := range map[string][]string{"one-pass": {"--validation-count=1"}, "defaults": nil} {
					w.check(os.RemoveAll(w.home(".cache")))
					// A new name keeps the resolver's cached records of the previous cluster from affecting the time.
					w.setenv(fmt.Sprintf("BUILD_ID=%d%s", round, mode), fmt.Sprintf("JOB_NAME=%s-%s-%d", name, mode, round))
					args := prowJob(slices.Concat(cloud.args, flags, []string{"--test=exec"})...)
					start := time.Now()
					job := w.start(slices.Concat([]string{path}, args[2:slices.Index(args, "--")], []string{"--", "true"})...)
					peak := job.peakMB()
					job.passes()
					took := time.Since(start).Seconds()
					add("s-"+name+"-"+mode, took)
					add("baselines-"+name+"-"+mode, took/baselineTime)
					if mode == "defaults" {
						add("MB-"+name, peak)
						add("lines-"+name, float64(strings.Count(withoutPreview.ReplaceAllString(job.output(), ""), "\n")))
					} else if name == "ours" {
						add("s-healthy-to-tests", w.span("Test").Start.Sub(w.reached(machines.Healthy)).Seconds())
						for _, title := range benchSteps {
							span := w.span(title)
							add("s-"+strings.ReplaceAll(span.Name(), " ", "-"), span.Duration().Seconds())
						}
					}
				}
			}
		}
		for unit, values := range figures {
			figure(median(values), unit)
		}
	})
}

var withoutPreview = regexp.MustCompile(`(?s)Previewing changes.*?Finally configure your cluster[^\n]*\n`)

func BenchmarkSlowTermination(b *testing.B) {
	config := noBoot()
	config.Terminate = 45 * time.Second
	measure(b, config, func(w *world) {
		w.start(unbooted("--up", "--down")...).expectPassed("Up Down")
		figure(w.span("Down").End.Sub(w.reached(machines.Terminated)).Seconds(), "s-after-last-instance")
	})
}
