package deployer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/publicip"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sshkey"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// givenKeys returns the first source that names a key. Halves from different sources are seldom a pair.
func (p *plan) givenKeys() (private, public string) {
	sources := [][2]string{
		{p.SSHPrivateKey, cmp.Or(p.create.Value("ssh-public-key"), p.SSHPublicKey)},
		{p.env.Get("KUBE_SSH_KEY_PATH"), p.env.Get("KUBE_SSH_PUBLIC_KEY_PATH")},
		{p.env.Get(p.traits.KeyPrefix + "_SSH_PRIVATE_KEY_FILE"), p.env.Get(p.traits.KeyPrefix + "_SSH_PUBLIC_KEY_FILE")},
	}
	for _, keys := range sources {
		if keys[0]+keys[1] != "" {
			return p.env.Path(keys[0]), p.env.Path(keys[1])
		}
	}
	return "", ""
}

func (p *plan) givenPrivateKey() string {
	private, _ := p.givenKeys()
	return private
}

// prepareKeys checks the job's keys, or makes a pair in the cluster's state directory.
func (r *run) prepareKeys(context.Context) error {
	private, public := r.givenKeys()
	if private+public == "" {
		private = filepath.Join(r.records.Dir(r.name), "id_ed25519")
		if err := sshkey.Generate(private); err != nil {
			return err
		}
	}
	line, err := sshkey.Public(private, public)
	if err != nil {
		return fmt.Errorf("%w (it is named by --ssh-private-key, --ssh-public-key or a KUBE_SSH_ variable; with none, a pair is made)", err)
	}
	r.change(func(rec *record.Record) { rec.SSHPrivateKey = private })
	r.found.publicKey = filepath.Join(r.runDir, "ssh-key.pub")
	return safefile.Write(r.found.publicKey, line, 0o644)
}

func (r *run) findAddress(ctx context.Context) error {
	ctx, cancel := poll.Within(ctx, 45*time.Second)
	defer cancel()
	prefix, err := publicip.Find(ctx, publicip.Services)
	if err != nil {
		return fmt.Errorf("cannot find this machine's public address; give it with --admin-access: %w", err)
	}
	r.found.adminAccess = prefix.String()
	return nil
}

// findSSHUser asks kops, which can tell once there is an instance. Only the dump and a few tests need it.
func (r *run) findSSHUser(ctx context.Context) error {
	var user string
	err := poll.For(ctx, time.Minute, 5*time.Second, func(ctx context.Context) (err error) {
		if user, err = r.kops().ReadSSHUser(ctx); errors.Is(err, kops.ErrNoInstances) {
			return err
		}
		return poll.Final(err)
	})
	r.change(func(rec *record.Record) { rec.SSHUser = user })
	if err == nil {
		err = r.save(ctx)
	}
	if ctx.Err() != nil {
		return err
	}
	return step.Warn(err)
}

// givenSSHUser puts a cloud's fixed login before KUBE_SSH_USER, which jobs set for every cloud alike.
func (p *plan) givenSSHUser() string {
	return cmp.Or(p.SSHUser, p.traits.SSHUser, p.env.Get("KUBE_SSH_USER"))
}
