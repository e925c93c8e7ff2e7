package test

import (
	"os"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"google.golang.org/api/compute/v1"
	"k8s.io/client-go/kubernetes"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// These scenarios check that what is also someone else's stays, and is listed.

func TestWhatASecondClusterHasTaggedStays(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		m := w.maker(localName, awscloud.OwnedTags(localName))
		w.start(unbooted("--up", noDNS)...).passes()
		owned := m.with(ownedTag+"prod", "owned").volume()
		shared := m.with(ownedTag+"prod", "shared").volume()
		ours := []ec2types.Filter{awscloud.EC2Filter("tag:KubernetesCluster", localName)}
		vpc := must(m.ec2.DescribeVpcs(w.ctx, &ec2.DescribeVpcsInput{Filters: ours}))(w).Vpcs[0].VpcId
		group := must(m.ec2.CreateSecurityGroup(w.ctx, &ec2.CreateSecurityGroupInput{
			GroupName: m.name(), Description: m.name(), VpcId: vpc, TagSpecifications: m.with("KubernetesCluster", "prod").on("security-group"),
		}))(w).GroupId

		// The group holds the VPC, and Down must not wait for --delete-timeout to say so.
		w.start(bareDown...).fails().says(`kops would also delete`, `vpc `+*vpc+`.*the kept security-group `+*group)
		w.expectCount("instance", 0)
		w.expectCount("security-group", 1)

		must(m.ec2.DeleteSecurityGroup(w.ctx, &ec2.DeleteSecurityGroupInput{GroupId: group}))(w)
		w.start(bareDown...).passes().says(*owned+`.*also tagged owned for prod`, *shared+`.*also tagged shared for prod`)
		w.expectCount("volume", 2)
		w.expectCount("vpc", 0)
	})
}

func TestKopsMayNotDeleteASharedResourceOfAnyKind(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		m := w.maker("", nil).network()
		for kind, recipe := range recipes {
			m.cluster = kind + ".k8s.local"
			target := sweep.Target{Cluster: m.cluster, Regions: []string{region}}
			m.tags = awscloud.OwnedTags(m.cluster)
			recipe(m)
			before := w.ownCalls()
			ids := must(w.awsSweeper().NameCollisions(w.ctx, target))(w)
			calls := w.ownCalls() - before
			if len(ids) > 0 || calls > 16 {
				w.Errorf("the cluster's own %s: %d calls found %q", kind, calls, ids)
			}
			if kind == "vpc-endpoint" || kind == "snapshot" { // kops deletes neither.
				continue
			}
			recipe(m.with(ownedTag+"prod", "shared"))
			ids = must(w.awsSweeper().NameCollisions(w.ctx, target))(w)
			if len(ids) == 0 {
				w.Errorf("kops may delete a shared %s", kind)
			}
		}
	})
}

func TestDownDeletesOnlyDisposableSnapshots(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		foreignVolume := w.maker("", nil).volume()
		w.check(w.Baseline(w.ctx))
		w.start(unbooted("--up", noDNS+" --cloud-labels=team=blue")...).passes()
		m := w.maker(localName, awscloud.OwnedTags(localName)).with("team", "blue")
		volume := m.volume()
		driver := m.with("CSIVolumeSnapshotName", "snapshot-1", "ebs.csi.aws.com/cluster", "true")
		disposable := driver.with(owner.KeepTag, "false")
		deleted := disposable.snapshotOf(volume)
		reasons := []string{
			*driver.snapshotOf(volume) + `.*Retain, and the API server could not be asked`,
			*driver.with(owner.KeepTag, "true").snapshotOf(volume) + `.*it is tagged ` + owner.KeepTag,
			*disposable.with("audit", "2031").snapshotOf(volume) + `.*audit`,
			*disposable.snapshotOf(foreignVolume) + `.*` + *foreignVolume,
		}
		w.start(bareDown...).passes().says(`delete cluster: passed`).says(reasons...)
		w.matches("sweep.json", w.artifact("sweep.json"), `(?s)"deleted".*`+*deleted+`.*"kept"`)
		w.expectCount("snapshot", len(reasons))
	})
}

