package record

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// withSideFile returns a store as an earlier release left it: the record r, and one file beside that.
func withSideFile(t *testing.T, r Record, name, content string) Store {
	t.Helper()
	s := open(t)
	r.Format = format
	check(t, safefile.WriteJSON(filepath.Join(s.Dir(r.Cluster), fileName), r, 0o600))
	check(t, safefile.Write(filepath.Join(s.Dir(r.Cluster), name), []byte(content), 0o600))
	return s
}

func filesOf(t *testing.T, s Store) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(s.Dir("c"))
	check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestProofsMoveIntoTheRecord(t *testing.T) {
	for content, want := range map[string][]string{
		`["disk/a", "route/b"]`: {"disk/a", "route/b"},
		`["disk/a", "rou`:       nil,
		`{"disk/a": true}`:      nil,
		``:                      nil,
	} {
		s := withSideFile(t, runOf("a", "1"), "proofs.json", content)
		opened := s.Load("c")
		check(t, s.Save(t.Context(), opened))
		for _, got := range []Record{opened, s.Load("c")} {
			if !slices.Equal(got.Proofs, want) || !got.HasCluster() {
				t.Errorf("%s: got %+v", content, got)
			}
		}
		if !slices.Equal(filesOf(t, s), []string{fileName}) {
			t.Errorf("%s: Save left %q", content, filesOf(t, s))
		}
	}
}

func TestLeasesMoveIntoTheRecord(t *testing.T) {
	for _, c := range []struct {
		project, content string
		leased           bool
	}{
		{"p", `{"format": 1, "projects": {"p": "held"}}`, true},
		{"p", `{"format": 1, "projects": {"p": "released"}}`, true},
		{"p", `{"format": 1, "projects": {"q": "held"}}`, false},
		{"p", `{"format": 2, "projects": {}}`, true},
		{"p", `{"form`, true},
		{"", `{"form`, false},
	} {
		r := runOf("a", "1")
		r.Project = c.project
		s := withSideFile(t, r, "leases.json", c.content)
		opened := s.Load("c")
		check(t, s.Save(t.Context(), opened))
		if opened.Leased != c.leased || s.Load("c").Leased != c.leased {
			t.Errorf("%+v: leased is %t, and after Save %t", c, opened.Leased, s.Load("c").Leased)
		}
		if !slices.Equal(filesOf(t, s), []string{fileName}) {
			t.Errorf("%+v: Save left %q", c, filesOf(t, s))
		}
	}
}

func TestAProjectWithoutAFileOfLeasesIsNotLeased(t *testing.T) {
	r := runOf("a", "1")
	r.Project = "p"
	got := withSideFile(t, r, "proofs.json", "[]").Load("c")
	if got.Leased {
		t.Errorf("got %+v", got)
	}
}

func TestTheNextRunInheritsNoSideFile(t *testing.T) {
	s := withSideFile(t, runOf("a", "1"), "proofs.json", `["disk/a"]`)
	check(t, s.End(t.Context(), s.Load("c")))
	if len(filesOf(t, s)) > 0 {
		t.Errorf("End left %q", filesOf(t, s))
	}
}
