package prow

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestReadLimits(t *testing.T) {
	for spec, want := range map[string]Limits{
		`{"decoration_config":{"timeout":"1h30m0s","grace_period":"15m0s"}}`: {90 * time.Minute, 15 * time.Minute},
		`{"decoration_config":{"timeout":60000000000,"grace_period":null}}`:  {time.Minute, 15 * time.Second},
		`{"decoration_config":{}}`:                 {2 * time.Hour, 15 * time.Second},
		`{"decoration_config":{"timeout":"soon"}}`: {},
		`{"decoration_config":{"timeout":"-1h"}}`:  {},
		`{"job":"undecorated"}`:                    {},
		``:                                         {},
	} {
		if got, ok := ReadLimits([]string{"JOB_SPEC=" + spec}); ok != (want != Limits{}) || ok && got != want {
			t.Errorf("%s: got %v, %t", spec, got, ok)
		}
	}
}

func TestElapsed(t *testing.T) {
	log := filepath.Join(t.TempDir(), "process-log.txt")
	if err := os.WriteFile(log, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	start, ok := birthTime(log)
	if !ok {
		t.Skip("this file system does not say when a file was created")
	}
	// The job writes to its log all the time.
	if err := os.Chtimes(log, time.Time{}, start.Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	usual := `{"process_log":"` + log + `"}`
	for _, c := range []struct {
		options   string
		age, want time.Duration
	}{
		{usual, 65 * time.Minute, 65 * time.Minute},
		{usual, 2 * time.Hour, 0},
		{usual, -time.Minute, 0},
		{`{"process_log":"` + log + `","previous_marker":"/logs/marker"}`, time.Minute, 0},
		{`{"process_log":"` + log + `.missing"}`, time.Minute, 0},
		{``, time.Minute, 0},
	} {
		if got := (Limits{time.Hour, 15 * time.Minute}).Elapsed([]string{"ENTRYPOINT_OPTIONS=" + c.options}, start.Add(c.age)); got != c.want {
			t.Errorf("%s after %s: got %s, want %s", c.options, c.age, got, c.want)
		}
	}
}
