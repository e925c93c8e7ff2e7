package gce

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/auth"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

func TestRetriesOutlastAQuotaByTheMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := withRetries(t.Context(), done(func(...googleapi.CallOption) error {
			if time.Since(start) <= time.Minute {
				return &googleapi.Error{Code: http.StatusTooManyRequests}
			}
			return nil
		}))
		if err != nil {
			t.Errorf("gave up after %s: %v", time.Since(start), err)
		}
	})
}

func TestARevokedKeyCountsAsExpired(t *testing.T) {
	for status, want := range map[int]sweep.ErrorClass{http.StatusBadRequest: sweep.Expired, http.StatusServiceUnavailable: sweep.Transient} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			_, err := withRetries(t.Context(), done(func(...googleapi.CallOption) error {
				calls++
				return fmt.Errorf("Get: %w", &auth.Error{Response: &http.Response{StatusCode: status}})
			}))
			class, _ := Sweeper{}.Classify("", err)
			if class != want || (calls == 1) != (want == sweep.Expired) {
				t.Errorf("status %d gives the class %d after %d calls", status, class, calls)
			}
		})
	}
}

// computeAt returns a client of a server that the test starts.
func computeAt(t *testing.T, handler http.HandlerFunc) *compute.Service {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := compute.NewService(context.Background(), option.WithEndpoint(server.URL), option.WithoutAuthentication())
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func collectionNamed(name string) collection {
	for _, c := range collections {
		if c.name == name {
			return c
		}
	}
	return collection{}
}

func TestAPartialListIsAGap(t *testing.T) {
	const warning = `"warning": {"code": "PARTIAL_SUCCESS"}`
	for _, c := range []struct {
		collection, answer string
		isGap              bool
	}{
		{disks, `{"items": {"zones/us-east1-b": {"disks": [{"name": "d"}], ` + warning + `}}}`, true},
		{disks, `{"items": {"zones/us-west1-b": {` + warning + `}}}`, false},
		{healthChecks, `{"items": {"global": {` + warning + `}}}`, true},
		{disks, `{` + warning + `}`, true},
		{disks, `{"unreachables": ["zones/us-west1-b"], ` + warning + `}`, false},
		{firewalls, `{` + warning + `}`, true},
	} {
		client := computeAt(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.answer) })
		found, err := collectionNamed(c.collection).list(t.Context(), client, "p")
		gap := found.checkReachable([]string{"us-east1"})
		if err != nil || (gap != nil) != c.isGap {
			t.Errorf("%s: got the gap %v and the error %v", c.answer, gap, err)
		}
	}
}

func TestAGroupThatCannotBeDeletedLosesItsMachines(t *testing.T) {
	sizes := make(chan string, 1)
	client := computeAt(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			http.Error(w, `{"error": {"code": 400, "errors": [{"reason": "resourceInUseByAnotherResource"}]}}`, http.StatusBadRequest)
			return
		}
		sizes <- r.URL.Query().Get("size")
		fmt.Fprint(w, `{"status": "DONE"}`)
	})
	s := &session{Sweeper: Sweeper{Project: "p"}, api: apiClients{Compute: client}}
	err := s.delete(t.Context(), snapshot{}, collectionNamed(managers), named("instanceGroupManagers/g"))
	class, _ := s.Classify("", err)
	if class != sweep.InUse || len(sizes) != 1 || <-sizes != "0" {
		t.Errorf("the group was not emptied: %v", err)
	}
}
