package sweep

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
)

// A Gap is a part of the account that could not be read. Its content is unknown, which is not the same as absent.
type Gap struct {
	// Kind is "" for a whole region.
	Kind   string `json:"kind,omitempty"`
	Region string `json:"region,omitempty"`
	// ID is set if the gap is one resource, and not a whole listing.
	ID      string `json:"id,omitempty"`
	Problem string `json:"problem"`
	Err     error  `json:"-"`
	// Role is that of the kind.
	Role Role `json:"-"`

	class ErrorClass
	code  string
}

// ErrOtherBucket is in the gap for a bucket that nothing ties to the cluster.
var ErrOtherBucket = errors.New("cannot tell whose is the bucket")

// NewGap returns the gap for a failed call.
func NewGap(lister Lister, kind, region, id string, err error) Gap {
	gap := Gap{Kind: kind, Region: region, ID: id, Problem: err.Error(), Err: err}
	gap.class, gap.code = lister.Classify(kind, err)
	return gap
}

// Classified returns the gaps with the classes of their errors.
func (g Gaps) Classified(lister Lister) (classified Gaps) {
	for _, gap := range g {
		classified = append(classified, NewGap(lister, gap.Kind, gap.Region, gap.ID, gap.Err))
	}
	return classified
}

// Denied reports whether the credentials lack a permission, so that trying again would not help.
func (g Gap) Denied() bool { return g.class == Denied }

func (g Gap) Error() string {
	text := "listing " + g.Kind
	switch {
	case g.Kind == "":
		return "searching " + g.Region + ": " + g.Problem
	case g.ID != "":
		text = "reading " + g.Kind + " " + g.ID
	}
	if g.Region != "" {
		text += " in " + g.Region
	}
	return text + ": " + g.Problem
}

func (g Gap) Unwrap() error { return g.Err }

// Gaps is the error of a search that could not read everything.
type Gaps []Gap

// Error names the first gap of each error code, because one cause usually fails every kind.
func (g Gaps) Error() string {
	var lines []string
	seen := map[string]bool{}
	for _, gap := range g {
		if !seen[gap.code] {
			seen[gap.code], lines = true, append(lines, gap.Error())
		}
	}
	return strings.Join(lines, "\n  ")
}

func (g Gaps) Unwrap() []error {
	errs := make([]error, len(g))
	for i, gap := range g {
		errs[i] = gap
	}
	return errs
}

// Note adds a gap for a whole kind, unless err is nil.
func (g *Gaps) Note(kind string, err error) {
	if err != nil {
		*g = append(*g, Gap{Kind: kind, Problem: err.Error(), Err: err})
	}
}

// Err returns nil if there is no gap.
func (g Gaps) Err() error {
	if len(g) == 0 {
		return nil
	}
	return g
}

// Without returns the gaps for which drop is false.
func (g Gaps) Without(drop func(Gap) bool) Gaps { return slices.DeleteFunc(slices.Clone(g), drop) }

// in returns the gaps of the regions.
func (g Gaps) in(regions ...string) Gaps {
	return g.Without(func(gap Gap) bool { return !slices.Contains(regions, gap.Region) })
}

// AllDenied reports whether a missing permission explains every gap. That is so if there is none.
func (g Gaps) AllDenied() bool { return len(g.Without(Gap.Denied)) == 0 }

// GapsIn returns the gaps in an error of this package.
func GapsIn(err error) Gaps {
	gaps, _ := errors.AsType[Gaps](err)
	return gaps
}

// An UnknownError means that a cluster may have resources that could not be listed.
type UnknownError struct {
	Cluster string
	Gaps    Gaps
}

func (e *UnknownError) Error() string {
	problem := "cannot tell"
	if e.Gaps.AllDenied() {
		problem = "not allowed to list"
	}
	return problem + " what " + e.Cluster + " has in the account: " + e.Gaps.Error()
}

func (e *UnknownError) Unwrap() error { return e.Gaps }

// Causes implements failure.Causer.
func (e *UnknownError) Causes() []failure.Cause {
	cause := failure.Cause{Rule: failure.ListingFailed, Key: e.Cluster}
	if e.Gaps.AllDenied() {
		cause.Rule = failure.ListingDenied
	} else {
		cause.Subject = cmp.Or(e.Gaps[0].Kind, e.Gaps[0].Region)
	}
	return []failure.Cause{cause}
}
