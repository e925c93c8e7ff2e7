package azure

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

type blob struct {
	data []byte
	etag string
}

// blobsInPage is small for the same reason as pageSize.
const blobsInPage = 20

// serveBlobs names a call blobs.VERB, where the verb is list, get, put or delete, or containers.put.
func (s *Server) serveBlobs(w http.ResponseWriter, r *http.Request) {
	account, query := strings.TrimSuffix(r.Host, blobHosts), r.URL.Query()
	key, operation := account+r.URL.Path, "blobs."+strings.ToLower(r.Method)
	switch {
	case query.Get("comp") == "list":
		operation = "blobs.list"
	case query.Has("comp"):
		operation = "blobs." + query.Get("comp")
	case query.Has("restype"):
		operation = "containers." + strings.ToLower(r.Method)
	}
	body, refusal := s.Admit(r, "blob", operation)

	s.mu.Lock()
	defer s.mu.Unlock()
	old, exists := s.blobs[key]
	match := r.Header.Get("If-Match")
	switch {
	case refusal != nil:
	case s.get(storageGroup+"/providers/Microsoft.Storage/storageAccounts/"+account) == nil:
		refusal = emulated.Refuse(http.StatusForbidden, "AuthorizationPermissionMismatch", "The account is another subscription's.")
	case operation == "containers.put":
		refusal = emulated.Refuse(http.StatusConflict, "ContainerAlreadyExists", "The specified container already exists.")
	case operation == "blobs.list":
		s.listBlobs(w, strings.TrimSuffix(key, "/")+"/", query.Get("prefix"), query.Get("marker"))
	case operation == "blobs.put" && exists && r.Header.Get("If-None-Match") == "*":
		refusal = emulated.Refuse(http.StatusConflict, "BlobAlreadyExists", "The specified blob already exists.")
	case match != "" && match != old.etag:
		refusal = emulated.Refuse(http.StatusPreconditionFailed, "ConditionNotMet", "The condition is not met.")
	case operation == "blobs.put":
		s.serial++
		s.blobs[key] = blob{body, fmt.Sprintf(`"0x%X"`, s.serial)}
		w.Header().Set("ETag", s.blobs[key].etag)
		w.WriteHeader(http.StatusCreated)
	case operation != "blobs.get" && operation != "blobs.delete":
		refusal = s.Unplayed(r)
	case !exists:
		refusal = emulated.Refuse(http.StatusNotFound, "BlobNotFound", "The specified blob does not exist.")
	case operation == "blobs.get":
		w.Header().Set("ETag", old.etag)
		w.Header().Set("Content-Length", fmt.Sprint(len(old.data)))
		_, _ = w.Write(old.data) // The client may be gone.
	default:
		delete(s.blobs, key)
		w.WriteHeader(http.StatusAccepted)
	}
	if refusal != nil {
		writeRefusal(w, refusal)
	}
}

func (s *Server) listBlobs(w http.ResponseWriter, container, prefix, marker string) {
	type item struct{ Name string }
	var page struct {
		XMLName xml.Name `xml:"EnumerationResults"`
		Blobs   struct {
			Blob []item
		}
		NextMarker string
	}
	for _, key := range slices.Sorted(maps.Keys(s.blobs)) {
		name := strings.TrimPrefix(key, container)
		if !strings.HasPrefix(key, container+prefix) || name < marker {
			continue
		}
		if len(page.Blobs.Blob) == blobsInPage {
			page.NextMarker = name
			break
		}
		page.Blobs.Blob = append(page.Blobs.Blob, item{name})
	}
	w.Header().Set("Content-Type", "application/xml")
	_ = xml.NewEncoder(w).Encode(page) // The client may be gone.
}
