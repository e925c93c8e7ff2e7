package release

import (
	"fmt"
	"time"
)

// A Release is one build of kops or Kubernetes, and how it was chosen.
type Release struct {
	// Version starts with "v" for Kubernetes, and with a digit for kops.
	Version string `json:"version"`
	// BaseURL is the directory that holds the build's files.
	BaseURL string `json:"baseURL"`
	// Marker is the marker that was asked for, or "" if the version was named.
	Marker string `json:"marker,omitempty"`
	// Source says, for people, where the version came from.
	Source string `json:"source"`
	// Fallback is set if the version is not what Marker names.
	Fallback bool `json:"fallback,omitempty"`
	// MarkerTime is when the marker last moved, if its host says.
	MarkerTime time.Time `json:"markerTime,omitzero"`
}

const sourceNamed = "named by the job"

// staleAfter is longer than the gaps between CI builds, and shorter than a frozen bucket's age.
const staleAfter = 21 * 24 * time.Hour

// Warning says what a person should know about the choice, or is "".
func (r Release) Warning() string {
	switch age := time.Since(r.MarkerTime); {
	case r.Fallback && r.Marker == "":
		return fmt.Sprintf("%s stands in for the cluster's own version (%s)", r.Version, r.Source)
	case r.Fallback:
		return fmt.Sprintf("%s stands in for the build that %s names (%s)", r.Version, r.Marker, r.Source)
	case !r.MarkerTime.IsZero() && age > staleAfter:
		return fmt.Sprintf("%s has not moved for %d weeks", r.Marker, int(age.Hours())/(7*24))
	}
	return ""
}

// From reports whether r was resolved from marker, under any of that marker's addresses.
func (r Release) From(marker string) bool {
	return r.Marker != "" && identity(r.Marker) == identity(marker)
}
