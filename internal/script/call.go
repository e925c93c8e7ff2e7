// Package script connects the deployer's calls to the `kops-e2e run` that wraps their script.
//
// A call connects to the wrapper's socket, says what it is, and stays connected until it exits. So the wrapper knows of a call
// that was killed, and no credentials are written to disk.
package script

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
)

// Variable holds the path of the wrapper's socket, which also identifies the run.
const Variable = "KOPS_E2E_RUN"

// replyLimit outlasts a renewal of the lease, which a call has to wait for.
const replyLimit = 20 * time.Second

// A Call describes one call of the deployer.
type Call struct {
	PID int
	// Dir and Environ are its working directory and its whole environment, with --env.
	Dir     string
	Environ environ.Env
	// Cloud and Cluster are what it means. Creates is set if it has --up, and Builds if it has --build.
	Cloud, Cluster  string
	Creates, Builds bool
	// OnlyDeletes is set if it has --down alone.
	OnlyDeletes bool
	// DownFlags are those of its flags that a Down needs too.
	DownFlags []string
	// Artifacts is the folder of its report.
	Artifacts            string
	OmitTest             bool
	Lifetime, LeasePause time.Duration
	// Conclusion is the end of its output, once it has failed.
	Conclusion string
}

// A Reply tells a call whether the run is shutting down.
type Reply struct {
	// Stopped is why, or "".
	Stopped string
	// Grace is the time for cleaning up, of which Elapsed has passed.
	Grace, Elapsed time.Duration
}

// Join tells the wrapper of a call. leave must follow the call's last output, and returns once the wrapper has read that.
func Join(ctx context.Context, socket string, call Call) (reply Reply, leave func(conclusion string), err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return reply, nil, fmt.Errorf("reaching kops-e2e run: %w", err)
	}
	call.PID = os.Getpid()
	err = conn.SetDeadline(time.Now().Add(replyLimit))
	if err == nil {
		err = json.NewEncoder(conn).Encode(call)
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&reply)
	}
	if err != nil {
		conn.Close()
		return reply, nil, fmt.Errorf("talking to kops-e2e run: %w", err)
	}
	return reply, func(conclusion string) {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Second)) // The connection closes anyway.
		_ = json.NewEncoder(conn).Encode(conclusion)
		_, _ = conn.Read(make([]byte, 1))
	}, nil
}
