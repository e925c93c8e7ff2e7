package driver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kubetest2/pkg/app/shim"

	"github.com/kubetest2kops/kubetest2-kops/deployer"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/script"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// runningNote tells a person about the cluster that the call leaves running: in full after an Up if the call
// passed, and briefly if it failed. It is "" otherwise. Under Prow or a wrapper, nobody could follow the advice.
func (e *execution) runningNote(err error) string {
	s, failed := e.state, err != nil
	remains := s.Standing == run.OwnRun && s.Records.Load(s.Plan.Name).RunInfo.Run == s.Record().RunInfo.Run
	switch {
	case !remains, isLost(err), !failed && (!e.Up || e.Down):
		return ""
	case s.Plan.InProw() || e.env.Get(script.Variable) != "":
		if failed && e.Down {
			return fmt.Sprintf("\nThe cluster %s has not been deleted. It costs money until Down or the janitor deletes it.\n", s.Plan.Name)
		}
		return ""
	case failed:
		return fmt.Sprintf("\nThe cluster %s has not been deleted. It costs money until Down or the janitor deletes it:\n  kops-e2e down %[1]s\n", s.Plan.Name)
	}
	var text strings.Builder
	row := func(label, value string) { fmt.Fprintf(&text, "  %-11s %s\n", label, value) }
	name, rec := s.Plan.Name, s.Record()
	fmt.Fprintf(&text, "\nThe cluster %s is up.\n", name)
	row("Cloud", strings.Join(slices.DeleteFunc([]string{s.Plan.CloudName, rec.Project, rec.Region}, func(part string) bool { return part == "" }), ", "))
	row("Versions", fmt.Sprintf("kops %s, Kubernetes %s", s.Kops.Client().Version, cmp.Or(rec.Kubernetes.Version, s.Spec.Spec.KubernetesVersion)))
	row("Machines", describeMachines(s.Groups))
	row("Expires", rec.RunInfo.Expires.Local().Format("2006-01-02 15:04 MST")+", in "+step.InMinutes(time.Until(rec.RunInfo.Expires)))
	row("Artifacts", s.Plan.Artifacts)
	text.WriteString("\nIt runs, and costs money, until Down or the janitor deletes it. The expiry alone deletes nothing.\n")
	row("Test it", e.testCommand(s))
	row("Use it", `eval "$(kops-e2e env `+name+`)"`)
	row("Log in", "kops-e2e ssh "+name)
	if !rec.Leased {
		row("Extend it", "kops-e2e extend "+name+" --by=4h")
	}
	row("Delete it", "kops-e2e down "+name)
	return text.String()
}

// testCommand repeats only the flags that the run record does not replace.
func (j *job) testCommand(s *run.State) string {
	words := []string{shim.BinaryName, deployer.Name, "--cluster-name=" + s.Plan.Name}
	if j.artifactsGiven {
		words = append(words, "--artifacts="+j.preview.Plan.Artifacts)
	}
	if s.Plan.GivenProject != "" {
		words = append(words, "--gcp-project="+s.Plan.GivenProject)
	}
	for _, mirror := range s.Plan.Mirror {
		words = append(words, "--mirror="+mirror)
	}
	for _, entry := range s.Plan.Env {
		// A bare name takes its value from the shell.
		if name, _, _ := strings.Cut(entry, "="); redact.IsSecret(name) {
			entry = name
		}
		words = append(words, "--env="+entry)
	}
	return shell.Join(words) + ` --test=kops -- --focus-regex='\[Conformance\]' --parallel=25`
}

// describeMachines gives the groups' minimum sizes by role and type, as in "1 c5.large (control-plane), 4 t3.medium (worker)".
func describeMachines(groups []kops.Group) string {
	var kinds []string
	counts := map[string]int{}
	for _, g := range groups {
		if g.LeastSize() == 0 {
			continue
		}
		role := strings.ToLower(g.Spec.Role)
		if g.IsControlPlane() {
			role = "control-plane"
		} else if g.IsWorker() {
			role = "worker"
		}
		kind := g.Spec.MachineType + " (" + role + ")"
		if counts[kind] == 0 {
			kinds = append(kinds, kind)
		}
		counts[kind] += g.LeastSize()
	}
	for i, kind := range kinds {
		kinds[i] = fmt.Sprint(counts[kind], " ", kind)
	}
	return strings.Join(kinds, ", ")
}
