package kops

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheSSHUserIsTheKeysIfKopsInfersNone(t *testing.T) {
	const dump = `{"instances": [{"name": "a"}], "resources": [{"name": "a", "metadata": {"items": [{"key": "ssh-keys", "value": "admin: ssh-rsa AAAA"}]}}]}`
	path := filepath.Join(t.TempDir(), "kops")
	err := os.WriteFile(path, []byte("#!/bin/sh\necho '"+dump+"'\n"), 0o755)
	if err != nil {
		t.Fatal(err)
	}
	user, err := Client{Path: path}.ReadSSHUser(t.Context())
	if user != "admin" || err != nil {
		t.Errorf("got %q, %v", user, err)
	}
}
