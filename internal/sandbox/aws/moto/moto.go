// Package moto runs the AWS emulator. The files in python/ patch moto where it
// is more lenient than AWS, or lacks what kops needs. A proxy would not do, since
// slow termination and dependency errors need moto's internal state.
package moto

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
)

// The fake account, and moto's address in the sandbox's network.
const (
	Account   = "123456789012"
	AccessKey = "SANDBOXACCESSKEY"
	SecretKey = "sandbox-secret-key"
	host      = "127.0.0.2"
	port      = "5000"
)

//go:embed python/*.py
var scripts embed.FS

// Command unpacks the Python scripts into dir and returns the command that starts the server.
func Command(python, dir string) (proc.Command, error) {
	if err := os.CopyFS(dir, scripts); err != nil {
		return proc.Command{}, fmt.Errorf("unpacking moto's patches: %w", err)
	}
	return proc.Command{
		Path: python,
		Args: []string{"-E", "-s", filepath.Join(dir, "python", "server.py"), host, port},
		Env: environ.Env{
			"MOTO_EC2_LOAD_DEFAULT_AMIS=false", "MOTO_DISABLE_GLOBAL_CORS=true", "MOTO_ACCOUNT_ID=" + Account,
			"AWS_EC2_METADATA_DISABLED=true",
		},
	}, nil
}

// Transport sends any AWS request straight to moto.
type Transport struct{}

var direct = &http.Transport{
	DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(host, port))
	},
	DisableCompression: true,
	// moto serves one connection at a time, so an idle one would block it.
	DisableKeepAlives: true,
}

// RoundTrip keeps the Host header, by which moto finds the bucket and the region.
func (Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme = "http"
	r.Host = strings.Replace(r.URL.Host, ".dualstack.", ".", 1)
	r.Header.Del("Expect")
	// The SDK closes the request body when the response begins. If net/http has not read the body to its end
	// by then, it drops the response, and the SDK retries a call that succeeded.
	if r.Body != nil && r.Body != http.NoBody {
		body, err := io.ReadAll(r.Body)
		if err = errors.Join(err, r.Body.Close()); err != nil {
			return nil, fmt.Errorf("reading the request for moto: %w", err)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	return direct.RoundTrip(r)
}

// Config returns a configuration for clients that call moto directly. They bypass the gateway and its faults.
func Config(region string) aws.Config {
	return aws.Config{
		Region:      region,
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
		HTTPClient:  &http.Client{Transport: Transport{}},
	}
}

// Settings tune the patches.
type Settings struct {
	TerminateSeconds float64 `json:"terminateSeconds"`
	// UnblockSeconds is how long S3 keeps denying public policies after a public access block is removed.
	UnblockSeconds float64 `json:"unblockSeconds"`
	// LaunchError, if set, is why Auto Scaling groups fail to launch instances.
	LaunchError string `json:"launchError"`
	// ZoneError and RegionError are the same for only the first zone or region in which a group asks for instances.
	// Its name replaces {place}.
	ZoneError   string `json:"zoneError"`
	RegionError string `json:"regionError"`
}

// Configure applies settings.
func Configure(ctx context.Context, settings Settings) error {
	return call(ctx, "settings", settings, &struct{}{})
}

// AddRecords puts that many of other people's records in the first hosted zone. ReadState leaves them out.
func AddRecords(ctx context.Context, count int) error {
	return call(ctx, "records", count, &struct{}{})
}

// Checkpoint saves all of moto's state.
func Checkpoint(ctx context.Context) error { return call(ctx, "checkpoint", nil, &struct{}{}) }

// Restore returns to the last checkpoint, settings included.
func Restore(ctx context.Context) error { return call(ctx, "restore", nil, &struct{}{}) }

func call(ctx context.Context, name string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://moto/_sandbox/"+name, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := direct.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("asking moto for %s: %w", name, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("asking moto for %s: %s", name, text)
	}
	return json.NewDecoder(response.Body).Decode(out)
}
