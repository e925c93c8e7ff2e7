package test

import (
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
)

func (w *world) readExample(name string, into any) {
	w.check(yaml.Unmarshal(must(os.ReadFile("../docs/examples/"+name))(w), into))
}

// exampleCommand runs the last command of an example's script. The earlier ones install the programs.
func (w *world) exampleCommand(script string) *process {
	_, command, _ := strings.Cut(script, "exec ")
	return w.script(strings.Replace(command, "--up", "--up --validation-count=1", 1))
}

func TestTheProwExamples(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{Zones: []string{"tests.example.com"}}, func(w *world) {
		var file struct {
			Periodics []struct {
				Spec struct {
					Containers []struct {
						Args []string
						Env  []struct{ Name, Value string }
					}
				}
			}
		}
		w.readExample("prow.yaml", &file)
		job, janitor := file.Periodics[0].Spec.Containers[0], file.Periodics[1].Spec.Containers[0]
		for _, variable := range job.Env {
			w.setenv(variable.Name + "=" + variable.Value)
		}
		w.exampleCommand(job.Args[0]).expectPassed("Up Test Down")

		w.maker("old.k8s.local", map[string]string{"KubernetesCluster": "old.k8s.local", "kubetest2-kops-run": "1", "kubetest2-kops-created": "20200101t000000z"}).address()
		w.exampleCommand(janitor.Args[0]).passes().says(`old.k8s.local .* deleted`)
		w.expectClean()
	})
}

func TestTheGitHubActionsExample(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		var file struct {
			Jobs map[string]struct {
				Env   map[string]string
				Steps []struct{ Run string }
			}
		}
		w.readExample("github-actions.yaml", &file)
		job := file.Jobs["e2e"]
		w.setenv("JOB_NAME="+job.Env["JOB_NAME"], "BUILD_ID=195312815021")
		var last *process
		for _, step := range job.Steps {
			if strings.HasPrefix(step.Run, "exec ") {
				last = w.exampleCommand(step.Run).passes()
			}
		}
		last.expectPassed("Up Test Down")
	})
}
