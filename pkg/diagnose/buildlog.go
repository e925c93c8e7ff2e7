package diagnose

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// ErrNoRun means that a folder has nothing to diagnose.
var ErrNoRun = errors.New("it holds no readable " + step.FileName + ", build-log.txt or JUnit file: name an artifacts directory or a log")

// fromLog is for a run with no trace, such as another deployer's, where the build log and JUnit show what failed.
func (r *run) fromLog(ctx context.Context) (Diagnosis, error) {
	var finished struct {
		Passed bool `json:"passed"`
	}
	if runfiles.ParseJSON(r.job, "finished.json", &finished) == nil && finished.Passed {
		return Diagnosis{Findings: []Finding{}}, nil
	}
	s := newScanner("")
	hasLog, err := r.scanBuildLog(ctx, s)
	s.endLog()
	files, _ := r.junit(ctx, s, true)
	if !hasLog && files == 0 && err == nil {
		return Diagnosis{}, ErrNoRun
	}
	d := s.diagnosis(s.ranked(byRank))
	d.Findings = r.withRootCause(ctx, d.Findings, time.Time{})
	return d, err
}

func (r *run) scanBuildLog(ctx context.Context, s *scanner) (found bool, err error) {
	for _, place := range []struct {
		fs.FS
		prefix string
	}{{r.artifacts, ""}, {r.job, "../"}} {
		for _, name := range []string{"build-log.txt", "build-log.txt.gz"} {
			if _, err := fs.Stat(place, name); err != nil && (place.prefix == "" || errors.Is(err, fs.ErrNotExist)) {
				continue
			}
			s.file = place.prefix + name
			if err := scanFile(ctx, place, name, s); err != nil {
				return false, fmt.Errorf("reading %s: %w", name, err)
			}
			return true, nil
		}
	}
	return false, nil
}

func scanFile(ctx context.Context, fsys fs.FS, name string, s *scanner) error {
	file, err := fsys.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := logs.Decode(file)
	if err != nil {
		return err
	}
	return events.Read(ctx, text, s.event)
}
