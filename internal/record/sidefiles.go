package record

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// Earlier releases stored the fields Proofs and Leased in these files, beside the record.
const proofsFile, leasesFile = "proofs.json", "leases.json"

// withSideFiles moves their content into r. Damaged proofs prove nothing, and with damaged leases the project counts as leased.
func (s Store) withSideFiles(r Record) Record {
	if r.Cluster == "" {
		return r
	}
	if r.Proofs == nil {
		_ = safefile.ReadJSON(filepath.Join(s.Dir(r.Cluster), proofsFile), &r.Proofs)
	}
	var leases struct {
		Format   int               `json:"format"`
		Projects map[string]string `json:"projects"`
	}
	err := safefile.ReadJSON(filepath.Join(s.Dir(r.Cluster), leasesFile), &leases)
	if r.Project != "" && !errors.Is(err, fs.ErrNotExist) {
		r.Leased = r.Leased || leases.Format != 1 || leases.Projects[r.Project] != ""
	}
	return r
}

func (s Store) removeSideFiles(cluster string) error {
	return errors.Join(os.RemoveAll(filepath.Join(s.Dir(cluster), proofsFile)), os.RemoveAll(filepath.Join(s.Dir(cluster), leasesFile)))
}
