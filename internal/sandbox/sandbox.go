// Package sandbox emulates four clouds and the internet, so that real kops can build a cluster with a real API
// server. It runs only inside the namespaces that package isolate creates.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/azure"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/digitalocean"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/dnsd"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/releases"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// Config describes a sandbox. A zero duration means no delay.
type Config struct {
	Tools tools.Cache
	// Dir is an empty directory for the sandbox's files and its servers' logs.
	Dir string
	// Path goes first on the PATH of commands.
	Path []string
	// Zones and Buckets exist in the account from the start.
	Zones, Buckets []string
	// Google is nil for a sandbox without Google's APIs and Boskos.
	Google *GoogleConfig
	// Azure and DigitalOcean add those clouds. StorageAccounts exist on Azure from the start.
	Azure, DigitalOcean bool
	StorageAccounts     []string
	// NoAWS leaves out the AWS emulator, which saves processor time. Every call to AWS and to Spaces then fails.
	NoAWS bool
	// OlderKubernetes sets Tools.OlderKubernetes: a job that names that version or an earlier one gets it.
	OlderKubernetes bool
	// RealDNS runs the real DNS add-on of a cluster on AWS, in place of a timer. It needs Tools.DNS.
	RealDNS bool
	// Kops maps a version, without a "v", to a kops binary or a script. The release hosts serve it as that
	// release and at releases.KopsBaseURL, which releases.KopsMarker names.
	Kops map[string]string

	machines.Timeline
	// Terminate is how long an instance takes to terminate.
	Terminate time.Duration
	// Unblock is how long S3 keeps denying a public policy after the public access block is removed.
	Unblock time.Duration
	// Latency is added to every request to a cloud.
	Latency time.Duration
	// Crowded fills the AWS account with other people's resources, limits its rates, and sets a Latency if there is none.
	Crowded bool

	Faults *fault.Set
	// NodeLog is added to the systemd journal of every machine.
	NodeLog string
	// Notices receives the sandbox's messages to the user.
	Notices io.Writer
}

// A Sandbox is a running emulation of the clouds and the internet.
type Sandbox struct {
	Dir string
	// Env is the environment for commands.
	Env environ.Env
	// Faults may be changed while commands run.
	Faults *fault.Set
	AWS    *awsgate.Gate
	// These three are nil unless the Config asks for them.
	Google       *google.Server
	Azure        *azure.Server
	DigitalOcean *digitalocean.Server

	Releases *releases.Server

	config   Config
	shift    atomic.Int64 // It is how far the clouds' clock is ahead, as a time.Duration.
	dns      *dnsd.Server
	fleet    *machines.Fleet
	baseline []emulated.Resource
	syncing  sync.Mutex // It guards settings, and keeps an older state from being applied after a newer one.
	settings moto.Settings
	said     sync.Map
	stop     context.CancelCauseFunc
	running  sync.WaitGroup
}

// Start starts the sandbox. A process can run only one.
func Start(ctx context.Context, config Config) (*Sandbox, error) {
	if !isolate.Inside() {
		return nil, errors.New("the sandbox must start inside its own namespaces")
	}
	for version, file := range config.Kops {
		if err := releases.CheckKops(version, file); err != nil {
			return nil, fmt.Errorf("serving kops %s: %w", version, err)
		}
	}
	config.Tools.OlderKubernetes = config.Tools.OlderKubernetes || config.OlderKubernetes
	if config.Crowded {
		config.Latency = cmp.Or(config.Latency, awsgate.CrowdLatency)
	}
	s := &Sandbox{Dir: config.Dir, Faults: cmp.Or(config.Faults, &fault.Set{}), config: config}
	s.fleet = &machines.Fleet{Tools: config.Tools, Dir: config.Dir, Timeline: config.Timeline, Faults: s.Faults, NodeLog: config.NodeLog, Say: s.say}
	s.fleet.RealDNS = config.RealDNS
	launched := func() bool { return len(s.fleet.Events()) > 0 }
	s.AWS = &awsgate.Gate{Faults: s.Faults, Launched: launched, Console: s.fleet.Console, Say: s.say}
	if config.Crowded {
		s.AWS.Crowd = awsgate.NewCrowd()
	}
	s.AWS.SSM.Run = (&machines.Agents{Fleet: s.fleet}).Run
	s.Releases = &releases.Server{Tools: config.Tools, Kops: config.Kops, Faults: s.Faults, Launched: launched, Say: s.say}
	s.dns = &dnsd.Server{Faults: s.Faults, Balancer: s.fleet.Balancer, Impatient: !config.RealDNS}
	if config.Google != nil {
		var err error
		if s.Google, err = s.newGoogle(launched); err != nil {
			return nil, fmt.Errorf("starting the sandbox: %w", err)
		}
	}
	if config.Azure {
		gate := &emulated.Gate{Faults: s.Faults, Launched: launched, Say: s.say}
		s.Azure = azure.New(gate, s.CloudTime, config.Terminate, append(config.StorageAccounts, azureAccount))
	}
	if config.DigitalOcean {
		gate := &emulated.Gate{Faults: s.Faults, Launched: launched, Say: s.say}
		s.DigitalOcean = digitalocean.New(gate, s.CloudTime, config.Terminate, []string{OceanDomain})
		s.config.Buckets = append(config.Buckets, space)
	}
	s.fleet.Cloud = s.clouds()

	ctx, s.stop = context.WithCancelCause(ctx)
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	return s, nil
}

