package google

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
)

// An apiError is an error as Google's JSON APIs report it.
type apiError struct {
	status          int
	reason, message string
}

func (e *apiError) Error() string { return e.message }

func invalid(format string, args ...any) *apiError {
	return &apiError{http.StatusBadRequest, "invalid", fmt.Sprintf(format, args...)}
}

func notFound(name string) *apiError {
	return &apiError{http.StatusNotFound, "notFound", fmt.Sprintf("The resource '%s' was not found", name)}
}

func alreadyExists(name string) *apiError {
	return &apiError{http.StatusConflict, "alreadyExists", fmt.Sprintf("The resource '%s' already exists", name)}
}

// unsupported has status 400, because clients retry a 501 for minutes.
func (s *Server) unsupported(what string) *apiError {
	s.config.Say("the Google emulator does not implement %s", what)
	return &apiError{http.StatusBadRequest, "sandboxLimitation", "The sandbox does not implement " + what}
}

func writeError(w http.ResponseWriter, err error) {
	failed, ok := errors.AsType[*apiError](err)
	if !ok {
		failed = invalid("%v", err)
	}
	type detail struct {
		Reason  string `json:"reason"`
		Message string `json:"message"`
	}
	var body struct {
		Error struct {
			Code    int      `json:"code"`
			Message string   `json:"message"`
			Errors  []detail `json:"errors"`
		} `json:"error"`
	}
	body.Error.Code, body.Error.Message, body.Error.Errors = failed.status, failed.message, []detail{{failed.reason, failed.message}}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(failed.status)
	writeJSON(w, body)
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // The client may be gone.
}

const defaultPageSize = 500

// page returns the items that a request's pageToken and page size select, and the next token. The items must be
// sorted by key. A token holds a key and not an offset, so that a deletion between two pages hides no item.
func page[T any](s *Server, r request, items []T, key func(T) string) (selected []T, next string) {
	query := r.URL.Query()
	size, _ := strconv.Atoi(cmp.Or(query.Get("maxResults"), query.Get("pageSize")))
	size = min(cmp.Or(max(size, 0), s.pageSize), s.pageSize)
	for _, item := range items {
		if key(item) < query.Get("pageToken") {
			continue
		}
		if len(selected) == size {
			return selected, key(item)
		}
		selected = append(selected, item)
	}
	return selected, ""
}
