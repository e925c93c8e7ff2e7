package diagnose

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
)

func junitFiles(dir string) ([]string, error) {
	names, err := fs.Glob(os.DirFS(dir), "junit*.xml")
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names, err
}

// junit scans the failures in dir's JUnit files, and counts the failed tests.
func (s *scanner) junit(ctx context.Context, dir string, withRunner bool) (failed int, err error) {
	files, err := junitFiles(dir)
	for _, path := range files {
		isRunner := filepath.Base(path) == "junit_runner.xml" || filepath.Base(path) == "junit_steps.xml"
		if isRunner && !withRunner {
			continue
		}
		file, openErr := safefile.Open(path)
		if err = errors.Join(err, openErr); openErr != nil {
			continue
		}
		n, readErr := s.junitFrom(ctx, file, isRunner)
		file.Close()
		if failed += n; readErr != nil {
			err = errors.Join(err, fmt.Errorf("reading %s: %w", path, readErr))
		}
	}
	return failed, err
}

// junitFrom scans one file. The cases of a runner's file are verbs, and count as no tests.
func (s *scanner) junitFrom(ctx context.Context, r io.Reader, isRunner bool) (failed int, err error) {
	err = eachFailure(ctx, r, func(name, text string) {
		if isRunner {
			s.firstError = cmp.Or(s.firstError, quote(name+": "+text, 0))
			s.text(strings.ReplaceAll(text, "[FAIL] ", ""))
			return
		}
		failed++
		s.failedTest(name, firstLine(strings.TrimSpace(text)), text)
	})
	return failed, err
}

func eachFailure(ctx context.Context, r io.Reader, visit func(name, text string)) error {
	for decoder := xml.NewDecoder(r); ctx.Err() == nil; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "testcase" {
			var test struct {
				Name     string   `xml:"name,attr"`
				Failures []string `xml:"failure"`
				Errors   []string `xml:"error"`
			}
			if err = decoder.DecodeElement(&test, &start); len(test.Failures)+len(test.Errors) > 0 {
				visit(test.Name, strings.Join(append(test.Failures, test.Errors...), "\n"))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
