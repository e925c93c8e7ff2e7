package test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// These scenarios run the real external-dns and dns-controller, except on GCE.

const (
	oneNode = "--create-args=--zones=" + region + "a --node-count=1 --dns=public "
	// longWait is longer than the dns gate needs to give up.
	longWait = "--validation-wait=5m"
)

var dnsAddOns = map[string]string{"external-dns": oneNode + externalDNS, "dns-controller": oneNode}

func withRealDNS(t testing.TB, config sandbox.Config) sandbox.Config {
	needs(t, func(c *tools.Cache) { c.DNS = true })
	config.RealDNS = true
	return config
}

// publish makes a Service whose load balancer has an address and, through the cluster's add-on, these names.
func (w *world) publish(names ...string) {
	w.Helper()
	w.start("kubectl", "create", "-f", w.write("service.yaml", `# YAML
{apiVersion: v1, kind: Service, metadata: {name: shop, annotations: {dns.alpha.kubernetes.io/external: "%s"}},
  spec: {type: LoadBalancer, ports: [{port: 80}]}}`, strings.Join(names, ","))).passes()
	w.start("kubectl", "patch", "service", "shop", "--subresource=status", "--patch", `{"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.77"}]}}}`).passes()
	w.check(poll.For(w.ctx, 3*time.Minute, 500*time.Millisecond, func(context.Context) error {
		for _, name := range names {
			if !slices.Contains(w.added(), emulated.Resource{Kind: "dns-record", ID: name + " A"}) {
				return fmt.Errorf("%s has no record", name)
			}
		}
		return nil
	}))
}

// forgetState leaves Down with only the account to go by.
func (w *world) forgetState() {
	w.Helper()
	client := s3.NewFromConfig(moto.Config(region))
	for _, r := range w.added() {
		if r.Kind != "bucket" {
			continue
		}
		for _, object := range must(client.ListObjectsV2(w.ctx, &s3.ListObjectsV2Input{Bucket: &r.ID}))(w).Contents {
			must(client.DeleteObject(w.ctx, &s3.DeleteObjectInput{Bucket: &r.ID, Key: object.Key}))(w)
		}
	}
	w.forgetRecords()
}

func TestDownDeletesWhatExternalDNSHasClaimed(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"with state", "without state"} {
		t.Run(state, func(t *testing.T) {
			long(t, "without_state")
			scenario(t, withRealDNS(t, sandbox.Config{}), func(w *world) {
				const elsewhere = "shop." + sandbox.DefaultZone
				w.record("b."+clusterName, "A", "192.0.2.98")
				w.record("blog."+sandbox.DefaultZone, "A", "192.0.2.98")
				w.records("other." + sandbox.DefaultZone)
				w.check(w.Baseline(w.ctx))
				job := small(dnsAddOns["external-dns"], "--skip-dump")
				w.start(append(job, "--up")...).passes()
				w.publish(clusterName, "a-b."+clusterName, elsewhere)
				if state == "without state" {
					w.forgetState()
				}
				w.start(append(job, "--down")...).expectPassed("Up Down")
				w.matches("sweep.json", w.artifact("sweep.json"), `(?s)"deleted".*a-`+elsewhere+` TXT.*"kept".*"b\.`+clusterName+` A in `)
			})
		})
	}
}

func TestDownDeletesTheRecordsOfDNSController(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"with state", "without state"} {
		t.Run(state, func(t *testing.T) {
			long(t, "without_state")
			scenario(t, withRealDNS(t, sandbox.Config{}), func(w *world) {
				const service = "app." + clusterName
				job := small(dnsAddOns["dns-controller"], "--skip-dump")
				w.start(append(job, "--up")...).passes()
				w.publish(service)
				if state == "without state" {
					w.forgetState()
				}
				// Nothing shows who wrote a Service's record.
				w.start(append(job, "--down")...).passes().says(`kept 1 resource .*\n.*dns-record ` + service + ` A in `)
				w.check(w.changeRecord("DELETE", service, "A", "192.0.2.77"))
				w.expectClean()
			})
		})
	}
}

func TestADeniedDNSAddOnIsTheClustersFault(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ addOn, operation string }{
		"dns-controller may not write": {"dns-controller", "ChangeResourceRecordSets"},
		"external-dns may not list":    {"external-dns", "ListHostedZones"},
	} {
		t.Run(name, func(t *testing.T) {
			long(t)
			scenario(t, withRealDNS(t, sandbox.Config{}), func(w *world) {
				w.AWS.Deny(func(call awsgate.Call) bool { return call.Role != "" && call.Operation == c.operation })
				job := w.start(small("--up", "--down", dnsAddOns[c.addOn], ampleWait)...)
				job.expectCause("!Up Down", "permission-denied", `^The role `+c.addOn+`\.kube-system\.sa\.\S+ of `+c.addOn+` may not call route53:`+c.operation)
				job.neverSays(`iam-policy.json`)
				w.expectMetadata("failure-class", "cluster")
				w.expectClean()
			})
		})
	}
}

