package sweep_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

func TestSnapshotKeepReason(t *testing.T) {
	created := time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)
	answer := func(deletes map[string]bool) sweep.SnapshotPolicies {
		return sweep.SnapshotPolicies{Answered: true, Deletes: deletes}
	}
	for name, c := range map[string]struct {
		policies sweep.SnapshotPolicies
		// keep is the tag's value, and want is a part of the reason.
		keep, want string
	}{
		"not asked":            {want: "not asked"},
		"no answer":            {policies: sweep.SnapshotPolicies{Problem: "it is down"}, want: "it is down"},
		"the tag stands in":    {keep: "false"},
		"Delete":               {policies: answer(map[string]bool{"id": true})},
		"Delete by the name":   {policies: answer(map[string]bool{"name": true})},
		"Delete and kept":      {policies: answer(map[string]bool{"id": true}), keep: "true", want: owner.KeepTag},
		"Delete and Retain":    {policies: answer(map[string]bool{"id": true, "name": false}), want: "has the deletion policy Retain"},
		"Retain beats the tag": {policies: answer(map[string]bool{"id": false}), keep: "false", want: "has the deletion policy Retain"},
		"no content":           {policies: answer(map[string]bool{"other": true}), want: "no VolumeSnapshotContent"},
		"no API":               {policies: sweep.SnapshotPolicies{Answered: true, NoAPISince: created}},
		"no API, and older":    {policies: sweep.SnapshotPolicies{Answered: true, NoAPISince: created.Add(time.Second)}, want: "older"},
	} {
		tags := map[string]string{}
		if c.keep != "" {
			tags[owner.KeepTag] = c.keep
		}
		got := c.policies.KeepReason(tags, created, "id", "name")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
