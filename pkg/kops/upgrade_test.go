package kops

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const preview = "\n*********************************************************************************\n\nA new kubernetes version is available: 1.34.9\n\n" +
	"Will create resources:\n  ManagedFile/manifests-static-kube-apiserver\n  \tLocation            \tmanifests/static/x.yaml\n\n" +
	"Will modify resources:\n  LaunchTemplate/nodes.a.k8s.local\n  \tUserData            \n  \t                    \t+ Will create/x\n   internal consistency error!\n\n" +
	"Items will be deleted only when the --prune flag is specified:\n  SecurityGroupRule    sg-1: port=22\n\n" +
	"Must specify --yes to apply changes\n"

func TestParseChanges(t *testing.T) {
	want := []string{"create ManagedFile/manifests-static-kube-apiserver", "modify LaunchTemplate/nodes.a.k8s.local", "delete SecurityGroupRule sg-1: port=22"}
	for _, text := range []string{preview, strings.ReplaceAll(preview, "\n", "\r\n")} {
		if got, err := parseChanges(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
	}
	if got, err := parseChanges("  Banner text\nNo changes need to be applied\n"); err != nil || got != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for _, unknown := range []string{"", "Must specify --yes to apply changes\n"} {
		if _, err := parseChanges(unknown); err == nil {
			t.Errorf("%q counts as no change", unknown)
		}
	}
}

func TestFieldsAreNeverTakenForChanges(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text, want := "Will modify resources:\n", []string(nil)
		for _, name := range rapid.SliceOfN(rapid.StringMatching(`[A-Z][a-z]{1,8}/[a-z.-]{1,12}`), 1, 5).Draw(r, "tasks") {
			text, want = text+"  "+name+"\n", append(want, "modify "+name)
			for _, value := range rapid.SliceOfN(rapid.StringMatching(`(Will create resources:|  A/b|[ -~]{0,20})`), 0, 3).Draw(r, "fields") {
				text += fmt.Sprintf("  \t%-20s\t%s\n", "Field", value)
			}
		}
		if got, err := parseChanges(text); err != nil || !slices.Equal(got, want) {
			r.Fatalf("got %q, %v from\n%s", got, err, text)
		}
	})
}

func FuzzParseChanges(f *testing.F) {
	f.Add(preview)
	f.Fuzz(func(t *testing.T, text string) {
		changes, err := parseChanges(text)
		if err == nil && len(changes) == 0 && !strings.Contains(text, "No changes need to be applied") {
			t.Errorf("%q counts as no change", text)
		}
		if slices.ContainsFunc(changes, func(change string) bool { return strings.ContainsAny(change, "\t\n") }) {
			t.Errorf("a change is not one line: %q", changes)
		}
	})
}

func TestEachKopsGetsTheUpgradeThatItKnows(t *testing.T) {
	for text, want := range map[string]string{"1.28.7": "update rolling-update", "1.30.4": "update rolling-update update", "1.31.0": "reconcile"} {
		version, _ := ParseVersion(text)
		var got []string
		for _, args := range (Commands{Cluster: "c", Version: version}).Upgrade(nil) {
			got = append(got, args[0])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("kops %s runs %q, want %q", text, got, want)
		}
	}
}
