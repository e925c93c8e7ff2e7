package deployer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/terraform"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const zonesLimit = 10 * time.Second

// checkFiles finds the files that would fail the run later.
func (u *up) checkFiles(context.Context) error {
	p := u.p
	if err := os.MkdirAll(filepath.Dir(p.Kubeconfig), 0o755); err != nil {
		return fmt.Errorf("KUBECONFIG: %w", err)
	}
	if err := checkKubeconfig(p.Kubeconfig); err != nil {
		return fmt.Errorf("KUBECONFIG: kops could not add the cluster to %s; fix it, or name another file: %w", p.Kubeconfig, err)
	}
	if p.TemplatePath != "" {
		if _, err := os.Stat(p.TemplatePath); err != nil {
			return fmt.Errorf("--template-path: %w", err)
		}
	}
	if p.EnvFile != "" {
		if err := safefile.CanWrite(p.EnvFile); err != nil {
			return fmt.Errorf("--env-file: %w", err)
		}
	}
	return nil
}

func checkKubeconfig(path string) error {
	if _, err := clientcmd.LoadFromFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return safefile.CanWrite(path) // kops puts a lock file beside it.
}

// prepareKeys checks the job's SSH keys, or generates a pair in the cluster's directory.
func (u *up) prepareKeys(context.Context) error {
	s := u.s
	private, public := s.Keys.Private, s.Keys.Public
	if private+public == "" {
		private = s.File("id_ed25519")
		if err := login.GenerateKey(private); err != nil {
			return err
		}
	}
	line, err := login.PublicKey(private, public)
	if err != nil {
		return fmt.Errorf("%w (it is named by --ssh-private-key, --ssh-public-key or a KUBE_SSH_ variable; with none, a pair is made)", err)
	}
	s.Resolved.PublicKey = filepath.Join(u.p.RunDir, "ssh-key.pub")
	return errors.Join(s.UsePrivateKey(private), safefile.Write(s.Resolved.PublicKey, line, 0o644))
}

func (u *up) findAddress(ctx context.Context) error {
	ctx, cancel := poll.Within(ctx, 45*time.Second)
	defer cancel()
	prefix, err := findPublicAddress(ctx, addressServices)
	if err != nil {
		return fmt.Errorf("cannot find this machine's public address; give it with --admin-access: %w", err)
	}
	u.s.Resolved.AdminAccess = prefix.String()
	return nil
}

func (u *up) getTerraform(ctx context.Context) error { return terraform.Install(ctx, u.s) }

func (u *up) checkMarkerDestination(ctx context.Context) error {
	return checkMarkerDestination(ctx, u.p)
}

func (u *up) checkHostedZone(ctx context.Context) error {
	if kops.InDomain(u.p.Name, kops.LocalDomain) {
		return nil
	}
	return u.s.Capabilities().CheckHostedZone(ctx, u.p.Create.Value("dns-zone"))
}

// checkZones refuses a zone that does not exist. If it cannot list the zones, it leaves the check to kops.
func (u *up) checkZones(ctx context.Context) error {
	list := u.s.Capabilities().Zones
	if list == nil {
		return nil
	}
	ctx, cancel := poll.Within(ctx, zonesLimit)
	defer cancel()
	known, err := list(ctx)
	if err != nil {
		klog.V(4).Infof("the zones are not checked: %v", err)
		return nil
	}
	for _, zone := range u.p.GivenZones {
		if !slices.Contains(known, zone) {
			cause := failure.Cause{Rule: failure.LaunchImpossible, Subject: u.p.Name, Detail: "there is no zone " + zone}
			return cause.Errorf("--create-args: the project %s has no zone %s; give one such as %s", u.s.Project(), zone, u.p.Traits.ExampleZone)
		}
	}
	return nil
}

func (u *up) checkCredentials(ctx context.Context) error {
	_, err := u.s.Capabilities().CheckCredentials(ctx)
	return err
}

// credentialsPause is the time between two checks of the credentials.
const credentialsPause = 10 * time.Second

// watchCredentials returns once the cloud has called the credentials expired twice
// in a row. Otherwise kops would retry for ten minutes, and the gates for twenty.
func watchCredentials(ctx context.Context, check func(context.Context) (expired bool, err error)) error {
	for wasExpired := false; poll.Sleep(ctx, credentialsPause) == nil; {
		expired, err := check(ctx)
		if wasExpired && expired {
			return err
		}
		wasExpired = expired
	}
	return context.Cause(ctx)
}
