package test

import (
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// post creates a resource on DigitalOcean, as a controller would.
func (w *world) post(path, body string) {
	w.Helper()
	request := httptest.NewRequestWithContext(w.ctx, http.MethodPost, "/v2/"+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer test")
	answer := httptest.NewRecorder()
	w.DigitalOcean.ServeHTTP(answer, request)
	if answer.Code != http.StatusOK {
		w.Fatalf("POST %s: %s", path, answer.Body)
	}
}

// idOf returns the ID of the new DigitalOcean resource whose name starts with prefix.
func (w *world) idOf(prefix string) string {
	w.Helper()
	left, _, err := w.Changes(w.ctx)
	w.check(err)
	for _, r := range left {
		if name, id, _ := strings.Cut(r.ID, " "); strings.HasPrefix(name, prefix) {
			return id
		}
	}
	w.Fatalf("there is no %s in %v", prefix, left)
	return ""
}

func TestDigitalOceanLeftovers(t *testing.T) {
	onOcean.scenario(t, func(w *world) {
		// kops cuts this name in those of the etcd volumes, and then does not find them.
		const name = "a-name-of-more-than-forty-characters." + sandbox.OceanDomain
		job := func(verb string) []string {
			return onOcean.job(verb, "--cluster-name="+name, "--create-args="+onOcean.createArgs()+" --dns=public")
		}
		w.start(job("--up")...).passes()
		const ofCSI = `", "region": "nyc1", "description": "Created by DigitalOcean CSI driver"}`
		worker := w.idOf("nodes-")
		w.post("volumes", `{"name": "pvc-attached`+ofCSI)
		w.post("volumes", `{"name": "pvc-detached`+ofCSI)
		w.post("volumes", `{"name": "my-data", "region": "nyc1"}`)
		for _, volume := range []string{"pvc-attached", "my-data"} {
			w.post("volumes/"+w.idOf(volume)+"/actions", `{"type": "attach", "droplet_id": `+worker+`}`)
		}
		w.post("load_balancers", `{"name": "a0123", "region": "nyc1", "droplet_ids": [`+worker+`]}`)
		w.post("load_balancers", `{"name": "unused", "region": "nyc1"}`)
		w.post("domains/"+sandbox.OceanDomain+"/records", `{"name": "api.not-a-name-of-more-than-forty-characters", "type": "A", "data": "192.0.2.7"}`)

		w.start(job("--down")...).passes()
		left, _, err := w.Changes(w.ctx)
		w.check(err)
		var names []string
		for _, r := range left {
			names = append(names, strings.Fields(r.ID)[0])
		}
		if want := "unused api.not-" + name + " my-data pvc-detached"; strings.Join(names, " ") != want {
			w.Errorf("left %v, want %s", names, want)
		}
		w.matches("sweep.json", w.artifact("sweep.json"), `(?s)"kept".*unused.*pvc-detached`)
		if lists := slices.DeleteFunc(w.DigitalOcean.Calls(), func(c emulated.Call) bool { return c.Operation != "keys.list" }); len(lists) > 10 {
			w.Errorf("the keys were listed %d times, and DigitalOcean allows 10 a minute", len(lists))
		}
	})
}

func TestDigitalOceanWithAStoreThatOnlyKopsReads(t *testing.T) {
	onOcean.scenario(t, func(w *world) {
		w.setenv("KOPS_STATE_STORE=s3://" + path.Base(onOcean.store))
		w.start(onOcean.job("--up")...).passes()
		twin := "--cluster-name=" + strings.Replace(smallName, ".", "-", 1)
		w.as("BUILD_ID=2", onOcean.job("--up", twin)...).fails().says(`cannot tell it from the cluster of the droplet`)
		w.as("BUILD_ID=2", onOcean.job("--down", "--force", twin)...).passes()
		w.expectCount("do-droplets", 2)
		w.start(onOcean.job("--down")...).passes().says(`delete cluster: passed`)
		w.expectClean()
	})
}

func TestDigitalOceanSparesALaterClusterOfAStaleSpec(t *testing.T) {
	onOcean.scenario(t, func(w *world) {
		// The run gets no further than its spec.
		w.write("kops", "#!/bin/sh\n[ $1 != update ] || exit 1\nexec %s \"$@\"\n", toolCache.Kops())
		w.start(onOcean.job("--up", "--kops-binary-path=./kops")...).fails()
		w.forgetRecords()
		w.janitor("--cloud-provider=digitalocean", "--state-store=do://mistyped").fails().says(`does not exist`)
		w.ShiftClock(13 * time.Hour)
		onOcean.handMade(w, smallName, onOcean.store+"/mine")
		w.check(w.Baseline(w.ctx))
		w.janitor("--cloud-provider=digitalocean", "--state-store="+onOcean.store, "--yes", "--account="+onOcean.account).passes().says(`no e2e run made`)
		w.expectClean()
	})
}
