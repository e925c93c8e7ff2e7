// Package realnode runs a machine as a guest of the sandbox, with the host's systemd, sshd and containerd and a real
// kubelet, and assembles the images that its pods run.
package realnode

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/dnsd"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
)

// Limit is how many nodes a sandbox can start in all, since each takes a /24 of the pods' network.
const Limit = 255

// A Node describes one machine.
type Node struct {
	// Number is from 1 to Limit, and no other node of the sandbox has it.
	Number        int
	Name, Address string
	// Dir is for the node's files. It need not exist.
	Dir string
	// Trust is the certificate authority of the sandbox's internet.
	Trust []byte
	// Kubernetes is nil for a machine that joins no cluster.
	Kubernetes *Kubernetes
}

// Kubernetes is what nodeup would give a machine.
type Kubernetes struct {
	// Kubelet and Proxy are the programs' paths.
	Kubelet, Proxy string
	// Server is the URL of the API server.
	Server string
	// Authority is the cluster's, with its key.
	Authority pki.Pair
	// StaticPods has each manifest by its name.
	StaticPods map[string][]byte
}

// PodCIDR is the network of the node's pods.
func (n Node) PodCIDR() string { return fmt.Sprintf("100.96.%d.0/24", n.Number) }

// Run runs the node until it or ctx ends. Call Prepare first.
func (n Node) Run(ctx context.Context) error {
	console, err := os.Create(filepath.Join(n.Dir, "console.log"))
	if err != nil {
		return err
	}
	defer console.Close()
	guest := isolate.Guest{
		Name: fmt.Sprint("node-", n.Number), Root: filepath.Join(n.Dir, "root"), Binds: n.binds(), Boot: Shared + "/boot", Output: console,
		Connect: func(pid int) error { return n.connect(ctx, pid) },
	}
	err = guest.Run(ctx)
	words, _ := os.ReadFile(console.Name()) // They only add to the error.
	return errors.Join(err, fmt.Errorf("%s has stopped: %s", n.Name, strings.TrimSpace(string(words))))
}

func (n Node) binds() map[string]string {
	binds := map[string]string{Shared: n.Seed()}
	for _, path := range []string{"/etc/alternatives", "/etc/ld.so.cache", "/etc/os-release", "/etc/protocols", "/etc/services"} {
		if _, err := os.Stat(path); err == nil {
			binds[path] = path
		}
	}
	if n.Kubernetes != nil {
		binds["/opt/bin/kubelet"] = n.Kubernetes.Kubelet
		binds["/opt/bin/kube-proxy"] = n.Kubernetes.Proxy
		binds["/opt/bin/kubectl"] = filepath.Join(filepath.Dir(n.Kubernetes.Kubelet), "kubectl")
	}
	return binds
}

// connect gives the node a link to the sandbox, which routes between the nodes. The routes are in the local table,
// since they must win over the networks on loopback.
func (n Node) connect(ctx context.Context, pid int) error {
	address, err := netip.ParseAddr(n.Address)
	if err != nil {
		return fmt.Errorf("reading the address of %s: %w", n.Name, err)
	}
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o644); err != nil {
		return fmt.Errorf("turning on routing in the sandbox's network: %w", err)
	}
	commands := fmt.Sprintf(`link add node%[1]d up type veth peer name eth0 netns %[2]d
route replace table local unicast %[3]s dev node%[1]d src %[5]s
route replace table local unicast %[4]s via %[3]s dev node%[1]d onlink src %[5]s
`, n.Number, pid, address, n.PodCIDR(), dnsd.GatewayAddress)
	return proc.Command{Path: onHost("ip"), Args: []string{"-batch", "-"}, Stdin: strings.NewReader(commands)}.Run(ctx)
}
