package test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/sshtest"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// machineFiles lists the files in the machines' directories beneath root.
func (w *world) machineFiles(root string) (names []string) {
	journals, _ := fs.Glob(os.DirFS(root), "*/journal.log")
	for _, journal := range journals {
		w.check(fs.WalkDir(os.DirFS(root), filepath.Dir(journal), func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				names = append(names, name)
			}
			return err
		}))
	}
	return names
}

// One private cluster is dumped by kops, by the deployer through the bastion, through SSM, and with SSM denied.
func TestMachineLogsHaveKopsNames(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(small("--up", "--create-args=--zones="+region+"a --topology=private --bastion --networking=calico --node-count=1 --dns=none")...).passes()
		dumpTo := func(dir string, flags ...string) []string {
			w.start(small(slices.Concat(flags, []string{"--artifacts=" + w.artifactPath(dir), "--test=exec", "--", "false"})...)...).fails()
			return w.machineFiles(w.artifactPath(dir))
		}
		theirs := dumpTo("kops", "--kops-node-dump")
		w.matches("kops' files", strings.Join(theirs, "\n"), `i-\w+/kube-apiserver.log`, `i-\w+/containerd/certs.d/`, `(?m)^[\d.]+/journal.log`)
		if diff := cmp.Diff(theirs, dumpTo("ssh")); diff != "" {
			w.Errorf("the names differ from kops' (-kops +ours):\n%s", diff)
		}
		if index := w.artifact("ssh/dump-index.json"); strings.Contains(index, "reason") {
			w.Errorf("the dump fell short:\n%s", index)
		}

		w.inject("deny:ec2-instance-connect:SendSSHPublicKey")
		w.AWS.SSM.Register(true)
		otherKey := "--ssh-private-key=" + sshtest.NewKey(w).File
		if diff := cmp.Diff(theirs, dumpTo("ssm", otherKey)); diff != "" {
			w.Errorf("through SSM, the names differ from kops' (-kops +ours):\n%s", diff)
		}
		if ours, want := w.artifact("ssm/i-*/kubelet.log"), w.artifact("kops/i-*/kubelet.log"); ours != want {
			w.Errorf("through SSM, the kubelets' logs are:\n%s\nwant:\n%s", ours, want)
		}

		w.inject("deny:ssm:SendCommand")
		w.start(small("--down", otherKey)...).passes()
		w.matches("the index", w.artifact("dump-index.json"), `"machine": "i-\w+",\s+"reason": "SSH: [^"]*refuses the key for ubuntu[^"]*agent: [^"]*AccessDenied`)
		w.expectClean()
	})
}

// Through a bastion, kops stores ssh's error as the content of each file of a machine that it cannot log in to.
func TestKopsNodeDumpNamesAMachineThatTheBastionCannotReach(t *testing.T) {
	long(t)
	scenario(t, with(fault.NodeupMissing), func(w *world) {
		w.start(small("--up", "--max-unready-nodes=1", "--create-args=--zones="+region+"a --topology=private --bastion --networking=calico --node-count=3 --dns=none")...).passes()
		w.start(small("--down", "--kops-node-dump", "--test=exec", "--", "false")...).fails()
		w.matches("the index", w.artifact("dump-index.json"), `"machine": "[^"]+",\s+"reason": "ssh: connect to host [^"]*Connection refused"`)
		w.matches("the machines' files", strings.Join(w.machineFiles(w.artifactPath(".")), "\n"), `i-\w+/kube-apiserver.log`)
		if journals := w.artifact("*/journal.log"); strings.Contains(journals, "ssh: connect") {
			w.Errorf("a journal holds the bastion's error:\n%s", journals)
		}
		w.expectClean()
	})
}

// slowMachine answers each command after 200 ms. Its journal has the given size, and each other file 10 kB.
func slowMachine(journalBytes int) *sshtest.Server {
	block := []byte(strings.Repeat(`I0102 03:04:05.678901    1234 kubelet.go:2345] "SyncLoop (PLEG): event" pod="kube-system/coredns-1"`+"\n", 100))
	return &sshtest.Server{Run: func(ctx context.Context, command string, stdout, _ io.Writer) int {
		_ = poll.Sleep(ctx, 200*time.Millisecond)
		switch {
		case strings.Contains(command, "list-units"):
			fmt.Fprint(stdout, "kubelet.service\ncontainerd.service\nkops-configuration.service\n")
		case strings.Contains(command, "find /var/log"):
			fmt.Fprint(stdout, "/var/log/cloud-init-output.log\x00/var/log/kube-proxy.log")
		case strings.Contains(command, "find "):
			fmt.Fprint(stdout, "/etc/containerd/config.toml")
		case strings.HasSuffix(command, "short-precise"):
			for range journalBytes / len(block) {
				_, _ = stdout.Write(block)
			}
		default:
			_, _ = stdout.Write(block)
		}
		return 0
	}}
}

// BenchmarkScaleOfMachineLogs times the whole dump, with masking, of machines that a fake kops lists. The SSH servers run
// in the same process, so the figures include their CPU time and memory.
func BenchmarkScaleOfMachineLogs(b *testing.B) {
	measure(b, sandbox.Config{}, func(w *world) {
		key := sshtest.NewKey(w)
		run := func(name string, machines, journalBytes int) (took time.Duration) {
			inventory, server := "instances:\n", slowMachine(journalBytes)
			for i := range machines {
				inventory += fmt.Sprintf("- {name: m%d, publicAddresses: ['%s']}\n", i, (&sshtest.Server{Run: server.Run}).Start(w, key))
			}
			source := dump.Source{
				Kops:       kops.Client{Path: w.write("kops", "#!/bin/sh\ncat %s\n", w.write("inventory", "%s", inventory))},
				Kubeconfig: filepath.Join(w.work, "none"), Nodes: kops.DumpOptions{PrivateKey: key.File}, Scratch: w.work,
			}
			w.cost(name, func() {
				began := time.Now()
				_ = dump.Collect(w.ctx, source, w.artifactPath(name)) // The collectors that need an API server fail.
				took = time.Since(began)
			})
			w.matches("the index", w.artifact(name+"/"+dump.IndexFile), `"machine logs",\s+"result": "complete"`)
			if files := len(w.machineFiles(w.artifactPath(name))); files != 22*machines {
				w.Errorf("%d machines gave %d files", machines, files)
			}
			w.check(os.RemoveAll(w.artifactPath(name)))
			return took
		}
		one := run("1", 1, 500e3)
		figure(run("50", 50, 500e3).Seconds()/one.Seconds(), "times-one")
		run("200", 200, 500e3)
		run("50-long", 50, 20e6)
	})
}
