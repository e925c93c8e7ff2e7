package boskos

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A server answers every request with one status, without a network.
type server struct {
	status atomic.Int32
	// ends counts how often the heartbeat has reported the end of the lease.
	ends atomic.Int32
}

func (s *server) RoundTrip(*http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	answer.WriteHeader(int(s.status.Load()))
	return answer.Result(), nil
}

func start(t *testing.T, status int32, renewed time.Time) (*server, *Heartbeat) {
	s := &server{}
	s.status.Store(status)
	http.DefaultClient.Transport = s
	h := StartHeartbeat(t.Context(), Lease{Server: "http://boskos.invalid", Name: "p", Renewed: renewed}, 5*time.Minute, func(error) { s.ends.Add(1) })
	t.Cleanup(func() {
		h.Stop()
		http.DefaultClient.Transport = nil
	})
	return s, h
}

func TestRefusalIsFinal(t *testing.T) {
	for _, status := range []int32{http.StatusUnauthorized, http.StatusConflict} {
		synctest.Test(t, func(t *testing.T) {
			s, h := start(t, status, time.Now())
			time.Sleep(6 * time.Minute)
			s.status.Store(http.StatusOK)
			if ends, err := s.ends.Load(), h.Confirm(t.Context()); ends != 1 || !errors.Is(err, ErrLost) {
				t.Errorf("%d: %d ends, %v", status, ends, err)
			}
		})
	}
}

func TestOutageCountsFromTheLastRenewal(t *testing.T) {
	for _, status := range []int32{http.StatusNotFound, http.StatusServiceUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			s, h := start(t, http.StatusOK, time.Now())
			time.Sleep(time.Hour + time.Second)
			s.status.Store(status)
			time.Sleep(24 * time.Minute)
			if err := h.Confirm(t.Context()); err != nil || s.ends.Load() != 0 {
				t.Errorf("%d: a short outage ended the lease: %v", status, err)
			}
			time.Sleep(4 * time.Minute)
			if !errors.Is(h.Err(), ErrUnconfirmed) || s.ends.Load() == 0 {
				t.Errorf("%d: the work was not stopped ahead of the reaper: %v", status, h.Err())
			}
			s.status.Store(http.StatusOK)
			if err := h.Confirm(t.Context()); err != nil {
				t.Errorf("%d: after the outage: %v", status, err)
			}
		})
	}
}

func TestLeaseOfUnknownAgeNeedsAnAnswer(t *testing.T) {
	var stored Lease
	if err := json.Unmarshal([]byte(`{"server": "s", "owner": "o", "name": "p"}`), &stored); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		s, h := start(t, http.StatusBadGateway, stored.Renewed)
		if err := h.Confirm(t.Context()); !errors.Is(err, ErrUnconfirmed) {
			t.Errorf("without an answer: %v", err)
		}
		time.AfterFunc(30*time.Second, func() { s.status.Store(http.StatusOK) })
		if err := h.Confirm(t.Context()); err != nil {
			t.Errorf("with a late answer: %v", err)
		}
	})
}
