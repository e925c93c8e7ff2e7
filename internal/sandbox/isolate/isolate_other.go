//go:build !linux

package isolate

import (
	"context"
	"errors"
	"io"
)

var errUnsupported = errors.New("the sandbox needs Linux namespaces: run it on Linux, or in a Linux virtual machine")

// Inside is always false here.
func Inside() bool { return false }

// Check always fails here.
func Check(context.Context) error { return errUnsupported }

// Rerun always fails here.
func Rerun(context.Context, []string, io.Reader, io.Writer, io.Writer) (int, error) {
	return 0, errUnsupported
}

// Init always fails here.
func Init() (int, error) { return 0, errUnsupported }

// Cover always fails here.
func Cover(string, string) error { return errUnsupported }

// Scratch always fails here.
func Scratch(string, string) error { return errUnsupported }

// LacksForGuests always fails here.
func LacksForGuests() error { return errUnsupported }

// RerunWithGuests always fails here.
func RerunWithGuests(context.Context, []string, io.Reader, io.Writer, io.Writer) (int, error) {
	return 0, errUnsupported
}

// Run always fails here.
func (Guest) Run(context.Context) error { return errUnsupported }
