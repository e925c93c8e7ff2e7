package diagnose

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

var programRules = []*rule{panicked, buildFailed, programKilled, terraformFailed, scriptGaveUp, notAProgram}

var (
	panicked = &rule{
		id: "panic", blame: Cluster, lasts: untilPass,
		summary: "{key} panicked[ in {items}][ at {names}]: {says}.",
		next:    "That is a bug in the program. Report it with the stack, and look at the latest changes to that function.",
	}
	buildFailed = &rule{
		id: "build-failed", blame: Cluster, lasts: untilPass,
		summary: "The build fails[ at {key}]: {says}.",
		next:    "Build the same commit with the same version of Go to see all the errors.",
	}
	programMissing = &rule{
		id: "program-missing", blame: Harness, lasts: untilPass,
		patterns: []pattern{on("executable file not found", `exec: "(?P<key>[^"]+)": executable file not found in \$PATH`)},
		summary:  "The command {key} was not found on PATH.",
		next:     "Install it in the job's image, or add its directory to PATH.",
	}
	scriptGaveUp = &rule{
		id: "script-failed", blame: Test, lasts: untilPass,
		summary: "The script gave up: {says}.",
		next:    "The commands above that line show what the script had checked.",
	}
	notAProgram = &rule{
		id: "program-missing", blame: Harness, lasts: untilPass,
		patterns: []pattern{on("exec format error", `fork/exec (?P<key>\S+): exec format error`)},
		summary:  "The file {key} is no program for this machine.",
		next:     "Check that it is whole, and built for this system and architecture. For kops, that is --kops-binary-path.",
	}
	programKilled = &rule{
		id: "program-killed", blame: Harness, lasts: untilPass, generic: true,
		summary: "The command {key} ended with a signal ({names}).",
		next:    "A kill usually means that the job ran out of memory. Raise its limit.",
	}
	terraformFailed = &rule{
		id: "terraform-failed", blame: Cluster, lasts: untilPass, generic: true,
		summary: "Terraform failed[ at {about}]: {says}.",
		next:    "kops wrote the configuration. Check that it supports the job's versions of Terraform and of the provider.",
	}
	taskFailing = &rule{
		id: "task-failing", blame: Unknown, lasts: untilPass, generic: true,
		summary: "{key} could not complete {about}: {says}.",
		next:    "The log has each try. The task is retried until it succeeds or its time is up.",
	}
	errorRepeats = &rule{
		id: "task-failing", blame: Unknown, lasts: untilPass, generic: true,
		summary: "{key} repeated an error until it was stopped: {says}.",
		next:    "If the error gives no reason, look in the cloud's audit log for a call that was refused at that time.",
	}
)

// testFramework matches the import paths of the programs that run a job, or its tests.
var testFramework = regexp.MustCompile(`kubetest|/tests?/|test-infra|boskos|/ginkgo/`)

func judgeProgram(e events.Event) match {
	switch e.Shape {
	case events.Panic:
		m := match{rule: panicked, key: cmp.Or(e.Program, moduleOf(e.Subject), unnamed), item: e.Subject[strings.LastIndexByte(e.Subject, '/')+1:], name: e.Code, says: e.Message}
		if testFramework.MatchString(e.Subject) {
			m.blame = Harness
		}
		return m
	case events.Compiler:
		m := match{rule: buildFailed, key: e.Subject, says: e.Cause().Message}
		if e.Subject == "" { // It is the go command's own error, and not one in the source.
			m.blame = Harness
		}
		return m
	case events.Make:
		if e.Subject == "" {
			return match{rule: buildFailed, says: e.Message, blame: Harness}
		}
		return match{rule: makeFailed, key: e.Subject, name: e.Code, says: e.Message}
	}
	switch {
	case e.Code == events.NotFound:
		return match{rule: programMissing, key: e.Subject}
	case e.Code == events.Killed || e.Code == events.Exited && e.Message == "137":
		return match{rule: programKilled, key: e.Subject, name: "killed"}
	case e.Code == events.GaveUp:
		return match{rule: scriptGaveUp, says: e.Message}
	case e.Code == events.Exited:
		return match{rule: exited, says: strings.TrimPrefix(e.Subject+" exited with status "+e.Message, " ")}
	}
	if e.Program == "curl" {
		return match{rule: unknownFailure, key: e.Program, says: e.Message}
	}
	return match{rule: programFailed, key: who(e), says: e.Message, blame: Harness, next: "Correct the script, or what it needs."}
}

// moduleOf shortens a function's import path to its host and its repository.
func moduleOf(function string) string {
	parts := strings.Split(function, "/")
	if len(parts) < 3 || !strings.Contains(parts[0], ".") {
		return ""
	}
	if parts[0] == "github.com" && len(parts) > 3 {
		return strings.Join(parts[:3], "/")
	}
	return strings.Join(parts[:2], "/")
}