func TestAnotherOwnerOfTheAPIsRecord(t *testing.T) {
	scenario(t, withRealDNS(t, sandbox.Config{}), func(w *world) {
		w.record("api."+clusterName, "TXT", `"heritage=external-dns,external-dns/owner=someone-else"`)
		w.start(small("--up", dnsAddOns["external-dns"], longWait, "--skip-dump")...).
			expectCause("!Up", "dns-owner", `cannot become ready`, `owner someone-else, and its own ID is kops-`+clusterName)
		w.check(w.Baseline(w.ctx))
		w.start(append(bareDown, "--skip-dump")...).passes()
		_, lost, err := w.Changes(w.ctx)
		w.check(err)
		if slices.Contains(lost, emulated.Resource{Kind: "dns-record", ID: "api." + clusterName + " TXT"}) {
			w.Errorf("Down has deleted the other owner's claim: %v", lost)
		}
	})
}

func TestAControlPlaneWithNoPublicAddress(t *testing.T) {
	t.Parallel()
	for addOn, args := range dnsAddOns {
		t.Run(addOn, func(t *testing.T) {
			long(t)
			scenario(t, withRealDNS(t, sandbox.Config{}), func(w *world) {
				w.start(small("--up", args+" --associate-public-ip=false", longWait, "--skip-dump")...).
					expectCause("!Up", "dns-no-address", `cannot become ready`, `node i-\w+ has no external address`)
			})
		})
	}
}

// The fault keeps the add-on from writing until it has lost its zone.
func TestADNSAddOnInTheWrongZone(t *testing.T) {
	t.Parallel()
	for addOn, edit := range map[string]string{
		"external-dns":   `s/--zone-id-filter=.*/--zone-id-filter=` + sandbox.DefaultZone + `/`,
		"dns-controller": `s/--zone=.*/--zone=other.example/`,
	} {
		t.Run(addOn, func(t *testing.T) {
			long(t)
			scenario(t, withRealDNS(t, with(fault.DNSNeverWritten)), func(w *world) {
				job := w.start(small("--up", dnsAddOns[addOn], longWait)...).await(`dns: waiting`)
				job.until("the add-on runs", func() bool {
					return slices.ContainsFunc(w.AWS.Calls(), func(call awsgate.Call) bool { return call.Role != "" })
				})
				instances := must(moto.ReadState(w.ctx))(w).Instances
				plane := instances[slices.IndexFunc(instances, func(i emulated.Instance) bool { return i.Role == "control-plane" })]
				kubectl := fmt.Sprintf("kubectl --server=https://%s --tls-server-name=api.%s -n kube-system", plane.PublicIP, clusterName)
				w.script(fmt.Sprintf(`%s get deployment %s -o yaml | sed '%s' | %[1]s replace -f -`, kubectl, addOn, edit)).passes()
				job.expectCause("!Up", "dns-zone", `cannot become ready`, `none of the zones that it manages holds the name`)
				w.expectMetadata("failure-class", "cluster")
			})
		})
	}
}

func TestAnOutageOfACachedAnswer(t *testing.T) {
	long(t)
	config := withOlderKubernetes(t, withRealDNS(t, sandbox.Config{}))
	scenario(t, config, func(w *world) {
		job := w.start(upgradeJob("--up", "--down", "--skip-dump", dnsAddOns["external-dns"])...)
		job.await(`roll cluster: .*the API server answers at its new address, but your resolver still holds the old one`)
		w.FlushResolver()
		job.expectPassed("Up Upgrade Down")
		w.matches("the outages", w.metadata()["upgrade-outages"], `the API server for \d.*; the API server's name \(a cached DNS answer\) for \d`)
	})
}

func TestGCEDownDeletesWhatExternalDNSHasClaimed(t *testing.T) {
	long(t)
	gceScenario(t, sandbox.Config{}, func(w *world) {
		args := "--create-args=--zones=" + gceZone + " --node-count=1 " + externalDNS
		w.start(gceJob("--cluster-name=a."+google.Zone, args, "--up", "--down", "--skip-dump")...).expectPassed("Up Down")
		w.matches("the sweep", w.artifact("sweep.json"), `a-api\.a\.`+google.Zone+` TXT`)
	})
}
