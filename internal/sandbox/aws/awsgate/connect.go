package awsgate

import (
	"encoding/json"
	"net/http"

	"golang.org/x/crypto/ssh"
)

// InstanceConnect emulates EC2 Instance Connect. moto accepts a key, but gives it to no machine.
type InstanceConnect struct {
	// AcceptKey gives an instance a key for a user. It returns false if no such instance runs.
	AcceptKey func(instance, user string, key ssh.PublicKey) bool
}

// sendKey succeeds for any user, as AWS does: only the machine knows its logins.
func (c InstanceConnect) sendKey(body []byte) (any, *refusal) {
	var request struct{ InstanceID, InstanceOSUser, SSHPublicKey string }
	_ = json.Unmarshal(body, &request) // A malformed body has no key.
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(request.SSHPublicKey))
	if err != nil || request.InstanceOSUser == "" {
		return nil, &refusal{http.StatusBadRequest, "InvalidArgsException", "The call needs a user and a public key."}
	}
	if key.Type() != ssh.KeyAlgoRSA && key.Type() != ssh.KeyAlgoED25519 {
		return nil, &refusal{http.StatusBadRequest, "InvalidArgsException", "The key must be RSA or ED25519."}
	}
	if !c.AcceptKey(request.InstanceID, request.InstanceOSUser, key) {
		return nil, &refusal{http.StatusBadRequest, "EC2InstanceNotFoundException", "Instance not found."}
	}
	return map[string]any{"RequestId": "00000000-0000-4000-8000-000000000000", "Success": true}, nil
}
