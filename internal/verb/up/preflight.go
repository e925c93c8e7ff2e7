package up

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
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/dnsname"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/publicip"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/sshkey"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/publish"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/terraform"
)

const zonesLimit = 10 * time.Second

// preflight has the steps that check the job's inputs before Up creates anything.
type preflight struct {
	s *run.State
	p *plan.Plan
}

// checkFiles finds the files that would fail the run later.
func (f preflight) checkFiles(context.Context) error {
	p := f.p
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
func (f preflight) prepareKeys(context.Context) error {
	s := f.s
	private, public := s.Keys.Private, s.Keys.Public
	if private+public == "" {
		private = s.File("id_ed25519")
		if err := sshkey.Generate(private); err != nil {
			return err
		}
	}
	line, err := sshkey.Public(private, public)
	if err != nil {
		return fmt.Errorf("%w (it is named by --ssh-private-key, --ssh-public-key or a KUBE_SSH_ variable; with none, a pair is made)", err)
	}
	s.Resolved.PublicKey = filepath.Join(f.p.RunDir, "ssh-key.pub")
	return errors.Join(s.UsePrivateKey(private), safefile.Write(s.Resolved.PublicKey, line, 0o644))
}

func (f preflight) findAddress(ctx context.Context) error {
	ctx, cancel := poll.Within(ctx, 45*time.Second)
	defer cancel()
	prefix, err := publicip.Find(ctx, publicip.Services)
	if err != nil {
		return fmt.Errorf("cannot find this machine's public address; give it with --admin-access: %w", err)
	}
	f.s.Resolved.AdminAccess = prefix.String()
	return nil
}

func (f preflight) getTerraform(ctx context.Context) error { return terraform.Install(ctx, f.s) }

func (f preflight) checkMarkerDestination(ctx context.Context) error {
	return publish.CheckDestination(ctx, f.p)
}

func (f preflight) checkHostedZone(ctx context.Context) error {
	if dnsname.Beneath(f.p.Name, dnsname.Local) {
		return nil
	}
	return f.s.Capabilities().CheckHostedZone(ctx, f.p.Create.Value("dns-zone"))
}

// checkZones refuses a zone that does not exist. If it cannot list the zones, it leaves the check to kops.
func (f preflight) checkZones(ctx context.Context) error {
	list := f.s.Capabilities().Zones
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
	for _, zone := range f.p.GivenZones {
		if !slices.Contains(known, zone) {
			cause := failure.Cause{Rule: failure.LaunchImpossible, Subject: f.p.Name, Detail: "there is no zone " + zone}
			return cause.Errorf("--create-args: the project %s has no zone %s; give one such as %s", f.s.Project(), zone, f.p.Traits.ExampleZone)
		}
	}
	return nil
}

func (f preflight) checkCredentials(ctx context.Context) error {
	_, err := f.s.Capabilities().CheckCredentials(ctx)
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