const snapshotContents = "/apis/snapshot.storage.k8s.io/v1/volumesnapshotcontents/"

// snapshotContent makes a VolumeSnapshotContent, and first defines that resource. handle may be "".
func (w *world) snapshotContent(uid, policy, handle string) {
	const definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/volumesnapshotcontents.snapshot.storage.k8s.io"
	client := must(kubernetes.NewForConfig(must(kube.Config(w.Env.Kubeconfig(), localName))(w)))(w)
	c := widgetCluster{w, &machines.ControlPlane{Client: client}}
	w.check(c.apply(definition, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		metadata: {annotations: {api-approved.kubernetes.io: unapproved}},
		spec: {group: snapshot.storage.k8s.io, scope: Cluster, names: {plural: volumesnapshotcontents, kind: VolumeSnapshotContent},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`))
	c.eventually(func() error {
		return c.apply(snapshotContents+"content-"+uid, `{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshotContent,
			spec: {deletionPolicy: %s, volumeSnapshotRef: {uid: %q}}, status: {snapshotHandle: %q}}`, policy, uid, handle)
	})
}

func TestDownAsksTheAPIServerAboutSnapshots(t *testing.T) {
	scenario(t, with(), func(w *world) {
		w.start(small("--up", noDNS)...).passes()
		m := w.maker(localName, awscloud.OwnedTags(localName))
		volume := m.volume()
		snapshot := func(uid string, tags ...string) string {
			return *m.with("CSIVolumeSnapshotName", "snapshot-"+uid).with(tags...).snapshotOf(volume)
		}
		ready, pending := snapshot("ready"), snapshot("pending")
		retained, audited := snapshot("retained"), snapshot("audited", "audit", "2031")
		imported := snapshot("imported", "kubetest2-kops-run", "earlier")
		w.snapshotContent("1", "Delete", ready)
		w.snapshotContent("pending", "Delete", "")
		w.snapshotContent("2", "Retain", retained)
		w.snapshotContent("3", "Delete", audited)
		w.snapshotContent("4", "Delete", imported)
		reasons := []string{
			retained + `.*it has the deletion policy Retain`, audited + `.*audit`, imported + `.*another run`,
			snapshot("unnamed") + `.*no VolumeSnapshotContent`,
		}

		// The second Down has no API server to ask.
		allow := w.inject("deny:ec2:DeleteSnapshot")
		w.start(small("--down", "--skip-dump")...).fails().says(`delete cluster: passed`)
		w.expectCount("instance", 0)
		allow()
		w.start(bareDown...).passes().says(reasons...)
		w.matches("sweep.json", w.artifact("sweep.json"), `(?s)"deleted".*`+ready+`.*"kept"`, `(?s)"deleted".*`+pending+`.*"kept"`)
		w.expectCount("snapshot", len(reasons))
	})
}

func TestUpDeletesTheSnapshotsOfAClusterWithoutTheirAPI(t *testing.T) {
	long(t)
	scenario(t, with(), func(w *world) {
		m := w.maker(localName, awscloud.OwnedTags(localName)).with("CSIVolumeSnapshotName", "snapshot-1")
		older := *m.snapshotOf(m.volume())
		w.start(small("--up", noDNS)...).passes()
		newer := *m.snapshotOf(m.volume())
		w.check(os.Remove(w.Env.Kubeconfig()))

		w.start(unbooted("--up", "--replace", noDNS)...).passes().says(older + `.*older than the cluster's machines`)
		w.matches("the report", w.artifact("sweep-before-up.json"), `(?s)"deleted".*`+newer+`.*"kept"`)
		w.expectCount("snapshot", 1)
	})
}

func TestGCEDownAsksTheAPIServerAboutSnapshots(t *testing.T) {
	gceScenario(t, with(), func(w *world) {
		w.start(gceJob("--up")...).passes()
		m := w.gceMaker(localName)
		for _, policy := range []string{"Delete", "Retain"} {
			name := "snapshot-" + m.uuid(policy)
			m.add("global/snapshots", &compute.Snapshot{Name: name, SourceDisk: "zones/" + gceZone + "/disks/gone"})
			w.snapshotContent(m.uuid(policy), policy, "projects/p/global/snapshots/"+name)
		}
		w.start(gceJob("--down", "--skip-dump")...).passes().says(m.uuid("Retain") + `.*it has the deletion policy Retain`)
		w.matches("sweep.json", w.artifact("sweep.json"), `(?s)"deleted".*`+m.uuid("Delete")+`.*"kept"`)
	})
}

func TestJanitorDeletesARoleOfAnotherName(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const cluster = "old.k8s.local"
		past := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
		m := w.maker(cluster, owner.RunInfo{Run: "1", Created: past, Expires: past}.Tags()).with(ownedTag+cluster, "owned", "KubernetesCluster", cluster)
		nobody := w.maker("", nil)
		client := iam.NewFromConfig(m.cfg)
		role := func(name string, ofRole, ofProfile maker) {
			must(client.CreateRole(w.ctx, &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: new(anyPolicy), Tags: ofRole.iamTags()}))(w)
			must(client.CreateInstanceProfile(w.ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: new(name + "-profile"), Tags: ofProfile.iamTags()}))(w)
			must(client.AddRoleToInstanceProfile(w.ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: new(name + "-profile"), RoleName: &name}))(w)
		}
		role("unrelated", nobody, nobody)
		role("borrowed", m, nobody)
		role("unreadable", nobody, nobody)
		w.inject("deny:iam:GetRole,resource=unreadable")
		w.check(w.Baseline(w.ctx))
		m.address()
		role("karpenter", m, m)

		w.janitorDeletesAll()
		w.expectClean()
	})
}

