package release

import (
	"testing"
)

func withAliases(t *testing.T) *internet {
	n := newInternet(t)
	for marker, version := range map[string]string{"stable-1.34": "v1.34.9", "stable": "v1.35.2", "latest": "v1.36.0-rc.1"} {
		n.put(releases+"/"+marker+".txt", []byte(version))
		n.publish(releases, version)
	}
	n.put(kopsStaging+"markers/master/latest-ci-updown-green.txt", []byte(kopsStaging+"1.37.0-alpha.2+abc"))
	n.put("https://api.github.com/repos/kubernetes/kops/releases", []byte(`[
		{"tag_name": "v1.37.0-beta.1", "prerelease": true}, {"tag_name": "v1.36.0-rc.1"}, {"tag_name": "v1.34.10"},
		{"tag_name": "v1.35.2", "prerelease": true}, {"tag_name": "v1.35.1"}, {"tag_name": "v1.34.9"}, {"tag_name": "v1.3.0"}, {"tag_name": "odd"}]`))
	return n
}

func TestAliasesOfKubernetesAndItsTests(t *testing.T) {
	n := withAliases(t)
	for alias, want := range map[string]string{"1.34": "v1.34.9", "v1.34": "v1.34.9", "stable": "v1.35.2", "latest": "v1.36.0-rc.1"} {
		t.Run(alias, func(t *testing.T) {
			got, err := n.client("").Kubernetes(t.Context(), Request{Spec: alias})
			if err != nil || got.BaseURL != releases+"/"+want {
				t.Errorf("got %+v, %v", got, err)
			}
			tests, err := n.client(t.TempDir()).FetchTests(t.Context(), TestRequest{Marker: releases + "/latest.txt", Version: alias}, "")
			expectVersion(t, tests, err, want)
		})
	}
	_, err := n.client(t.TempDir()).FetchTests(t.Context(), TestRequest{Marker: stable, Version: "1.37", Cluster: reporting("v1.35.2")}, "")
	expectError(t, err, "stable-1.37.txt: HTTP 404")
}

func TestAliasesOfKops(t *testing.T) {
	n := withAliases(t)
	for alias, want := range map[string]string{
		"1.34": kopsHome + "/1.34.10", "v1.35": kopsHome + "/1.35.1", "1.3": kopsHome + "/1.3.0",
		"stable": kopsHome + "/1.35.1", "latest": kopsStaging + "1.37.0-alpha.2+abc",
	} {
		got, err := n.client("").Kops(t.Context(), Request{Spec: alias})
		if err != nil || got.BaseURL != want {
			t.Errorf("%s: got %+v, %v", alias, got, err)
		}
	}
	_, err := n.client("").Kops(t.Context(), Request{Spec: "1.37"})
	expectError(t, err, "no stable release of 1.37")
}

func TestAnAliasIsPinnedLikeAMarker(t *testing.T) {
	n := withAliases(t)
	c := n.client(t.TempDir())
	kubernetes, _ := c.Kubernetes(t.Context(), Request{Spec: "1.34"})
	kops, _ := c.Kops(t.Context(), Request{Spec: "1.34"})
	n.put(releases+"/stable-1.34.txt", []byte("v1.34.10"))
	tests, err := c.FetchTests(t.Context(), TestRequest{Marker: stable, Version: "1.34", Pinned: []Release{kubernetes}}, "")
	expectVersion(t, tests, err, "v1.34.9")

	n.dead = true
	again, err := c.Kops(t.Context(), Request{Spec: "v1.34", Pinned: kops})
	if err != nil || again != kops {
		t.Errorf("got %+v, %v", again, err)
	}
	_, err = c.Kops(t.Context(), Request{Spec: "1.35", Pinned: kops})
	expectError(t, err, "HTTP 503")
}
