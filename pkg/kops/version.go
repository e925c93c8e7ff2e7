// Package kops is a typed client for the kops command line. It knows how the
// versions from 1.25 on differ, and sends each only what it understands.
package kops

import (
	"fmt"
	"regexp"

	"github.com/blang/semver/v4"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
)

// A Version is a version of kops. The zero value stands for the newest.
type Version struct {
	parsed *semver.Version
}

var versionText = regexp.MustCompile(`\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?`)

// ParseVersion finds the version in text, such as the output of `kops version`.
func ParseVersion(text string) (Version, error) {
	parsed, err := semver.Parse(versionText.FindString(text))
	if err != nil {
		return Version{}, fmt.Errorf("no kops version in %.80q", text)
	}
	return Version{&parsed}, nil
}

func (v Version) String() string {
	if v.parsed == nil {
		return "newest"
	}
	return v.parsed.String()
}

// A feature is the first version that has something.
type feature string

const (
	controlPlaneNames  feature = "1.26.0-alpha.2"
	featureGates       feature = "1.26.0-alpha.2"
	setWithoutFlag     feature = "1.27.0-alpha.2"
	quotesInSet        feature = "1.29.0-alpha.3"
	dumpMaxNodes       feature = "1.29.0-alpha.3"
	deleteWait         feature = "1.29.0-beta.1"
	prune              feature = "1.29.0"
	reconcile          feature = "1.31.0"
	dumpNodeTimeout    feature = "1.36.0-beta.1"
	nodeBinariesOverGS feature = "1.37.0-alpha.1"
	rollsOnAzure       feature = "1.37.0-alpha.2"
	// It is older, but this is the first version that was seen to leave the machines out.
	dumpObjectsAlone feature = "1.36.2"
	// kops removed the flag after 1.37.0-alpha.1, but builds since then still carry that number.
	noBalancerClass feature = "1.37.0-alpha.1"
)

func (v Version) has(f feature) bool {
	first, _ := semver.Parse(string(f)) // The constants above are valid.
	return v.parsed == nil || v.parsed.GTE(first)
}

// FeatureFlags returns the KOPS_FEATURE_FLAGS that this version needs to accept --set.
func (v Version) FeatureFlags() []string {
	if v.has(setWithoutFlag) {
		return nil
	}
	return []string{"+SpecOverrideFlag"}
}

// ReadsGS reports whether this version's machines can fetch their binaries from a gs:// URL.
func (v Version) ReadsGS() bool { return v.has(nodeBinariesOverGS) }

// CheckRollsScaleSets fails if this version takes every machine of a scale set for up to date, so that it replaces none.
func (v Version) CheckRollsScaleSets() error {
	if !v.has(rollsOnAzure) {
		return failure.Cause{Rule: failure.UpgradeUnsupported, Key: v.String()}.Errorf(
			"kops %s replaces no machine on Azure, so it cannot upgrade a cluster there: upgrade to kops %s or later, or leave out the --upgrade flags", v, rollsOnAzure)
	}
	return nil
}

// oldestKubernetes has the oldest minor version that kops accepts. kops raises the limit irregularly, so this holds
// only the limits that were observed, and each applies until the next.
var oldestKubernetes = []struct {
	since feature
	minor uint64
}{{"1.37.0", 32}, {"1.36.2", 31}, {"1.34.0", 29}}

// CheckKubernetes returns an error if this version is known to refuse a version of Kubernetes as too old.
func (v Version) CheckKubernetes(kubernetes string) error {
	return v.CheckKubernetesFlag("--kubernetes-version", kubernetes)
}

// CheckKubernetesFlag is CheckKubernetes for a version that another flag sets.
func (v Version) CheckKubernetesFlag(flag, kubernetes string) error {
	parsed, err := semver.ParseTolerant(kubernetes)
	for _, oldest := range oldestKubernetes {
		if v.parsed != nil && v.has(oldest.since) && err == nil && parsed.Major == 1 && parsed.Minor < oldest.minor {
			tooOld := fmt.Sprintf("%s is too old for kops %s", kubernetes, v)
			return failure.Cause{Rule: failure.KubernetesTooOld, Subject: tooOld}.Errorf(
				"the Kubernetes %s, which supports none before 1.%d: raise %s, or take an older kops", tooOld, oldest.minor, flag)
		}
	}
	return nil
}
