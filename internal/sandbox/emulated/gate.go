package emulated

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// A Gate logs the calls to a small emulator, and applies the faults to them.
type Gate struct {
	Faults *fault.Set
	// Launched reports whether a cluster's instances have ever existed.
	Launched func() bool
	// Say tells the user about a call that the emulator does not implement.
	Say func(format string, args ...any)

	mu    sync.Mutex
	calls []Call
}

// A Call is one request to an emulator.
type Call struct {
	Service, Operation string
	// Agent is the client's User-Agent.
	Agent string
}

// String returns SERVICE:OPERATION.
func (c Call) String() string { return c.Service + ":" + c.Operation }

// A Refusal is an error that the cloud answers with.
type Refusal struct {
	Status        int
	Code, Message string
}

// Refuse returns a refusal with a formatted message.
func Refuse(status int, code, format string, args ...any) *Refusal {
	return &Refusal{status, code, fmt.Sprintf(format, args...)}
}

// Admit logs a call and reads its body. The refusal is that of the credentials or of a fault, with Azure's codes.
func (g *Gate) Admit(r *http.Request, service, operation string) ([]byte, *Refusal) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, Refuse(http.StatusBadRequest, "InvalidRequestContent", "%v", err)
	}
	call := Call{service, operation, r.UserAgent()}
	g.mu.Lock()
	g.calls = append(g.calls, call)
	g.mu.Unlock()

	launched := g.Launched()
	if r.Header.Get("Authorization") == "" || launched && g.Faults.Trigger(fault.CredentialsExpire) {
		return nil, Refuse(http.StatusUnauthorized, "ExpiredAuthenticationToken", "Unable to authenticate you.")
	}
	if g.Faults.Trigger(fault.KopsCrashesAtStart) {
		fault.KillKops("create")
	}
	switch g.Faults.Apply(fault.Request{Service: service, Operation: operation, Text: r.Host + r.URL.String() + "\n" + string(body), Launched: launched}) {
	case fault.Deny:
		return nil, Refuse(http.StatusForbidden, "AuthorizationFailed", "You are not authorized to perform this operation: %s.", call)
	case fault.Fail:
		return nil, Refuse(http.StatusBadRequest, "Broken", "The call fails on purpose.")
	case fault.Throttle:
		return nil, Refuse(http.StatusTooManyRequests, "TooManyRequests", "API Rate limit exceeded.")
	}
	launches := operation == "droplets.create" || operation == "virtualMachineScaleSets.put"
	if launches && g.Faults.Trigger(fault.KopsCrashesInCreate) && fault.KillKops("update") ||
		r.Method == http.MethodDelete && g.Faults.Trigger(fault.KopsCrashesInDelete) && fault.KillKops("delete") {
		return nil, Refuse(http.StatusBadRequest, "Canceled", "The caller was killed.")
	}
	return body, nil
}

// Unplayed is the answer to a call that the emulator does not implement.
func (g *Gate) Unplayed(r *http.Request) *Refusal {
	text := "the emulator does not implement " + r.Method + " " + r.Host + r.URL.RequestURI()
	g.Say("%s", text)
	return &Refusal{http.StatusBadRequest, "SandboxLimitation", text}
}

// Calls returns the calls so far.
func (g *Gate) Calls() []Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.calls)
}

// WriteJSON writes an answer.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may be gone.
}

var (
	configBase = regexp.MustCompile(`ConfigBase: (\S+)`)
	configHash = regexp.MustCompile(`NodeupConfigHash: (\S+)`)
)

// ReadUserData sets what kops' boot script tells a machine.
func (i *Instance) ReadUserData(script string) {
	if found := configBase.FindStringSubmatch(script); found != nil {
		i.ConfigBase = found[1]
	}
	if found := configHash.FindStringSubmatch(script); found != nil {
		i.ConfigHash = found[1]
	}
}
