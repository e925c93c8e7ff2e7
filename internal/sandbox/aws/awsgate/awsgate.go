// Package awsgate is a proxy between AWS clients and moto. It logs each call and injects faults.
package awsgate

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// A Gate is the handler for every AWS host.
type Gate struct {
	Faults *fault.Set
	// Launched reports whether a cluster's instances have ever existed.
	Launched func() bool
	// Console returns the serial console of an instance, or "" if it knows no such instance.
	Console func(id string) string
	// SSM answers the calls of Run Command.
	SSM RunCommand
	// Crowd is nil for an empty account.
	Crowd *Crowd
	// Say tells the user about a call that moto cannot answer.
	Say func(format string, args ...any)

	mu                        sync.Mutex
	calls                     []Call
	denied, broken, throttled func(Call) bool
	held                      func(Call) <-chan struct{}
}

// Hold blocks each call until the channel that held returns for it is closed. If held or the channel is nil, the call proceeds.
func (g *Gate) Hold(held func(Call) <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = held
}

// await blocks while the call is held, and reports whether the client is still connected.
func (g *Gate) await(ctx context.Context, call Call) bool {
	g.mu.Lock()
	held := g.held
	g.mu.Unlock()
	if held == nil {
		return true
	}
	if open := held(call); open != nil {
		select {
		case <-open:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Deny rejects the calls that denied selects, as an IAM policy would. Pass nil to allow them again.
func (g *Gate) Deny(denied func(Call) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.denied = denied
}

// Break fails the calls that broken selects, with an error that no SDK retries. Pass nil to stop failing them.
func (g *Gate) Break(broken func(Call) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.broken = broken
}

// Throttle returns a throttling error for the calls that throttled selects. The gate never calls throttled concurrently.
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
	if !g.await(r.Context(), call) {
		return
	}
	count, effect := g.log(call)
	// An unsigned request has no service, and the caller's IAM policies do not apply to it.
	if effect == "" && call.Service != "" {
		effect = g.Faults.Apply(fault.Request{
			Service: call.Service, Operation: call.Operation, Region: call.Region, Text: plainText(r, body), Launched: g.Launched(),
		})
	}
	switch effect {
	case fault.Deny:
		deny(w, r, call, body)
		return
	case fault.Fail:
		refusal{http.StatusBadRequest, "Broken", "The call fails on purpose."}.write(w, call)
		return
	}
	if refusal := g.refuse(call, count, effect == fault.Throttle || g.Crowd.throttles(call)); refusal != nil {
		refusal.write(w, call)
		return
	}
	if call.Action == "GetConsoleOutput" && g.writeConsole(w, body) || g.SSM.serve(w, call, body) {
		return
	}
	if g.Crowd.serve(w, r, call, body) {
		return
	}
	if call.Service == "pricing" {
		writeProducts(w, call, body)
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
		// A 500 would make the SDK retry for minutes.
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				g.Say("%v", err)
				refusal{http.StatusBadRequest, "SandboxLimitation", err.Error()}.write(w, call)
			}
		},
	}
	proxy.ServeHTTP(w, r)
}

// log records a call. It returns the number of calls so far, and the effect that Deny, Break or Throttle sets for this one.
func (g *Gate) log(call Call) (count int, effect fault.Effect) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls = append(g.calls, call)
	switch {
	case g.denied != nil && g.denied(call),
		call.Role != "" && call.Operation == "ChangeResourceRecordSets" && g.Faults.Trigger(fault.DNSNeverWritten):
		effect = fault.Deny
	case g.broken != nil && g.broken(call):
		effect = fault.Fail
	case g.throttled != nil && g.throttled(call):
		effect = fault.Throttle
	}
	return len(g.calls), effect
}

func (g *Gate) refuse(call Call, count int, throttle bool) *refusal {
	if g.Faults.Trigger(fault.KopsCrashesAtStart) {
		fault.KillKops("create")
	}
	deletes := strings.HasPrefix(call.Action, "Delete") || call.Action == "TerminateInstances"
	switch {
	case throttle, count%5 == 0 && g.Faults.Trigger(fault.Throttling):
		return throttled(call.Service)
	case g.Launched() && g.Faults.Trigger(fault.CredentialsExpire):
		if call.Service == "ec2" {
			return &refusal{http.StatusBadRequest, "RequestExpired", "Request has expired."}
		}
		return &refusal{http.StatusBadRequest, "ExpiredToken", "The security token included in the request is expired"}
	case call.Action == "DeleteVpc" && g.Faults.Trigger(fault.DeletionBlocked):
		return &refusal{http.StatusBadRequest, "DependencyViolation", "The vpc has dependencies and cannot be deleted."}
	case call.Action == "CreateAutoScalingGroup" && g.Faults.Trigger(fault.KopsCrashesInCreate) && fault.KillKops("update"),
		deletes && call.App == "" && g.Faults.Trigger(fault.KopsCrashesInDelete) && fault.KillKops("delete"):
		return &refusal{http.StatusBadRequest, "RequestCanceled", "The caller was killed."}
	}
	return nil
}
