package diagnose

import (
	"context"
	"io/fs"
	"path"
	"regexp"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// Boot returns the failure that the logs of a machine's boot end with, or nil. They are in the folder dir of files.
// permanent reports whether it stays, however often the machine retries.
func Boot(ctx context.Context, files fs.FS, dir string, controlPlane bool) (found *Finding, permanent bool) {
	m := machineIn(dir, controlPlane)
	found = dump{run: &run{artifacts: files}}.inBoot(ctx, m, func(g *group) bool { return stopsBoot(m, g) })
	// The journal also has programs that a machine can do without.
	if found == nil || len(found.Sources) == 0 || path.Base(found.Sources[0].File) == "journal.log" {
		return found, false
	}
	switch found.Rule {
	case unsupportedImage.id, componentConfig.id:
		return found, true
	case nodeAsset.id:
		return found, isUnpublished(ctx, files, found.Sources[0].File)
	}
	return found, false
}

// The boot script and nodeup try each mirror of a file in turn, and then begin another round.
var (
	failedAttempt = regexp.MustCompile(`curl: \(\d+\)|awaiting response\.\.\. (?:[45]\d\d|Read error|No data)|\.\.\. failed: |error downloading url|[Hh]ash validation`)
	notFound      = regexp.MustCompile(`\s404\b`)
	endOfRound    = regexp.MustCompile(`All downloads failed|got error running nodeup`)
)

// isUnpublished reports whether every attempt of the last whole round got a 404. One mirror may lack a file that another has.
func isUnpublished(ctx context.Context, files fs.FS, name string) bool {
	file, err := files.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	var unpublished bool
	var attempts, missing int
	err = logs.EachLine(ctx, file, func(_ int, line string) {
		switch {
		case endOfRound.MatchString(line):
			unpublished = attempts > 0 && missing == attempts
			attempts, missing = 0, 0
		case failedAttempt.MatchString(line):
			attempts++
			if notFound.MatchString(line) {
				missing++
			}
		}
	})
	return unpublished && err == nil
}
