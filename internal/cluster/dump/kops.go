package dump

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func getCluster(c kops.Commands, _ kops.DumpOptions) []string { return c.GetCluster("yaml") }
func getGroups(c kops.Commands, _ kops.DumpOptions) []string  { return c.GetGroups("yaml") }

func (d *dumper) clusterSpec(ctx context.Context, out *sink) error {
	return d.saveOutput(ctx, out, "cluster.yaml", getCluster(d.Kops.Commands, d.Nodes))
}

func (d *dumper) groupSpecs(ctx context.Context, out *sink) error {
	return d.saveOutput(ctx, out, "instancegroups.yaml", getGroups(d.Kops.Commands, d.Nodes))
}

func (d *dumper) saveOutput(ctx context.Context, out *sink, name string, args []string) error {
	return out.write(name, func(w io.Writer) error { return d.Kops.Run(ctx, args, w, nil) })
}

var nodeMissed = regexp.MustCompile(`could not dump node .*`)

// dumpsObjectsApart reports whether cluster-info has a call of its own. If not, machines fetches it.
func (d *dumper) dumpsObjectsApart() bool { return d.Kops.DumpObjects(d.Nodes) != nil }

// machines runs kops to list the cloud resources and fetch the machines' logs.
func (d *dumper) machines(ctx context.Context, out *sink) error {
	return d.toolbox(ctx, out, func(ctx context.Context, client kops.Client, options kops.DumpOptions) error {
		var errs []error
		if options.PrivateKey == "" {
			errs = append(errs, errors.New("no logs were fetched: there is no SSH private key"))
		} else if options.SSHUser == "" {
			options.SSHUser, _ = client.ReadSSHUser(ctx) // Else kops tries its default.
		}
		if !d.dumpsObjectsApart() {
			client.Env = append(client.Env, "KOPS_TOOLBOX_DUMP_K8S_RESOURCES=1")
		}
		var log bytes.Buffer
		errs = append(errs, out.write("toolbox-dump.yaml", func(w io.Writer) error { return client.Run(ctx, client.Dump(options), w, &log) }))
		if missed := nodeMissed.FindAllString(log.String(), -1); len(missed) > 0 {
			errs = append(errs, fmt.Errorf("%d machines were missed; the first: %s", len(missed), missed[0]))
		}
		return errors.Join(errs...)
	})
}

// clusterInfo runs kops to fetch the objects and pod logs. It is a separate call, so that it need not wait for
// every machine.
func (d *dumper) clusterInfo(ctx context.Context, out *sink) error {
	if _, err := d.api(); err != nil {
		return err
	}
	return d.toolbox(ctx, out, func(ctx context.Context, client kops.Client, options kops.DumpOptions) error {
		return client.Run(ctx, client.DumpObjects(options), nil, nil)
	})
}

// toolbox calls dump with a private directory, and then copies the files to the artifacts with secrets redacted.
func (d *dumper) toolbox(ctx context.Context, out *sink, dump func(context.Context, kops.Client, kops.DumpOptions) error) error {
	_ = os.MkdirAll(d.Scratch, 0o700) // MkdirTemp reports what is wrong.
	scratch, err := os.MkdirTemp(d.Scratch, "dump-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	client, options := d.Kops, d.Nodes
	options.Dir = filepath.Join(scratch, "logs")
	// kops would wait a long time for an API server that is not there, before it tried SSH.
	kubeconfig := filepath.Join(scratch, "kubeconfig")
	api, apiErr := d.api()
	if apiErr == nil {
		apiErr = api.writeKubeconfig(kubeconfig, client.Cluster)
	}
	client.Env = append(slices.Clone(client.Env), "KUBECONFIG="+kubeconfig)
	fetching, stop := context.WithCancelCause(ctx)
	room := out.room
	go func() { stop(awaitCopyTime(fetching, options.Dir, room)) }()
	dumpErr := dump(fetching, client, options)
	stop(nil)

	copying, cancel := withOvertime(ctx)
	defer cancel()
	return errors.Join(apiErr, dumpErr, copyTree(copying, out, options.Dir))
}

// listSecrets keeps only names and types. kops blanks a Secret's data, but not
// the annotation in which kubectl keeps a copy of it.
func listSecrets(w io.Writer, path string) error {
	var list struct {
		metav1.TypeMeta
		Items []struct {
			Metadata struct {
				Name      string `json:"name"`
				Namespace string `json:"namespace"`
			} `json:"metadata"`
			Type string `json:"type"`
		} `json:"items"`
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	_ = yaml.Unmarshal(data, &list) // A truncated file gives an empty list.
	return writeYAML(w, list)
}

func writeYAML(w io.Writer, value any) error {
	data, err := yaml.Marshal(value)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
