package plan_test

import (
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
)

func TestMistakesInAnUpgrade(t *testing.T) {
	const toNew = upOnAWS + "--upgrade-kubernetes-version=1.35.0 "
	for line, want := range map[string]string{
		toNew: "",
		upOnAWS + "--upgrade-kubernetes-version=next":                              "--upgrade-kubernetes-version: \"next\" is neither",
		upOnAWS + "--upgrade-kops-version-marker=latest":                           "--upgrade-kops-version-marker:",
		upOnAWS + "--upgrade-kops-version=1.37 --upgrade-kops-binary-path=/k":      "only one of --upgrade-kops-version-marker",
		upOnAWS + "--upgrade-kubernetes-version=1.30.0":                            "1.30.0 is too old for kops 1.36.2, which supports none before 1.31: raise --upgrade-kubernetes-version",
		upOnAWS + "--kubernetes-version=1.31.2 --upgrade-kops-version=1.37.0":      "1.31.2 is too old for kops 1.37.0",
		toNew + "--kubernetes-version=1.31.2 --upgrade-kops-version=1.37.0":        "",
		toNew + "--kubernetes-version=1.28.2 --kops-version=1.35.2":                "1.28.2 is too old for kops 1.35.2",
		toNew + "--upgrade-timeout=-1s":                                            "--upgrade-timeout must be more than 0",
		toNew + "--max-upgrade-disruption=30":                                      "--max-upgrade-disruption: \"30\" is not a duration",
		toNew + "--max-upgrade-disruption=0":                                       "",
		toNew + "--rolling-update-args=--interactive":                              "leave out --interactive",
		toNew + "--rolling-update-args=--ig=nodes":                                 "leave out --ig",
		toNew + "--rolling-update-args=fast":                                       "--rolling-update-args:",
		toNew + "--terraform-version=1.5.5":                                        "that Terraform manages",
		toNew + "--env=KOPS_BASE_URL=https://a/1.36.2":                             "",
		toNew + "--env=KOPS_BASE_URL=https://a/1.36.2 --upgrade-kops-version=1.37": "both the old and the new kops",
		toNew + "--upgrade-kops-binary-path=/k --publish-version-marker=gs://a/b":  "a new kops that has a URL",
		toNew + "--build --upgrade-kops-version=1.37":                              "--build builds kops",
		upOnAWS + "--build": "or for an upgrade to the build",
	} {
		if _, err := planOf(line); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestWhichSideGetsTheBuild(t *testing.T) {
	const build, up = "--build --kops-root=/src ", "--up --cloud-provider=aws --kubernetes-version=1.34.1 "
	for flags, wantNew := range map[string]bool{
		up + "--kops-version=1.35.2 --upgrade-kubernetes-version=1.35.0":    true,
		up + "--kops-binary-path=/old --upgrade-kops-binary-path=/src/kops": true,
		"--upgrade-kubernetes-version=1.35.0":                               true,
		up + "--upgrade-kubernetes-version=1.35.0":                          false,
		up + "--kops-binary-path=/src/kops --upgrade-kops-binary-path=/new": false,
		up + "--upgrade-kops-version=1.37.0":                                false,
	} {
		p, err := planOf(build + flags)
		if err != nil {
			t.Fatalf("%s: %v", flags, err)
		}
		isOld, isNew := strings.HasPrefix(p.KopsBinaryPath, "/src/"), strings.HasPrefix(p.Upgrade.KopsPath, "/src/")
		if p.Upgrade.UsesBuild != wantNew || isNew != wantNew || isOld == wantNew {
			t.Errorf("%s: the old kops is %q, and the upgrade %+v", flags, p.KopsBinaryPath, p.Upgrade)
		}
	}
}

func TestSkewNamesItsRule(t *testing.T) {
	for versions, want := range map[[2]string]string{
		{"v1.34.10", "v1.36.3"}: "one minor version at a time", {"v1.34.3", "v1.34.1"}: "is a downgrade", {"1.34", "v1.36.0-alpha.1.5+0123abcd"}: "skips",
		{"v1.34.10", "v1.35.0"}: "", {"v1.34.3", "v1.34.3"}: "", {"https://dl.k8s.io/release/stable.txt", "1.30"}: "",
	} {
		if got := plan.KubernetesSkew(versions[0], versions[1]); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%v: got %q, want %q", versions, got, want)
		}
	}
}
