package kopse2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
)

func sshCommand(output *format) *cobra.Command {
	options := plan.DefaultOptions()
	cmd := &cobra.Command{
		Use:   "ssh [NAME] [NODE] [-- COMMAND]",
		Short: "Log in to a machine of a cluster, or run a command on it",
		Long: `Log in to a machine of a cluster, or run a command on it, and exit as ssh does.

NODE is a node's name, an instance's ID, an instance group, or one of the roles
control-plane, node and bastion. If not given, it is control-plane.`,
		Example: `  kops-e2e ssh
  kops-e2e ssh my.k8s.local node -- sudo journalctl -u kubelet`,
		ValidArgsFunction: completeSSH,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := output.requireText(cmd); err != nil {
				return err
			}
			var command []string
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, command = args[:dash], args[dash:]
			}
			env := environ.Env(os.Environ())
			rec, node, err := chooseClusterAndNode(env, args)
			if err != nil {
				return err
			}
			program := env.LookPath("ssh")
			if program == "" {
				return errors.New("there is no ssh on PATH: install OpenSSH's client")
			}
			return withCluster(cmd.Context(), rec, options, func(ctx context.Context, s *run.State) error {
				if err := find.Use(ctx, s); err != nil {
					return err
				}
				return runSSH(ctx, s, program, cmp.Or(node, login.ControlPlane), command)
			})
		},
	}
	cmd.Flags().StringVar(&options.SSHUser, "ssh-user", "", "The login. If not given, the one that Up recorded.")
	cmd.Flags().StringVar(&options.SSHPrivateKey, "ssh-private-key", "", "The private key. If not given, the one that Up recorded.")
	return cmd
}

// chooseClusterAndNode takes a single argument for the node if this machine has one cluster, with another name.
func chooseClusterAndNode(env environ.Env, args []string) (rec record.Record, node string, err error) {
	switch clusters := localClusters(env); {
	case len(args) > 2:
		return rec, "", fmt.Errorf("unexpected argument %q: put -- before the command", args[2])
	case len(args) == 2:
		node = args[1]
	case len(args) == 1 && len(clusters) == 1 && clusters[0].Cluster != args[0]:
		return clusters[0], args[0], nil
	}
	rec, err = chooseCluster(env, args)
	return rec, node, err
}

func runSSH(ctx context.Context, s *run.State, program, node string, command []string) error {
	rec := s.Record()
	if rec.SSHPrivateKey == "" {
		return fmt.Errorf("%s was created with a public key alone: give --ssh-private-key", rec.Cluster)
	}
	if _, err := os.Stat(rec.SSHPrivateKey); err != nil {
		return fmt.Errorf("the SSH key cannot be read, so name it with --ssh-private-key: %w", err)
	}
	cluster, machine, err := findMachine(ctx, s, node)
	if err != nil {
		return err
	}
	args, err := login.Client{Program: program, Key: rec.SSHPrivateKey, User: rec.SSHUser}.Args(cluster, machine, command)
	if err != nil {
		return err
	}
	err = proc.Command{Path: program, Args: args, Terminal: true}.Run(ctx)
	if code := proc.ExitCode(err); code > 0 {
		return exitError(code)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func completeSSH(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	env := environ.Env(os.Environ())
	clusters := localClusters(env)
	var words []string
	if len(args) == 0 {
		words = clusterNames(clusters)
	}
	i := slices.IndexFunc(clusters, func(rec record.Record) bool {
		if len(args) == 0 {
			return len(clusters) == 1
		}
		return len(args) == 1 && args[0] == rec.Cluster
	})
	if i >= 0 {
		words = append(words, nodeCompletions(cmd.Context(), env, clusters[i])...)
	}
	return withPrefix(words, typed), cobra.ShellCompDirectiveNoFileComp
}
