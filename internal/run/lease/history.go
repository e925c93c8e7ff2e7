package lease

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/run/lease/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
)

// A state is what a run last did with the lease of a project.
type state string

const (
	notLeased state = ""
	// held is also the state of a lease that was lost.
	held     state = "held"
	released state = "released"
)

const historyFormat = 1

type historyFile struct {
	Format   int              `json:"format"`
	Projects map[string]state `json:"projects"`
}

// A history lists the projects that were leased for a cluster. It is stored beside the cluster's record, which
// does not say whether its project was leased or given. It is kept after the run's reservations are released.
type history struct {
	path string
	// recordedProject counts as leased if the file exists and cannot be read.
	recordedProject string
	// projects is nil until the file has been read.
	projects map[string]state
}

func (h *history) all() map[string]state {
	if h.projects != nil {
		return h.projects
	}
	h.projects = map[string]state{}
	var file historyFile
	switch err := safefile.ReadJSON(h.path, &file); {
	case err == nil && file.Format == historyFormat && file.Projects != nil:
		h.projects = file.Projects
	case !errors.Is(err, fs.ErrNotExist) && h.recordedProject != "":
		klog.Warningf("%s cannot be read, so the project %s counts as leased", h.path, h.recordedProject)
		h.projects[h.recordedProject] = held
	}
	return h.projects
}

// checkUsable returns an error if a run without a lease must not use project.
func (h *history) checkUsable(project string) error {
	switch h.all()[project] {
	case notLeased:
		return nil
	case released:
		return fmt.Errorf("project %s: %w", project, ErrReleased)
	default:
		return boskos.InProject(project, fmt.Errorf("%w: the cluster was made under a lease that this run does not have", boskos.ErrLost))
	}
}

func (h *history) set(project string, s state) error {
	if h.all()[project] == s {
		return nil
	}
	if h.projects[project] = s; s == notLeased {
		delete(h.projects, project)
	}
	if err := safefile.WriteJSON(h.path, historyFile{historyFormat, h.projects}, 0o600); err != nil {
		return fmt.Errorf("recording the lease of %s (set XDG_STATE_HOME to a writable directory): %w", project, err)
	}
	return nil
}

// setReleased does not create the file again after Down has removed the cluster's directory.
func (h *history) setReleased(project string) error {
	if _, err := os.Stat(h.path); errors.Is(err, fs.ErrNotExist) {
		h.all()[project] = released
		return nil
	}
	return h.set(project, released)
}
