package artifacts

import "slices"

// Traces is the folder of kops' own traces.
const Traces = "otlp"

// ConsoleLog has the serial console in the folder of a machine whose other logs could not be fetched before the dump.
const ConsoleLog = "console.log"

// These are the patterns of all that the deployer and our tester write, besides the machines' logs.
var (
	// reportFiles are rewritten after each verb.
	reportFiles = []string{"steps.json", "metadata.json", "report.html", "e2e-report.link.txt", "junit_runner.xml", "junit_steps.xml"}
	// EvidenceFiles are read by the diagnosis, so a new run removes those of an earlier one.
	EvidenceFiles = []string{
		"junit_[0-9]*.xml", "kops.log", "kops-validate.log", "terraform.log", "sweep.json", "sweep-before-up.json", "sweep-first-try.json",
		"dump-index.json", "diagnostics", "timeline.json", "timeline",
	}
	// RunFiles are all of them.
	RunFiles = slices.Concat(reportFiles, EvidenceFiles, []string{
		"failed-tests.json", "toolbox-dump.yaml", "cluster.yaml", "instancegroups.yaml", "cluster-info", Traces, "terraform",
	})
)
