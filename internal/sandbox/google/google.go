// Package google emulates the parts of Compute Engine, IAM, Cloud DNS and Cloud Storage that kops and the
// deployer use. It answers any other call with an error, and tells the user.
package google

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// Config describes the projects, and how the APIs behave. A zero duration means no delay.
type Config struct {
	// Projects exist from the start, each with a default network. The APIs deny every other project.
	Projects []string
	// Operation is how long any Compute operation takes, and Terminate how long one takes that deletes machines.
	Operation, Terminate time.Duration
	// Objects is the URL of the fake-gcs-server that stores the buckets' objects.
	Objects *url.URL
	Faults  *fault.Set
	// Now is the clock for the timestamps in answers. If it is nil, that is the machine's.
	Now func() time.Time
	// Launched reports whether a cluster's instances have ever existed.
	Launched func() bool
	// Console returns the serial console of the instance with this name.
	Console func(name string) string
	// Say tells the user about a call that the emulator does not implement.
	Say func(format string, args ...any)
	// Downloads answers the public URLs of objects that no bucket here holds.
	Downloads http.Handler
}

// A Server is the handler for every host in googleapis.com.
type Server struct {
	config Config
	mux    *http.ServeMux

	// mu guards the rest. A handler holds it, except while it waits.
	mu       sync.Mutex
	calls    []Call
	hold     func(Call) <-chan struct{}
	pageSize int
	compute  computeAPI
	iam      iamAPI
	dns      dnsAPI
	buckets  map[string]*bucket
}

// A Call is one request to a Google API.
type Call struct {
	// Service is the first label of the API's host, and Method is such as "disks.aggregatedList".
	Service, Method, Region string
	// Agent is the client's User-Agent.
	Agent string
}

// String returns SERVICE:METHOD.
func (c Call) String() string { return c.Service + ":" + c.Method }

// New returns a server whose projects hold only what a new project does.
func New(config Config) (*Server, error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	s := &Server{config: config, mux: http.NewServeMux(), pageSize: defaultPageSize, buckets: map[string]*bucket{}}
	s.compute = computeAPI{server: s, resources: map[string]*resource{}, operations: map[string]*operation{}}
	s.iam, s.dns = newIAM(), newDNS()
	s.routeTokens()
	s.routeCompute()
	s.routeIAM()
	s.routeDNS()
	s.routeStorage()
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, s.unsupported(r.Method+" "+r.Host+r.URL.Path))
	})
	return s, s.compute.addDefaultNetworks()
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Calls returns the calls so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Hold blocks each call until the channel that held returns for it is closed. If held or the channel is nil, the call proceeds.
func (s *Server) Hold(held func(Call) <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hold = held
}

// LimitPages sets the most items in a page of any list.
func (s *Server) LimitPages(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pageSize = size
}

// A request is an API call that has passed the checks and the faults.
type request struct {
	*http.Request
	body    []byte
	project string
}

func (r request) decode(into any) error {
	if err := json.Unmarshal(r.body, into); err != nil {
		return invalid("Invalid JSON payload received: %v", err)
	}
	return nil
}

// A handler returns the body of its answer, or an http.Handler that writes the answer without the server's lock.
type handler func(request) (any, error)

// handle routes one method of an API.
func (s *Server) handle(pattern, service, method string, h handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The client is gone.
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		call := Call{Service: service, Method: method, Region: regionOf(r.PathValue("zone")) + r.PathValue("region"), Agent: r.UserAgent()}
		req := request{r, body, r.PathValue("project")}
		if req.project == "" {
			req.project = r.URL.Query().Get("project")
		}
		req.project, _, _ = strings.Cut(req.project, ":") // A custom method follows a colon.
		var answer any
		if err = s.admit(req, call); err == nil {
			answer, err = s.call(h, req)
		}
		if next, streams := answer.(http.Handler); err != nil {
			writeError(w, err)
		} else if streams {
			next.ServeHTTP(w, r)
		} else {
			writeJSON(w, answer)
		}
	})
}

// call encodes the answer under the lock, because the answer may share memory with a stored resource.
func (s *Server) call(h handler, req request) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.compute.advance()
	answer, err := h(req)
	if _, streams := answer.(http.Handler); streams || err != nil {
		return answer, err
	}
	data, err := json.Marshal(answer)
	return json.RawMessage(data), err
}

// admit logs a call, and returns the error with which the credentials or a fault refuse it.
func (s *Server) admit(r request, call Call) error {
	s.mu.Lock()
	hold := s.hold
	s.calls = append(s.calls, call)
	s.mu.Unlock()
	if hold != nil {
		if open := hold(call); open != nil {
			select {
			case <-open:
			case <-r.Context().Done():
				return r.Context().Err()
			}
		}
	}
	faults, launched := s.config.Faults, s.config.Launched()
	if !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ") || launched && faults.Trigger(fault.CredentialsExpire) {
		return &apiError{http.StatusUnauthorized, "authError", "Request had invalid authentication credentials."}
	}
	if faults.Trigger(fault.KopsCrashesAtStart) {
		fault.KillKops("create")
	}
	effect := faults.Apply(fault.Request{
		Service: call.Service, Operation: call.Method, Region: call.Region, Text: r.Host + r.URL.Path + "?" + r.URL.RawQuery + "\n" + string(r.body), Launched: launched,
	})
	switch {
	case effect == fault.Deny, r.project != "" && r.project != "-" && !slices.Contains(s.config.Projects, r.project):
		return &apiError{http.StatusForbidden, "forbidden", fmt.Sprintf("Required '%s' permission for 'projects/%s'", call.Permission(), r.project)}
	case effect == fault.Fail:
		return &apiError{http.StatusBadRequest, "broken", "The call fails on purpose."}
	case effect == fault.Throttle:
		return &apiError{http.StatusForbidden, "rateLimitExceeded", "Rate Limit Exceeded"}
	case call.Method == "instanceGroupManagers.insert" && faults.Trigger(fault.KopsCrashesInCreate) && fault.KillKops("update"),
		r.Method == http.MethodDelete && faults.Trigger(fault.KopsCrashesInDelete) && fault.KillKops("delete"):
		return errors.New("the caller was killed")
	}
	return nil
}

// Permission is the IAM permission that the call needs.
func (c Call) Permission() string {
	resource, verb, _ := strings.Cut(c.Method, ".")
	switch verb {
	case "aggregatedList":
		verb = "list"
	case "insert":
		verb = "create"
	case "wait", "listErrors":
		verb = "get"
	case "recreateInstances", "resize", "setInstanceTemplate":
		verb = "update"
	case "listManagedInstances":
		verb = "list"
	}
	return strings.TrimPrefix(c.Service, "cloud") + "." + resource + "." + verb
}
