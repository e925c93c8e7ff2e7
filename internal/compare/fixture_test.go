package compare

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
)

// files are a run's artifacts, with its build log among them.
type files map[string]string

const daemonSets = "cluster-info/kube-system/apps.daemonsets.yaml"

// upstream returns what upstream's deployer leaves. Its arguments are the values that differ in every run.
func upstream(id, zone string) files {
	fill := strings.NewReplacer("$NAME", "e2e-"+id+".example.com", "$ID", id, "$ZONE", zone, "$LETTER", zone[len(zone)-1:], "$N", fmt.Sprint(len(id))).Replace
	group := func(name, role, size string) string {
		return fill(`kind: InstanceGroup
metadata: {name: ` + name + `-$ZONE, creationTimestamp: "$ID", labels: {kops.k8s.io/cluster: $NAME}}
spec: {role: ` + role + `, image: ubuntu-1, machineType: ` + size + `, minSize: 1, subnets: [$ZONE]}
`)
	}
	return files{
		"build-log.txt": "I1117 http.go:37] curl https://example.com/bin/1.37.0-alpha.2+v1.37.0-alpha.1-9-gaaaaaaaaaa/linux/amd64/kops\n",
		"metadata.json": `{"job-version": "v1.34.3"}`,
		"cluster.yaml": fill(`kind: Cluster
metadata: {name: $NAME, creationTimestamp: "$ID", generation: $N}
spec:
  cloudProvider: aws
  cloudLabels: {group: sig, kubetest2-kops-run: "$ID", prow.k8s.io/job: "$ID"}
  configBase: s3://state-$ID/$NAME
  serviceAccountIssuerDiscovery: {discoveryStore: "s3://discovery-$ID/$NAME"}
  etcdClusters:
  - {name: main, cpuRequest: 200m, etcdMembers: [{name: "$LETTER", instanceGroup: control-plane-$ZONE}]}
  - {name: events, cpuRequest: 100m}
  kubernetesVersion: https://example.com/ci/v1.35.0-alpha.1.5+0123456789abcd
  masterPublicName: api.$NAME
  sshAccess: [192.0.2.$N/32, 10.0.0.0/8]
  subnets: [{name: $ZONE, zone: $ZONE}]
`),
		"instancegroups.yaml": group("control-plane", "Master", "c5.large") + "\n---\n\n" + group("nodes", "Node", "t3.medium"),
		daemonSets: `items:
- metadata: {name: kops-controller}
  spec: {template: {spec: {containers: [{name: kops-controller, image: "kops-controller:1.36.3-v1.36.2-4-gcccccccccc"}]}}}
- metadata: {name: cilium}
  spec: {template: {spec: {initContainers: [{name: config, image: "cilium:v1"}]}}}
kind: DaemonSetList
`,
		"cluster-info/kube-system/deployments.apps.yaml": "items: []\nkind: DeploymentList\n",
		"junit_runner.xml": `<testsuite><testcase name="Up" time="300"/><testcase name="Test" time="1000"/><testcase name="Down" time="10"/></testsuite>`,
		"junit_01.xml": `<testsuite><testcase name="a"></testcase><testcase name="b"><skipped/></testcase>` +
			`<testcase name="c"><failure>old</failure></testcase></testsuite>`,
	}
}

// edited replaces text in a file.
func (f files) edited(name string, oldAndNew ...string) files {
	f[name] = strings.NewReplacer(oldAndNew...).Replace(f[name])
	return f
}

func (f files) without(names ...string) files {
	for _, name := range names {
		delete(f, name)
	}
	return f
}

func diff(t testing.TB, green, red files) Result {
	run := func(f files) runfiles.Run {
		dir := fstest.MapFS{}
		for name, text := range f {
			dir[name] = &fstest.MapFile{Data: []byte(text)}
		}
		return runfiles.Run{Job: dir, Artifacts: dir}
	}
	result, err := Runs(t.Context(), run(green), run(red), redact.New(nil))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func base() files { return upstream("1001", "eu-west-1a") }
