package awsgate

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// maxCommandOutput is how many characters of standard output GetCommandInvocation returns.
const maxCommandOutput = 24000

// RunCommand emulates that part of Systems Manager for one instance at a time. moto accepts commands, but runs none.
type RunCommand struct {
	// Run returns a script's output, or false if no such instance runs.
	Run func(instance, script string) (string, bool)
	// Connect is the other service that acts through an agent on the machine.
	Connect InstanceConnect

	mu          sync.Mutex
	registered  bool
	invocations map[string]*invocation
}

type invocation struct {
	instance, output string
	looks            int
	slow             bool
}

// Register says whether the machines' agents have registered. At first they have not, as kops' instance roles do not allow it.
func (r *RunCommand) Register(registered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.registered = registered
}

// serve reports whether the call is one of Run Command's or Instance Connect's.
func (r *RunCommand) serve(w http.ResponseWriter, call Call, body []byte) bool {
	var answer any
	var refused *refusal
	switch call.String() {
	case "ssm:SendCommand":
		answer, refused = r.send(body)
	case "ssm:GetCommandInvocation":
		answer, refused = r.look(body)
	case "ec2-instance-connect:SendSSHPublicKey":
		answer, refused = r.Connect.sendKey(body)
	default:
		return false
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	if refused != nil {
		refused.write(w, call)
	} else {
		_ = json.NewEncoder(w).Encode(answer) // It fails only if the client is gone.
	}
	return true
}

func (r *RunCommand) send(body []byte) (any, *refusal) {
	var request struct {
		DocumentName   string
		InstanceIDs    []string
		TimeoutSeconds *int
		Parameters     struct{ Commands []string }
	}
	switch err := json.Unmarshal(body, &request); {
	case err != nil || len(request.InstanceIDs) != 1 || request.TimeoutSeconds != nil && *request.TimeoutSeconds < 30:
		return nil, &refusal{http.StatusBadRequest, "ValidationException", "The sandbox takes one instance, and a timeout of at least 30 seconds."}
	case request.DocumentName != "AWS-RunShellScript":
		return nil, &refusal{http.StatusBadRequest, "InvalidDocument", "The sandbox has only AWS-RunShellScript."}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	sent, running := &invocation{instance: request.InstanceIDs[0]}, false
	if r.registered {
		sent.output, running = r.Run(sent.instance, strings.Join(request.Parameters.Commands, "\n"))
	}
	if !running {
		return nil, &refusal{http.StatusBadRequest, "InvalidInstanceId", "Instances not in a valid state for account"}
	}
	if characters := []rune(sent.output); len(characters) > maxCommandOutput {
		sent.output = string(characters[:maxCommandOutput])
	}
	if r.invocations == nil {
		r.invocations = map[string]*invocation{}
	}
	id := fmt.Sprintf("00000000-0000-4000-8000-%012d", len(r.invocations))
	sent.slow, r.invocations[id] = len(r.invocations)%4 == 0, sent
	return map[string]any{"Command": map[string]string{"CommandId": id, "Status": "Pending"}}, nil
}

// look shows the API's eventual consistency: every fourth command is unknown at first, and then in progress.
func (r *RunCommand) look(body []byte) (any, *refusal) {
	var request struct{ CommandID, InstanceID string }
	_ = json.Unmarshal(body, &request) // A malformed body names no command.
	r.mu.Lock()
	defer r.mu.Unlock()
	unknown := &refusal{http.StatusBadRequest, "InvocationDoesNotExist", ""}
	sent := r.invocations[request.CommandID]
	if sent == nil || sent.instance != request.InstanceID {
		return nil, unknown
	}
	sent.looks++
	switch {
	case sent.slow && sent.looks == 1:
		return nil, unknown
	case sent.slow && sent.looks == 2:
		return map[string]any{"Status": "InProgress", "StatusDetails": "InProgress", "ResponseCode": -1}, nil
	}
	return map[string]any{"Status": "Success", "StatusDetails": "Success", "ResponseCode": 0, "StandardOutputContent": sent.output}, nil
}
