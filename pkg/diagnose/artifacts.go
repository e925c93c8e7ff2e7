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

	"github.com/kubetest2kops/kubetest2-kops/internal/parse/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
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
	for i, span := range file.Spans {
		if len(span.Path) > 1 || span.Result != step.Failed && span.Result != step.Running {
			continue
		}
		for _, finding := range verbFindings(ctx, dir, file.Spans, i) {
			if finding.Rule == "deadline" || finding.Rule == "aborted" {
				finding = stoppedIn(span, finding)
			}
			finding.Verb, finding.Started = span.Name(), span.Start
			d.Findings = append(d.Findings, finding)
		}
	}
	return d, ctx.Err()
}

// verbFindings uses the verb's own error, which holds nothing that cleared. The verb is spans[i].
func verbFindings(ctx context.Context, dir string, spans []step.Span, i int) []Finding {
	verb := spans[i]
	if verb.Result == step.Running {
		return []Finding{{
			Rule: "killed", Blame: Harness, Evidence: []string{}, Summary: verb.Name() + " did not finish: the process was killed, or is still running.",
			Next: "If it was killed, the job's next run or kops-e2e janitor deletes what it left.",
		}}
	}
	if verb.Name() == step.TestVerb {
		return testFindings(ctx, dir, spans, i)
	}
	s := &scanner{}
	s.text(verb.Detail)
	s.addCauses(verb)
	return orFirstError(s, verb.Detail)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func orFirstError(s *scanner, detail string) []Finding {
	if s.firstError == "" {
		// If a command failed with no error message, show its last output.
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
	s.groups = slices.DeleteFunc(s.groups, func(f *matchGroup) bool { return rules[f.rule].id == "tests-failed" && len(files) > 1 })
	_, err := s.junit(ctx, dir, true)
	return s.diagnosis(), errors.Join(logErr, err)
}

func (s *scanner) file(ctx context.Context, path string) error {
	file, err := safefile.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return logs.EachLine(ctx, file, s.line)
}
