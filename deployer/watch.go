package deployer

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/monitor"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// maxEarlyFetches bounds the machines whose logs a call fetches before the dump. More than a few usually fail alike.
const maxEarlyFetches = 10

// WithCluster is kubeconfig.WithCluster, and starts the call's monitor. That runs until StopWatching.
func WithCluster(ctx context.Context, s *run.State, command func(context.Context) error) error {
	return kubeconfig.WithCluster(ctx, s, func(ctx context.Context) error {
		// A job that does not insist on the api gate may have no route to the API server.
		if !s.Plan.SkipTimeline && s.Plan.Readiness.Requires(ready.API) {
			err := startWatching(ctx, s)
			if err != nil {
				klog.Warningf("the run has no timeline: %s", step.OneLine(err.Error()))
			}
		}
		return command(ctx)
	})
}

func startWatching(ctx context.Context, s *run.State) error {
	if s.Monitor != nil {
		return nil
	}
	cluster, err := kube.ClusterConfig(s.Kubeconfig, s.Plan.Name)
	if err != nil {
		return err
	}
	config := monitor.Config{
		REST: cluster, Detour: ready.NewDetour(cluster, s.Plan.Name), Stops: s.Capabilities().Stops,
		FetchLogs: logFetcher(s), MaxFetches: earlyFetches(s),
		AllWereReady: s.Plan.MaxUnreadyNodes == 0 && s.Plan.Readiness.Requires(ready.Nodes),
	}
	config.Earlier, _ = timeline.Read(os.DirFS(s.Plan.Artifacts)) // The first call has none.
	config.Save = func(ctx context.Context, file timeline.File) error {
		warning := strings.Join(wording.First(timeline.Texts(file.Unplanned()), 10), "\n")
		step.ReplaceMetadata(ctx, "timeline-warning", warning)
		return s.Artifacts.WriteJSON(ctx, timeline.FileName, file)
	}
	s.Monitor, err = monitor.Start(ctx, config)
	if err != nil {
		return err
	}
	s.Monitor.AwaitBaseline(ctx)
	return nil
}

// StopWatching ends the call's timeline, if it has one, and returns it.
func StopWatching(ctx context.Context, s *run.State) timeline.File {
	if s.Monitor == nil {
		return timeline.File{}
	}
	intervals := s.Monitor.Stop(ctx)
	s.Monitor = nil
	return timeline.File{Intervals: intervals}
}

// earlyFetches follows the dump's limits.
func earlyFetches(s *run.State) int {
	if s.Plan.SkipDump {
		return 0
	}
	limit, err := strconv.Atoi(s.Plan.MaxNodesToDump)
	if err != nil { // The flag was not given.
		return maxEarlyFetches
	}
	return max(0, min(limit, maxEarlyFetches))
}

func logFetcher(s *run.State) monitor.LogFetcher {
	return func(ctx context.Context, machine, dir string) (string, error) {
		ctx, cancel := poll.Within(ctx, s.Plan.DumpTimeout)
		defer cancel()
		source := dumpSource(s)
		source.Kubeconfig = s.Kubeconfig
		source.Masked = func(name string) { s.Artifacts.Trust(filepath.Join(dir, name)) }
		wanted := func(m dump.Machine) bool { return m.ID == machine || machine == "" && m.Rank == dump.ControlPlane }
		saved, err := dump.CollectMachines(ctx, source, filepath.Join(s.Plan.Artifacts, dir), 1, wanted)
		if len(saved) == 0 {
			return "", err
		}
		return path.Join(dir, saved[0].Dir), err
	}
}
