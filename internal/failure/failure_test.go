package failure

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestInFindsEachCauseOnce(t *testing.T) {
	a, b := Cause{Rule: Aborted}, Cause{Rule: NameTaken, Key: "c"}
	err := fmt.Errorf("outer: %w", errors.Join(a.Errorf("one"), errors.New("plain"), Wrap(b.Errorf("two"), a)))
	if got := In(err); !slices.Equal(got, []Cause{a, b}) || err.Error() != "outer: one\nplain\ntwo" {
		t.Errorf("got %v in %q", got, err)
	}
	if Wrap(nil, a) != nil || In(nil) != nil {
		t.Error("success has a cause")
	}
}

func TestSavedCausesAreTakenOnce(t *testing.T) {
	dir := t.TempDir()
	Save(dir, Mask([]Cause{{Rule: Download, Subject: "kubectl"}}, strings.ToUpper))
	if first, second := Take(dir), Take(dir); !slices.Equal(first, []Cause{{Rule: Download, Subject: "KUBECTL"}}) || second != nil {
		t.Errorf("got %v and then %v", first, second)
	}
}
