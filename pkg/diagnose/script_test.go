package diagnose

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// scriptTrace has a verb each minute, which has failed if "!" comes before its name. "Script" marks the script's end.
func scriptTrace(verbs, lastWords string) string {
	file, start := step.File{Format: step.FileFormat}, time.Now().Add(-time.Hour)
	for i, verb := range strings.Fields(verbs) {
		name, hasFailed := strings.CutPrefix(verb, "!")
		at := start.Add(time.Duration(i+1) * time.Minute)
		span := step.Span{Path: []string{name}, Start: at, End: at.Add(time.Second), Result: step.Passed}
		if hasFailed {
			span.Result, span.Detail = step.Failed, "the oars of "+name+" broke"
		}
		if name == step.ScriptVerb {
			span.Start = start
		}
		if verb == "!"+step.ScriptVerb {
			span.Detail, span.Causes = "the script exited with status 7\n"+lastWords, []failure.Cause{{Rule: failure.ScriptFailed}}
		}
		file.Spans = append(file.Spans, span)
	}
	data, _ := json.Marshal(file)
	return string(data)
}

func TestAFailureThatTheScriptWentOnFromIsNotItsCause(t *testing.T) {
	for _, c := range []struct{ verbs, lastWords, want string }{
		{"Up !Test Down !Script", "cleaning up", "Test Script"},
		{"Up !Test Test Down !Script", "no replica is ready", "Script Test"},
		{"Up !Test Test Down !Script", "", "Test Script"},
		{"!Down Up !Script", "", "Script Down"},
		{"Up !Down !Script", "", "Down Script"},
		{"Up !Script !Down", "", "Script Down"},
		{"!Down Up !Test Test Down Script", "", ""},
		{"Up !Test Script !Down", "", "Down"},
	} {
		var got []string
		for _, f := range (files{step.FileName: scriptTrace(c.verbs, c.lastWords)}).diagnose(t).Findings {
			got = append(got, f.Verb)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s, after %q: got %q, want %s", c.verbs, c.lastWords, got, c.want)
		}
	}
}

func TestEachFailedCallInTheRunnersJUnitIsOneFinding(t *testing.T) {
	const said = "Error from server (NotFound): pods \"oar\" not found"
	want := diagnoseText(t, said).Findings[0]
	const call = `<testcase name="Test" classname="kubetest2">`
	junit := `<testsuite name="kubetest2">` + call + "<failure>" + want.String() + "\n\n" + said + "</failure></testcase>" + call + "</testcase></testsuite>"
	if got := diagnoseText(t, junit).Findings; len(got) != 1 || got[0].Summary != want.Summary {
		t.Errorf("got %+v", got)
	}
}
