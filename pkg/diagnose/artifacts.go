package diagnose

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// Artifacts diagnoses an artifacts directory, or the directory of a Prow job that holds one.
func Artifacts(ctx context.Context, dir string) (Diagnosis, error) {
	if info, err := os.Stat(filepath.Join(dir, "artifacts")); err == nil && info.IsDir() {
		dir = filepath.Join(dir, "artifacts")
	}
	file, err := step.ReadFile(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return foreignArtifacts(ctx, dir)
	}
	if err != nil {
		return Diagnosis{}, err
	}
	d := Diagnosis{Findings: []Finding{}}
	for _, span := range file.Spans {
		if len(span.Path) > 1 || span.Result != step.Failed && span.Result != step.Running {
			continue
		}
		for _, finding := range verbFindings(ctx, dir, span) {
			finding.Verb = span.Name()
			d.Findings = append(d.Findings, finding)
		}
	}
	return d, ctx.Err()
}

// verbFindings goes by the verb's own error, which holds nothing that cleared.
func verbFindings(ctx context.Context, dir string, verb step.Span) []Finding {
	if verb.Result == step.Running {
		return []Finding{{
			Rule: "killed", Blame: Harness, Evidence: []string{}, Summary: verb.Name() + " did not finish: the process was killed, or is still running.",
			Next: "If it was killed, the job's next run or kops-e2e janitor deletes what it left.",
		}}
	}
	s := &scanner{}
	if verb.Name() != "Test" {
		s.text(verb.Detail)
		return orFirstError(s, verb.Detail)
	}
	// Ginkgo's own summary would name each test a second time, in other words.
	if failed, _ := s.junit(ctx, dir, false); failed == 0 { // The verb's error stands in for a file that cannot be read.
		s.text(verb.Detail)
	} else {
		s.text(firstLine(verb.Detail))
	}
	findings := orFirstError(s, verb.Detail)
	// The state of the cluster afterwards may bear on the failure, and is no proof: it comes after.
	state := &scanner{}
	for _, name := range []string{"conditions.txt", "certificate-requests.txt", "apiservices.txt"} {
		_ = state.file(ctx, filepath.Join(dir, "diagnostics", name)) // The dump may have missed it.
	}
	state.firstError = ""
	return append(findings, state.diagnosis().Findings...)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func orFirstError(s *scanner, detail string) []Finding {
	if s.firstError == "" {
		// A command that failed without a word of error has its last words shown.
		lines := strings.Split(strings.TrimSpace(detail), "\n")
		if s.firstError = quote(lines[0], 0); len(lines) > 1 {
			s.firstError = quote(lines[0]+": "+lines[len(lines)-1], 0)
		}
	}
	return s.diagnosis().Findings
}

// foreignArtifacts is for another deployer's, where the log and JUnit are all there is.
func foreignArtifacts(ctx context.Context, dir string) (Diagnosis, error) {
	s := &scanner{}
	logErr := s.file(ctx, filepath.Join(dir, "build-log.txt"))
	if errors.Is(logErr, fs.ErrNotExist) {
		logErr = s.file(ctx, filepath.Join(dir, "..", "build-log.txt"))
	}
	files, _ := junitFiles(dir)
	if errors.Is(logErr, fs.ErrNotExist) {
		if logErr = nil; len(files) == 0 {
			return Diagnosis{}, fmt.Errorf("%s holds no %s, build-log.txt or JUnit file: name an artifacts directory or a log", dir, step.FileName)
		}
	}
	s.folds = slices.DeleteFunc(s.folds, func(f *fold) bool { return rules[f.rule].id == "tests-failed" && len(files) > 1 })
	_, err := s.junit(ctx, dir, true)
	return s.diagnosis(), errors.Join(logErr, err)
}

func (s *scanner) file(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return eachLine(ctx, file, s.line)
}
