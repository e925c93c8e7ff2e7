// Package prow reads the time limits and the upload folder of the Prow job that this process is a part of.
package prow

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
)

// What Prow's entrypoint uses where a job sets nothing:
// https://github.com/kubernetes-sigs/prow/blob/main/pkg/entrypoint/run.go
const defaultTimeout, defaultGracePeriod = 2 * time.Hour, 15 * time.Second

// Limits are a job's times. Prow signals the job at Timeout, and kills it GracePeriod later.
type Limits struct {
	Timeout, GracePeriod time.Duration
}

// Total is the longest that the job can run.
func (l Limits) Total() time.Duration { return l.Timeout + l.GracePeriod }

// ReadLimits returns the limits in JOB_SPEC, and false unless that describes a decorated job.
func ReadLimits(env environ.Env) (Limits, bool) {
	spec, ok := readSpec(env)
	if !ok {
		return Limits{}, false
	}
	limits := Limits{
		Timeout:     cmp.Or(time.Duration(spec.Decoration.Timeout), defaultTimeout),
		GracePeriod: cmp.Or(time.Duration(spec.Decoration.GracePeriod), defaultGracePeriod),
	}
	return limits, limits.Timeout > 0 && limits.GracePeriod > 0 && limits.Total() > 0
}

// A duration is a string such as "1h30m0s", or a number of nanoseconds.
type duration time.Duration

func (d *duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil || text == "" {
		return json.Unmarshal(data, (*int64)(d))
	}
	parsed, err := time.ParseDuration(text)
	*d = duration(parsed)
	return err
}

// Elapsed returns how long the job had run at now, or 0 if that cannot be told. Too long
// a guess would stop a healthy job, while too short a one only leaves it to Prow.
//
// The entrypoint creates its log just before it starts the timeout, so that file's age is the
// answer. The time in BUILD_ID would add the wait for a node, the clone and the image pull,
// and process 1 is not the entrypoint in a pod that shares processes.
func (l Limits) Elapsed(env environ.Env, now time.Time) time.Duration {
	var entrypoint struct {
		ProcessLog string `json:"process_log"`
		// PreviousMarker delays the timeout until another container has ended.
		PreviousMarker string `json:"previous_marker"`
	}
	if json.Unmarshal([]byte(env.Get("ENTRYPOINT_OPTIONS")), &entrypoint) != nil || entrypoint.PreviousMarker != "" {
		return 0
	}
	created, ok := birthTime(entrypoint.ProcessLog)
	// A job that had outlived its limits would have been killed, so such a file is not this job's.
	if age := now.Sub(created); ok && age > 0 && age < l.Total() {
		return age
	}
	return 0
}
