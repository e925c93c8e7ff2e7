package runfiles

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"time"
)

// mostAtOnce bounds the builds of one job that are read together. The batches grow to it, since most jobs need only one.
const mostAtOnce = 16

// A Build is one of a job that has passed or failed.
type Build struct {
	// Run is its name for Opener.Open.
	Run      string
	Finished time.Time
	Passed   bool
}

// A History is a job's latest results.
type History struct {
	// Red are the builds since the last green one, the latest first.
	Red []Build
	// Green is zero if none of the builds that were read has passed.
	Green Build
	// IsCut is set if the job has earlier builds than those.
	IsCut bool
}

// History reads back to the job's last green build, through at most limit builds. It passes over those that are running or
// were aborted. If before is not "", it starts before the build of that number.
func (o Opener) History(ctx context.Context, job Job, before string, limit int) (History, error) {
	names, err := job.builds(before)
	if err != nil {
		return History{}, err
	}
	h := History{IsCut: len(names) > limit}
	names = names[:min(len(names), limit)]
	for size := 1; len(names) > 0; size = min(2*size, mostAtOnce) {
		batch := make([]Build, min(size, len(names)))
		errs := make([]error, len(batch))
		var readers sync.WaitGroup
		for i, name := range names[:len(batch)] {
			readers.Go(func() { batch[i], errs[i] = o.readBuild(ctx, job, name) })
		}
		readers.Wait()
		for i, build := range batch {
			if errs[i] != nil && len(h.Red) > 0 && ctx.Err() == nil {
				return History{Red: h.Red, IsCut: true}, nil
			}
			if errs[i] != nil {
				return History{}, errs[i]
			}
			if build.Passed {
				return History{Red: h.Red, Green: build}, nil
			}
			if build.Run != "" {
				h.Red = append(h.Red, build)
			}
		}
		names = names[len(batch):]
	}
	return h, nil
}

// readBuild returns zero for a build without a result.
func (o Opener) readBuild(ctx context.Context, job Job, name string) (Build, error) {
	run, dir, file := job.Name+"/"+name, job.dir, name+"/finished.json"
	if strings.HasSuffix(name, ".txt") {
		at, err := readLink(job.dir, name)
		if err != nil {
			return Build{}, err
		}
		run, file = at.String(), "finished.json"
		dir = openBucket(ctx, o.Client, o.Endpoint, at.bucket, at.path)
	}
	data, err := readUpTo(dir, file, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Build{}, nil
	}
	var finished struct {
		Timestamp int64
		Passed    bool
		Result    string
	}
	if err == nil {
		err = json.Unmarshal(data, &finished)
	}
	if err != nil {
		return Build{}, fmt.Errorf("reading the result of %s: %w", run, err)
	}
	if strings.EqualFold(finished.Result, "aborted") {
		return Build{}, nil
	}
	// Old builds have only the result.
	return Build{run, time.Unix(finished.Timestamp, 0).UTC(), finished.Passed || strings.EqualFold(finished.Result, "success")}, nil
}

// readLink returns the place of a presubmit's build, from its file in the job's folder.
func readLink(job fs.FS, name string) (location, error) {
	link, err := readUpTo(job, name, 4<<10)
	if err != nil {
		return location{}, fmt.Errorf("reading the place of its build %s: %w", name, err)
	}
	at, inBucket := locate(strings.TrimSpace(string(link)))
	if !inBucket {
		return location{}, fmt.Errorf("%s names no build in Cloud Storage", name)
	}
	return at, nil
}

// readUpTo does not look for NAME.gz, as Parse does. That would double the requests for a build that is running.
func readUpTo(dir fs.FS, name string, limit int64) ([]byte, error) {
	file, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}
