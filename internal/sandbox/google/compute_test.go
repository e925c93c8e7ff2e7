package google

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// inProcess hands a client's requests to a handler, so that nothing reaches the network.
type inProcess struct{ http.Handler }

func (t inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	served := httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), r.Body)
	served.Header.Set("Authorization", "Bearer test")
	recorder := httptest.NewRecorder()
	t.ServeHTTP(recorder, served)
	return recorder.Result(), nil
}

func newClient(t *testing.T, config Config) (*Server, *compute.Service) {
	t.Helper()
	config.Projects, config.Faults, config.Launched, config.Say = []string{Project}, &fault.Set{}, func() bool { return false }, t.Logf
	server, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	client, err := compute.NewService(context.Background(), option.WithHTTPClient(&http.Client{Transport: inProcess{server}}))
	if err != nil {
		t.Fatal(err)
	}
	return server, client
}

func expect(t *testing.T, want string) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestComputeRefusesWhatGoogleDoes(t *testing.T) {
	_, c := newClient(t, Config{})
	expect(t, "<nil>")(c.Networks.Insert(Project, &compute.Network{Name: "n"}).Do())
	expect(t, "alreadyExists")(c.Networks.Insert(Project, &compute.Network{Name: "n"}).Do())
	expect(t, "resource.name")(c.Networks.Insert(Project, &compute.Network{Name: strings.Repeat("n", 64)}).Do())
	expect(t, "notFound")(c.Subnetworks.Insert(Project, "us-east1", &compute.Subnetwork{Name: "s", Network: "global/networks/missing"}).Do())
	expect(t, "<nil>")(c.Subnetworks.Insert(Project, "us-east1", &compute.Subnetwork{Name: "s", Network: "global/networks/n"}).Do())
	expect(t, "<nil>")(c.Addresses.Insert(Project, "us-east1", &compute.Address{Name: "a", Subnetwork: "regions/us-east1/subnetworks/s"}).Do())
	expect(t, "resourceInUseByAnotherResource")(c.Subnetworks.Delete(Project, "us-east1", "s").Do())
	expect(t, "format constraints")(c.Disks.Insert(Project, "us-east1-b", &compute.Disk{Name: "d", Labels: map[string]string{"job": "A.b"}}).Do())
	expect(t, "compute.networks.list")(c.Networks.List("another-project").Do())
	expect(t, "does not implement")(c.VpnTunnels.List(Project, "us-east1").Do())
	if op, err := c.Networks.Delete(Project, "n").Do(); err != nil || op.Error == nil {
		t.Errorf("deleting a network that is in use gives %+v, %v; want an operation that fails", op, err)
	}
}

func TestAResourceIsNotReadyDuringItsOperation(t *testing.T) {
	_, c := newClient(t, Config{Operation: time.Hour})
	if op, err := c.Networks.Insert(Project, &compute.Network{Name: "n"}).Do(); err != nil || op.Status != "RUNNING" {
		t.Fatalf("got %+v, %v", op, err)
	}
	expect(t, "resourceNotReady")(c.Firewalls.Insert(Project, &compute.Firewall{Name: "f", Network: "global/networks/n"}).Do())
	expect(t, "resourceNotReady")(c.Networks.Delete(Project, "n").Do())
}

func TestListsArePagedAndFiltered(t *testing.T) {
	server, c := newClient(t, Config{})
	for i := range 6 {
		expect(t, "<nil>")(c.Disks.Insert(Project, "us-east1-b", &compute.Disk{Name: fmt.Sprint("d", i), Labels: map[string]string{"odd": fmt.Sprint(i % 2)}}).Do())
	}
	server.LimitPages(2)
	var got string
	err := c.Disks.AggregatedList(Project).Filter(`labels.odd = "1"`).Pages(t.Context(), func(page *compute.DiskAggregatedList) error {
		for _, disk := range page.Items["zones/us-east1-b"].Disks {
			got += disk.Name
		}
		got += "|"
		return nil
	})
	if got != "d1d3|d5|" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}
