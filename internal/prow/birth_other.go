//go:build !linux

package prow

import "time"

// birthTime is needed only in Prow's pods, which run Linux.
func birthTime(string) (time.Time, bool) { return time.Time{}, false }
