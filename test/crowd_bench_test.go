package test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
)

var jobsAtOnce = flag.Int("jobs", 20, "how many jobs BenchmarkCrowdOfJobs runs at once")

// timed reports how long a command takes, which must pass.
func (w *world) timed(unit string, args ...string) float64 {
	start := time.Now()
	w.start(args...).passes()
	seconds := time.Since(start).Seconds()
	figure(seconds, "s-"+unit)
	return seconds
}

// BenchmarkCommands times each command in an empty account and in a crowded one.
func BenchmarkCommands(b *testing.B) {
	for name, crowded := range map[string]bool{"empty": false, "crowded": true} {
		b.Run(name, func(b *testing.B) {
			config := sandbox.Config{Crowded: crowded, Buckets: []string{"baseline"}}
			config.Timeline = machines.Timeline{DNS: 5 * time.Second, Joined: 10 * time.Second, Healthy: 15 * time.Second}
			measure(b, config, timeCommands)
		})
		b.Run(name+"-janitor", func(b *testing.B) { measure(b, sandbox.Config{Crowded: crowded}, timeJanitor) })
	}
}

func timeCommands(w *world) {
	w.setenv("KUBE_SSH_USER=ubuntu") // As in the real jobs.
	deployer := prowJob()[:2]
	flags := []string{"--cloud-provider=aws", "--create-args=" + jobImage + " --channel=alpha --networking=cilium " + externalDNS + " --dns=public",
		"--kops-version-marker=" + kopsMarker, "--kubernetes-version=https://dl.k8s.io/release/stable.txt"}

	// This first cluster also warms moto up, which loads each service on first use.
	w.start(slices.Concat(deployer, flags, []string{"--up", "--validation-count=1"})...).passes()
	w.janitor().passes()
	w.timed("list", "kops-e2e", "list")
	w.timed("list-all", "kops-e2e", "list", "--all")
	w.timed("status", "kops-e2e", "status")
	w.timed("extend", "kops-e2e", "extend", "--by=1h")
	w.timed("logs", "kops-e2e", "logs", "--artifacts=logs")
	w.timed("down", "kops-e2e", "down", clusterName)
	w.timed("run", "kops-e2e", "run", "--", "true")

	script := fmt.Sprintf("export KOPS=%s NAME=baseline.%s KOPS_STATE_STORE=s3://baseline\n"+baseline, toolCache.Kops(), sandbox.DefaultZone, awsJob.createArgs)
	bare := w.timed("bare-kops", "sh", "-ec", script)
	w.check(os.RemoveAll(w.home(".cache")))
	w.setenv("JOB_NAME=timed", "BUILD_ID=1")
	job := w.timed("job", slices.Concat(deployer, flags, []string{"--up", "--down", "--test=exec", "--", "true"})...)
	figure(job-bare-plan.DefaultOptions().ValidationSettle.Seconds(), "s-own")
	if testing.Verbose() {
		fmt.Println(w.artifact("metadata.json"))
	}
}

func timeJanitor(w *world) {
	serial := new(int)
	for i := range 100 {
		w.addLiveCluster(fmt.Sprintf("live-%d.k8s.local", i), fmt.Sprint(i), serial)
	}
	w.janitor().passes().says(`has 100 e2e clusters`) // This warms moto up.
	w.timed("janitor", "kops-e2e", "janitor")
}

// addLiveCluster makes what shows a run's cluster, without machines that the sandbox would boot.
func (w *world) addLiveCluster(name, run string, serial *int) {
	info := owner.RunInfo{Run: run, Job: name, Created: time.Now(), Expires: time.Now().Add(time.Hour), Buckets: "live-" + run}
	tags := info.Tags()
	maps.Copy(tags, awscloud.OwnedTags(name))
	m := w.maker(name, tags).network()
	m.serial = serial
	for _, kind := range []string{"autoscaling-group", "iam-role", "queue", "volume"} {
		recipes[kind](m)
	}
	m.bucket(info.StateBucket())
	m.bucket(info.DiscoveryBucket())
}

// BenchmarkCrowdOfJobs runs jobs at once in the crowded account. Each must pass with its logs, and leave nothing.
// kops' own listing of the cloud reads every role, and may not end in time.
func BenchmarkCrowdOfJobs(b *testing.B) {
	measure(b, sandbox.Config{Crowded: true}, func(w *world) {
		start := time.Now()
		var jobs []*process
		for i := range *jobsAtOnce {
			dir := filepath.Join(w.work, fmt.Sprint(i))
			w.setenv(fmt.Sprintf("JOB_NAME=job-%d", i), "BUILD_ID=1", "ARTIFACTS="+dir, "KUBECONFIG="+dir+".kubeconfig")
			args := small("--up", "--down", "--rundir="+dir+".run")
			if i > 0 { // Few real jobs have DNS records.
				args = append(args, noDNS)
			}
			jobs = append(jobs, w.start(append(args, "--test=exec", "--", "kubectl", "get", "nodes")...))
		}
		unlisted := 0
		for i, job := range jobs {
			job.passes()
			var index []dump.Entry
			w.check(safefile.ReadJSON(filepath.Join(w.work, fmt.Sprint(i), "dump-index.json"), &index))
			for _, entry := range index {
				switch {
				case entry.Result == "complete":
				case entry.Collector == "kops toolbox dump":
					unlisted++
				default:
					w.Errorf("job %d: %s is %s: %s", i, entry.Collector, entry.Result, entry.Reason)
				}
			}
		}
		w.expectClean()
		figure(time.Since(start).Seconds(), "s")
		figure(float64(unlisted), "jobs-without-listing")
		figure(float64(w.ownCalls())/float64(*jobsAtOnce), "own-calls/job")
	})
}
