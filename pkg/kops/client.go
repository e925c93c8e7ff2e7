package kops

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
)

// ErrNoCluster means that kops read the state store, and the cluster is not in it.
var ErrNoCluster = errors.New("the cluster is not in the state store")

var noCluster = regexp.MustCompile(`cluster not found "|cluster "[^"]+" not found|(?i)no clusters found`)

// A Client runs one kops binary on one cluster.
type Client struct {
	Commands
	Path string
	// Env is added to this process's environment.
	Env []string
}

// kops leaves its S3 client at the SDK's three attempts, and some failed reads end it. Its
// other clients have retryers of their own, which the SDK does not apply this variable to.
const attemptsVariable, attempts = "AWS_MAX_ATTEMPTS", "8"

func (c Client) command(args []string) proc.Command {
	var env environ.Env
	if os.Getenv(attemptsVariable) == "" {
		env = env.With(attemptsVariable + "=" + attempts)
	}
	return proc.Command{Path: c.Path, Args: args, Env: env.With(c.Env...)}
}

func explain(err error) error {
	if failed, ok := errors.AsType[*proc.Error](err); ok && noCluster.MatchString(failed.Tail) {
		return fmt.Errorf("%w: %w", ErrNoCluster, err)
	}
	return err
}

// Run runs kops. The writers get whole lines without secrets, and may be nil.
// An error holds the command line and the end of kops' standard error.
func (c Client) Run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	command := c.command(args)
	command.Stdout, command.Stderr = stdout, stderr
	return explain(command.Run(ctx))
}

func (c Client) output(ctx context.Context, args []string) ([]byte, error) {
	out, err := c.command(args).Output(ctx)
	return out, explain(err)
}

// ReadVersion asks the binary for its version.
func (c Client) ReadVersion(ctx context.Context) (Version, error) {
	out, err := c.output(ctx, []string{"version"})
	if err != nil {
		return Version{}, err
	}
	return ParseVersion(string(out))
}

// ReadCluster returns the cluster's spec as it was written.
func (c Client) ReadCluster(ctx context.Context) (Cluster, error) {
	return c.readCluster(ctx, c.GetCluster("json"))
}

// ReadFullCluster returns the cluster's spec with kops' defaults filled in.
func (c Client) ReadFullCluster(ctx context.Context) (Cluster, error) {
	return c.readCluster(ctx, append(c.GetCluster("json"), "--full"))
}

func (c Client) readCluster(ctx context.Context, args []string) (Cluster, error) {
	out, err := c.output(ctx, args)
	if err != nil {
		return Cluster{}, err
	}
	clusters, err := decodeObjects[Cluster](out)
	if err != nil {
		return Cluster{}, err
	}
	for _, cluster := range clusters {
		if cluster.Metadata.Name == c.Cluster {
			return cluster, nil
		}
	}
	return Cluster{}, ErrNoCluster
}

// ReadGroups returns the cluster's instance groups.
func (c Client) ReadGroups(ctx context.Context) ([]Group, error) {
	out, err := c.output(ctx, c.GetGroups("json"))
	if err != nil {
		return nil, err
	}
	return decodeObjects[Group](out)
}

var jsonStart = regexp.MustCompile(`(?m)^[\[{]`)

// decodeObjects reads one object or a list, as kops prints either, after any banner.
func decodeObjects[T any](out []byte) ([]T, error) {
	start := jsonStart.FindIndex(out)
	if start == nil {
		return nil, errors.New("kops printed no JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(out[start[0]:]))
	objects := make([]T, 1)
	var err error
	if out[start[0]] == '[' {
		err = decoder.Decode(&objects)
	} else {
		err = decoder.Decode(&objects[0])
	}
	if err != nil {
		return nil, fmt.Errorf("reading kops' JSON: %w", err)
	}
	return objects, nil
}

// A Failure is one reason why a cluster does not validate.
type Failure struct {
	// Type is dns, InstanceGroup, Machine, Node or Pod.
	Type          string
	Name, Message string
	// InstanceGroup is nil unless kops ties the failure to one.
	InstanceGroup *Group
}

// ReadFailures makes one pass of validation. An error means that kops could not tell.
func (c Client) ReadFailures(ctx context.Context, moreArgs ...string) ([]Failure, error) {
	out, err := c.output(ctx, append(c.Validate(), moreArgs...))
	results, decodeErr := decodeObjects[struct{ Failures []Failure }](out)
	if len(results) > 0 && len(results[0].Failures) > 0 {
		return results[0].Failures, nil // kops exits non-zero for these.
	}
	if err != nil {
		return nil, err
	}
	return nil, decodeErr
}

// ValidateTakes reports whether `kops validate cluster` has a flag. Builds between releases share a version, so it asks.
func (c Client) ValidateTakes(ctx context.Context, flag string) bool {
	out, _ := c.output(ctx, []string{"validate", "cluster", "--help"}) // Without an answer, the flag is left out.
	return bytes.Contains(out, []byte(flag+" "))
}

// ErrNoInstances means that the cluster has no machine to infer the login from.
var ErrNoInstances = errors.New("the cluster has no instances")

// ReadSSHUser returns the login that kops infers from the machines' images, else the one that has their key, or "".
func (c Client) ReadSSHUser(ctx context.Context) (string, error) {
	dump, err := c.ReadInventory(ctx)
	if err != nil {
		return "", err
	}
	if len(dump.Instances) == 0 {
		return "", ErrNoInstances
	}
	var inferred, withKey string
	for _, instance := range dump.Instances {
		inferred = cmp.Or(inferred, instance.SSHUser)
		withKey = cmp.Or(withKey, instance.KeyUser)
	}
	return cmp.Or(inferred, withKey), nil
}
