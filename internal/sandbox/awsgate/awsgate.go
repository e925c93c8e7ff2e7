// Package awsgate stands between AWS clients and moto. It logs each call and injects faults.
package awsgate

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/moto"
)

// A Gate is the handler for every AWS host.
type Gate struct {
	Faults *fault.Set
	// Launched reports whether a cluster's instances have ever existed.
	Launched func() bool
	// Say tells the user about a call that moto cannot answer.
	Say func(format string, args ...any)

	mu                sync.Mutex
	calls             []Call
	broken, throttled func(Call) bool
}

// Break has the calls that broken picks fail, with an error that no SDK retries. Nil mends them.
func (g *Gate) Break(broken func(Call) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.broken = broken
}

// Throttle has the calls that throttled picks refused as too many. It is asked of one call at a time.
func (g *Gate) Throttle(throttled func(Call) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.throttled = throttled
}

// Calls returns the calls so far.
func (g *Gate) Calls() []Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.calls)
}

func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client is gone.
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	call := identify(r, body)
	g.mu.Lock()
	g.calls = append(g.calls, call)
	count, broken, picked := len(g.calls), g.broken != nil && g.broken(call), g.throttled != nil && g.throttled(call)
	g.mu.Unlock()

	if broken {
		refusal{http.StatusBadRequest, "Broken", "The call fails on purpose."}.write(w, call)
		return
	}
	if refusal := g.refuse(call, count, picked); refusal != nil {
		refusal.write(w, call)
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: moto.Transport{},
		Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.Host = p.In.Host },
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode != http.StatusInternalServerError {
				return addChecksum(response)
			}
			reason, _ := io.ReadAll(io.LimitReader(response.Body, 300))
			return fmt.Errorf("moto cannot answer %s %s: %s", call.Service, call.Action, reason)
		},
		// A 500 would have the SDK retry for minutes.
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				g.Say("%v", err)
				refusal{http.StatusBadRequest, "SandboxLimitation", err.Error()}.write(w, call)
			}
		},
	}
	proxy.ServeHTTP(w, r)
}

func (g *Gate) refuse(call Call, count int, throttle bool) *refusal {
	deletes := strings.HasPrefix(call.Action, "Delete") || call.Action == "TerminateInstances"
	switch {
	case throttle, count%5 == 0 && g.Faults.Strikes(fault.Throttling):
		return throttled(call.Service)
	case g.Launched() && g.Faults.Strikes(fault.CredentialsExpire):
		return &refusal{http.StatusBadRequest, "ExpiredToken", "The security token included in the request is expired"}
	case call.Action == "DeleteVpc" && g.Faults.Strikes(fault.DeletionBlocked):
		return &refusal{http.StatusBadRequest, "DependencyViolation", "The vpc has dependencies and cannot be deleted."}
	case call.Action == "CreateAutoScalingGroup" && g.Faults.Strikes(fault.KopsCrashesInCreate) && killKops("update"),
		deletes && call.App == "" && g.Faults.Strikes(fault.KopsCrashesInDelete) && killKops("delete"):
		return &refusal{http.StatusBadRequest, "RequestCanceled", "The caller was killed."}
	}
	return nil
}