func TestGCESuppliedNetworkSurvivesWithoutARecord(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]string{"own store": "", "a store that the janitor is not given": "gs://users"} {
		t.Run(name, func(t *testing.T) {
			gceScenario(t, noBoot(), func(w *world) {
				const cidr = "10.0.16.0/20"
				network := kops.Dashed(localName)
				m := w.gceMaker(localName)
				m.add("global/networks", &compute.Network{Name: network})
				subnet := gceRegion + "-" + network
				m.regional("subnetworks", &compute.Subnetwork{Name: subnet, Network: m.network, IpCidrRange: cidr})
				w.check(w.Baseline(w.ctx))
				w.setenv("KOPS_STATE_STORE=" + store)
				supplied := " --network-id=" + network + " --subnets=" + subnet + " --set=cluster.spec.networking.subnets[0].cidr=" + cidr
				w.start(gceUnbooted("--up", "--cluster-ttl=1s", gceArgs+supplied)...).passes()
				w.forgetRecords()

				w.setenv("KOPS_STATE_STORE=")
				w.gceJanitor("--older-than=0s", "--yes", "--timeout=1m").passes().says(`Kept of .*network `+network, `Kept of .*subnet `+subnet)
				w.setenv("KOPS_STATE_STORE=" + store)
				w.start(gceUnbooted("--down")...).passes()
				w.start(gceUnbooted("--down")...).passes()
				w.expectClean()
			})
		})
	}
}

func TestGCEDownListsWhatItCannotProve(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		m := w.gceMaker(localName)
		w.start(gceUnbooted("--up")...).passes()
		address := "a" + m.hex("stray", 31)
		snapshot := "snapshot-" + m.uuid("stray")
		m.regional("addresses", &compute.Address{Name: address})
		m.add("global/snapshots", &compute.Snapshot{Name: snapshot, SourceDisk: "zones/" + gceZone + "/disks/gone"})
		w.start(gceUnbooted("--down")...).passes().says(`delete cluster: passed`)
		w.matches("sweep.json", w.artifact("sweep.json"), `(?s)"kept".*`+address+`.*`+snapshot)
	})
}
