package fetch

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"time"
)

// ErrSilent means that a host has sent nothing for too long.
var ErrSilent = errors.New("the host stopped answering")

// A StatusError is an answer that is no success. A 404 is fs.ErrNotExist, and a 401 or 403 is fs.ErrPermission.
type StatusError struct {
	Code       int
	retryAfter time.Duration
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("HTTP %d %s", e.Code, http.StatusText(e.Code))
}

// Is lets errors.Is compare the status with the errors of io/fs.
func (e *StatusError) Is(target error) bool {
	switch e.Code {
	case http.StatusNotFound:
		return target == fs.ErrNotExist
	case http.StatusForbidden, http.StatusUnauthorized:
		return target == fs.ErrPermission
	}
	return false
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an answer that asking again will not change.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err holds such an answer.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
