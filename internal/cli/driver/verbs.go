package driver

import (
	"context"

	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/build"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/down"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/dumplogs"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/health"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/publish"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/up"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/upgrade"
)

// verbs is the table of all verbs, in the order in which they run. To add a verb, add a line here.
func (e *execution) verbs() []verb.Verb {
	return []verb.Verb{
		build.Verb,
		up.Verb,
		upgrade.Verb,
		e.preTestVerb(),
		e.testVerb(),
		e.commandVerb("PostTestCmd", verb.AfterTest, e.postTest),
		dumplogs.Verb,
		down.Verb(func() (context.Context, context.CancelFunc) { return e.shutdown.dumpContext() }),
		publish.Verb,
	}
}

// commandVerb runs the commands of --pre-test-cmd or --post-test-cmd.
func (e *execution) commandVerb(name string, phase verb.Phase, commands commandList) verb.Verb {
	return verb.Verb{
		Name: name, Phase: phase, Steps: commands.steps,
		Wanted: func(*plan.Plan) bool { return len(commands) > 0 },
		Run: func(ctx context.Context, s *run.State) error {
			return kubeconfig.WithCluster(ctx, s, e.userCommands(commands))
		},
	}
}

// preTestVerb also waits for the gates if a tester follows, since the commands may have installed an add-on.
func (e *execution) preTestVerb() verb.Verb {
	v := e.commandVerb("PreTestCmd", verb.Setup, e.preTest)
	commands := v.Run
	v.Run = func(ctx context.Context, s *run.State) error {
		if err := commands(ctx, s); err != nil || e.Test == "" {
			return err
		}
		return health.BeforeTests(ctx, s)
	}
	return v
}

func (e *execution) testVerb() verb.Verb {
	command := e.testerArgs
	if e.Test != execTester {
		command = append([]string{"kubetest2-tester-" + e.Test}, command...)
	}
	return verb.Verb{
		Name: step.TestVerb, Phase: verb.Test,
		Steps:  commandList{command}.steps,
		Wanted: func(p *plan.Plan) bool { return p.Test },
		Run:    func(ctx context.Context, _ *run.State) error { return e.test(ctx) },
	}
}

// junitCases names the verbs that junit_runner.xml always lists. The others are there only if they fail, since Testgrid does not know them.
func junitCases(verbs []verb.Verb) (names []string) {
	for _, v := range verbs {
		if v.Phase != verb.Publish && v.Phase != verb.Dump {
			names = append(names, v.Name)
		}
	}
	return names
}
