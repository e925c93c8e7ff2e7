// Package buckettest serves a public bucket on loopback, for tests.
package buckettest

import (
	"cmp"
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

// A Bucket answers as Cloud Storage does. It stores the objects named *.txt with gzip encoding.
type Bucket struct {
	Objects map[string]string
	// PageSize is 2 if zero, so that most listings have several pages.
	PageSize int
	// Unlistable refuses listings, and so answers 403 for a missing object.
	Unlistable bool
	// Status, if set, gives the status for a request, or 0 for the usual answer.
	Status func(*http.Request) int
}

// Serve returns the endpoint of a server that lasts as long as the test.
func (b Bucket) Serve(t testing.TB) string {
	mux := http.NewServeMux()
	objects := slices.Sorted(maps.Keys(b.Objects))
	mux.HandleFunc("GET /storage/v1/b/"+Name+"/o", func(w http.ResponseWriter, r *http.Request) { b.list(w, r, objects) })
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

// list takes the sorted names of the objects.
func (b Bucket) list(w http.ResponseWriter, r *http.Request, objects []string) {
	if b.Unlistable {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	prefix, after := r.FormValue("prefix"), r.FormValue("pageToken")
	names := map[string]bool{}
	first, _ := slices.BinarySearch(objects, prefix)
	for _, object := range objects[first:] {
		rest, ok := strings.CutPrefix(object, prefix)
		if !ok {
			break
		}
		if name := prefix + strings.SplitAfter(rest, r.FormValue("delimiter"))[0]; name > after {
			names[name] = true
		}
	}
	var page struct {
		Items    []map[string]string `json:"items,omitempty"`
		Prefixes []string            `json:"prefixes,omitempty"`
		Next     string              `json:"nextPageToken,omitempty"`
	}
	sorted := slices.Sorted(maps.Keys(names))
	if pageSize := cmp.Or(b.PageSize, 2); len(sorted) > pageSize {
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