func (s *Sandbox) clouds() clouds { return clouds{s} }

func (s *Sandbox) start(ctx context.Context) error {
	authority, err := pki.NewAuthority("kops-sandbox")
	if err != nil {
		return err
	}
	s.fleet.RealNodes, s.fleet.Trust = s.config.Tools.RealNodes, authority.Cert
	err = errors.Join(s.prepareSystem(authority), s.dns.Serve(ctx), s.serveGateway(ctx, authority),
		s.fleet.ServeKubelets(ctx, authority), s.fleet.ServeSSH(ctx))
	if err != nil {
		return err
	}
	if !s.config.NoAWS {
		if err := s.startMoto(ctx); err != nil {
			return err
		}
	}
	if s.Google != nil {
		if err := s.startGoogle(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(s.Baseline(ctx), s.sync(ctx)); err != nil {
		return err
	}
	s.running.Go(func() { s.follow(ctx) })
	s.Faults.Restart()
	return nil
}

func (s *Sandbox) startMoto(ctx context.Context) error {
	server, err := moto.Command(s.config.Tools.Conda("python"), s.Dir)
	if err != nil {
		return err
	}
	if err := s.serve(ctx, "moto", server); err != nil {
		return err
	}
	err = poll.For(ctx, 2*time.Minute, 50*time.Millisecond, func(ctx context.Context) error {
		_, err := moto.ReadState(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.seed(ctx); err != nil || !s.config.Crowded {
		return err
	}
	return moto.AddRecords(ctx, awsgate.CrowdRecords)
}

// serve runs a server in the background, with its output in NAME.log. The sandbox stops if the server ends.
func (s *Sandbox) serve(ctx context.Context, name string, server proc.Command) error {
	log, err := os.Create(filepath.Join(s.Dir, name+".log"))
	if err != nil {
		return err
	}
	server.Stdout, server.Stderr = log, log
	s.running.Go(func() {
		defer log.Close()
		if err := server.Run(ctx); ctx.Err() == nil {
			s.say("%s ended: %v", name, err)
			s.stop(errors.New(name + " ended"))
		}
	})
	return nil
}

// Events returns the stages that clusters have reached so far.
func (s *Sandbox) Events() []machines.Event { return s.fleet.Events() }

// Etcd returns the client URL of the newest cluster's etcd, which needs no credentials. It is "" until that cluster has an API server.
func (s *Sandbox) Etcd() string { return s.fleet.Etcd() }

// FlushResolver makes the system's resolver forget its answers.
func (s *Sandbox) FlushResolver() { s.dns.Flush() }

// Close stops everything that the sandbox started.
func (s *Sandbox) Close() {
	s.stop(nil)
	s.running.Wait()
	s.fleet.Wait()
}

// say prints a notice, unless it has already printed the same one.
func (s *Sandbox) say(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if _, said := s.said.LoadOrStore(text, true); !said && s.config.Notices != nil {
		fmt.Fprintln(s.config.Notices, "sandbox:", text)
	}
}
