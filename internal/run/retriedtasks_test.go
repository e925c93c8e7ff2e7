package run

import "testing"

func TestKopsErrorKeepsTheFirstFailureOfATask(t *testing.T) {
	retry := func(task, message string) string {
		return `W0801 12:00:00.000000 1 executor.go:141] error running task "` + task + `" (9m0s remaining to succeed): ` + message
	}
	denied, passing := retry("Gateway/g", "RequestID: 1, denied"), retry("Group/a", "not yet")
	var tasks retriedTasks
	tasks.read([]byte(passing + "\n" + denied + "\n" + retry("Gateway/g", "second") + "\n"))

	for tail, prefix := range map[string]string{
		retry("Gateway/g", "Field cannot be changed: VPC"):                        denied + "\n…\n",
		"Error: deadline exceeded executing task Gateway/g. Example error: other": denied + "\n…\n",
		retry("Gateway/g", "RequestID: 2, denied"):                                "",
		retry("Gateway/g2", "other"):                                              "",
		"Error: no task is named":                                                 "",
	} {
		if got := tasks.withFirstFailures(tail); got != prefix+tail {
			t.Errorf("got\n%s\nwant\n%s", got, prefix+tail)
		}
	}
}
