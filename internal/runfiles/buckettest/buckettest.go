// Package buckettest serves a public bucket on loopback, for tests.
package buckettest

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Name is the bucket's name.
const Name = "bucket"

// pageSize is small, so that most listings have several pages.
const pageSize = 2

// A Bucket answers as Cloud Storage does. It stores the objects named *.txt with gzip encoding.
type Bucket struct {
	Objects map[string]string
	// Unlistable refuses listings, and so answers 403 for a missing object.
	Unlistable bool
	// Status, if set, gives the status for a request, or 0 for the usual answer.
	Status func(*http.Request) int
}

// Serve returns the endpoint of a server that lasts as long as the test.
func (b Bucket) Serve(t testing.TB) string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /storage/v1/b/"+Name+"/o", b.list)
	mux.HandleFunc("GET /"+Name+"/{object...}", b.get)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.Status != nil {
			if status := b.Status(r); status != 0 {
				w.WriteHeader(status)
				return
			}
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (b Bucket) get(w http.ResponseWriter, r *http.Request) {
	content, found := b.Objects[r.PathValue("object")]
	switch {
	case !found && b.Unlistable:
		w.WriteHeader(http.StatusForbidden)
		return
	case !found:
		w.WriteHeader(http.StatusNotFound)
		return
	}
	w.Header().Set("X-Goog-Stored-Content-Length", strconv.Itoa(len(content)))
	var out io.Writer = w
	if strings.HasSuffix(r.URL.Path, ".txt") {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		defer packed.Close()
		out = packed
	}
	_, _ = io.WriteString(out, content)
}

func (b Bucket) list(w http.ResponseWriter, r *http.Request) {
	if b.Unlistable {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	prefix, after := r.FormValue("prefix"), r.FormValue("pageToken")
	names := map[string]bool{}
	for object := range b.Objects {
		if rest, ok := strings.CutPrefix(object, prefix); ok {
			if name := prefix + strings.SplitAfter(rest, r.FormValue("delimiter"))[0]; name > after {
				names[name] = true
			}
		}
	}
	var page struct {
		Items    []map[string]string `json:"items,omitempty"`
		Prefixes []string            `json:"prefixes,omitempty"`
		Next     string              `json:"nextPageToken,omitempty"`
	}
	sorted := slices.Sorted(maps.Keys(names))
	if len(sorted) > pageSize {
		sorted, page.Next = sorted[:pageSize], sorted[pageSize-1]
	}
	for _, name := range sorted {
		if strings.HasSuffix(name, "/") && name != prefix {
			page.Prefixes = append(page.Prefixes, name)
		} else {
			page.Items = append(page.Items, map[string]string{"name": name, "size": strconv.Itoa(len(b.Objects[name]))})
		}
	}
	_ = json.NewEncoder(w).Encode(page)
}
