// Package digitalocean emulates the part of DigitalOcean's API that kops and the deployer use. It answers any other
// call with an error, and tells the user. The emulator of S3 plays Spaces.
package digitalocean

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

const (
	// Host is that of the API.
	Host = "api.digitalocean.com"
	// SpacesHosts ends the hosts of Spaces.
	SpacesHosts = ".digitaloceanspaces.com"
	// NameServer serves every domain.
	NameServer = "ns1.digitalocean.com"
	// Team is the ID of the only one.
	Team = "00000000-0000-4000-8000-000000000004"
	// maxPage is small, so that a client which reads only one page misses something.
	maxPage = 3
)

// A Server is the handler for Host.
type Server struct {
	*emulated.Gate
	now func() time.Time
	// terminate is how long the deletion of a droplet takes.
	terminate time.Duration
	mux       *http.ServeMux

	// mu guards the rest. A handler holds it.
	mu        sync.Mutex
	serial    int
	droplets  []*droplet
	volumes   []*godo.Volume
	balancers []*godo.LoadBalancer
	vpcs      []*godo.VPC
	keys      []*godo.Key
	// records are keyed by domain.
	records map[string][]*godo.DomainRecord
}

// New returns an account that holds only the domains.
func New(gate *emulated.Gate, now func() time.Time, terminate time.Duration, domains []string) *Server {
	s := &Server{Gate: gate, now: now, terminate: terminate, mux: http.NewServeMux(), records: map[string][]*godo.DomainRecord{}}
	for _, domain := range domains {
		s.addRecord(domain, godo.DomainRecord{Name: "@", Type: "NS", Data: NameServer, TTL: 1800})
	}
	s.handle("GET /v2/account", "account.get", func(request) (any, *emulated.Refusal) {
		return named("account", godo.Account{UUID: "user", Team: &godo.TeamInfo{UUID: Team}})
	})
	s.routeDroplets()
	s.routeVolumes()
	s.routeNetworks()
	s.routeKeys()
	s.routeDomains()
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { writeRefusal(w, s.Unplayed(r)) })
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// A request is a call that has passed the faults.
type request struct {
	*http.Request
	body []byte
}

// A handler returns the body of its answer, or nil for none.
type handler func(request) (any, *emulated.Refusal)

func (s *Server) handle(pattern, operation string, h handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, refusal := s.Admit(r, "do", operation)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.advance()
		var answer any
		if refusal == nil {
			answer, refusal = h(request{r, body})
		}
		switch {
		case refusal != nil:
			writeRefusal(w, refusal)
		case answer == nil:
			w.WriteHeader(http.StatusNoContent)
		default:
			emulated.WriteJSON(w, http.StatusOK, answer)
		}
	})
}

// decoded returns a handler that reads the request's body first.
func decoded[Body any](h func(request, Body) (any, *emulated.Refusal)) handler {
	return func(r request) (any, *emulated.Refusal) {
		var body Body
		if err := json.Unmarshal(r.body, &body); err != nil {
			return nil, unprocessable("%v", err)
		}
		return h(r, body)
	}
}

func writeRefusal(w http.ResponseWriter, refusal *emulated.Refusal) {
	emulated.WriteJSON(w, refusal.Status, map[string]string{"id": refusal.Code, "message": refusal.Message})
}

var notFound = emulated.Refuse(http.StatusNotFound, "not_found", "The resource you were accessing could not be found.")

func unprocessable(format string, args ...any) *emulated.Refusal {
	return emulated.Refuse(http.StatusUnprocessableEntity, "unprocessable_entity", format, args...)
}

// named is the answer for one resource.
func named[Item any](name string, item Item) (any, *emulated.Refusal) {
	return map[string]Item{name: item}, nil
}

// paged is the answer for a list.
func paged[Item any](r request, name string, items []Item) (any, *emulated.Refusal) {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(query.Get("per_page"))
	page, size = max(page, 1), min(cmp.Or(size, maxPage), maxPage)
	link := func(page int) string {
		query.Set("page", strconv.Itoa(page))
		return (&url.URL{Scheme: "https", Host: Host, Path: r.URL.Path, RawQuery: query.Encode()}).String()
	}
	var pages godo.Pages
	if page > 1 {
		pages.Prev = link(page - 1)
	}
	if page*size < len(items) {
		pages.Next = link(page + 1)
	}
	shown, _ := json.Marshal(items[min((page-1)*size, len(items)):min(page*size, len(items))]) // They are the SDK's types.
	links, _ := json.Marshal(godo.Links{Pages: &pages})
	return map[string]json.RawMessage{name: shown, "links": links}, nil
}

// find returns the first item that matches, or nil.
func find[Item any](items []*Item, matches func(*Item) bool) *Item {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}

// remove is the answer to the deletion of an item, which may be nil.
func remove[Item any](items *[]*Item, item *Item) (any, *emulated.Refusal) {
	if item == nil {
		return nil, notFound
	}
	*items = slices.DeleteFunc(*items, func(other *Item) bool { return other == item })
	return nil, nil
}

func (s *Server) nextID() int {
	s.serial++
	return 1000 + s.serial
}

func (s *Server) nextUUID() string { return fmt.Sprintf("00000000-0000-4000-a000-%012d", s.nextID()) }

// timestamp has whole seconds, like DigitalOcean's.
func (s *Server) timestamp() time.Time { return s.now().UTC().Truncate(time.Second) }

// address returns one of a /16, by its first two bytes.
func address(network string, id int) string {
	return fmt.Sprintf("%s.%d.%d", network, 192+id/250%64, 1+id%250)
}
