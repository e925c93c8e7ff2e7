package driver

import (
	"context"

	"github.com/kubetest2kops/kubetest2-kops/deployer"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// verbs is the table of all verbs, in the order in which they run. To add a verb, add a line here.
func (e *execution) verbs() []deployer.Verb {
	return []deployer.Verb{
		deployer.Build,
		deployer.Up,
		deployer.Upgrade,
		e.preTestVerb(),
		e.testVerb(),
		e.commandVerb("PostTestCmd", deployer.AfterTest, e.postTest),
		deployer.DumpClusterLogs,
		deployer.Down(func() (context.Context, context.CancelFunc) { return e.shutdown.dumpContext() }),
		deployer.PublishMarker,
	}
}

// commandVerb runs the commands of --pre-test-cmd or --post-test-cmd.
func (e *execution) commandVerb(name string, phase deployer.Phase, commands commandList) deployer.Verb {
	return deployer.Verb{
		Name: name, Phase: phase, Steps: commands.steps,
		Wanted: func(*plan.Plan) bool { return len(commands) > 0 },
		Run: func(ctx context.Context, s *run.State) error {
			return deployer.WithCluster(ctx, s, e.userCommands(commands))
		},
	}
}

// preTestVerb also waits for the gates if a tester follows, since the commands may have installed an add-on.
func (e *execution) preTestVerb() deployer.Verb {
	v := e.commandVerb("PreTestCmd", deployer.Setup, e.preTest)
	commands := v.Run
	v.Run = func(ctx context.Context, s *run.State) error {
		if err := commands(ctx, s); err != nil || e.Test == "" {
			return err
		}
		return deployer.BeforeTests(ctx, s)
	}
	return v
}

func (e *execution) testVerb() deployer.Verb {
	command := e.testerArgs
	if e.Test != execTester {
		command = append([]string{"kubetest2-tester-" + e.Test}, command...)
	}
	return deployer.Verb{
		Name: step.TestVerb, Phase: deployer.Test,
		Steps:  commandList{command}.steps,
		Wanted: func(p *plan.Plan) bool { return p.Test },
		Run:    func(ctx context.Context, _ *run.State) error { return e.test(ctx) },
	}
}

// junitCases names the verbs that junit_runner.xml always lists. The others are there only if they fail, since Testgrid does not know them.
func junitCases(verbs []deployer.Verb) (names []string) {
	for _, v := range verbs {
		if v.Phase != deployer.Publish && v.Phase != deployer.Dump {
			names = append(names, v.Name)
		}
	}
	return append(names, step.ScriptVerb)
}
