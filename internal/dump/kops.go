package dump

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func getCluster(s Source) []string    { return s.Kops.GetCluster("yaml") }
func getGroups(s Source) []string     { return s.Kops.GetGroups("yaml") }
func dumpObjects(s Source) []string   { return s.Kops.DumpObjects(s.Nodes) }
func dumpResources(s Source) []string { return s.Kops.Dump(s.resourceOptions()) }

func (d *dumper) clusterSpec(ctx context.Context, out *sink) error {
	return d.saveOutput(ctx, out, "cluster.yaml", getCluster(d.Source))
}

func (d *dumper) groupSpecs(ctx context.Context, out *sink) error {
	return d.saveOutput(ctx, out, "instancegroups.yaml", getGroups(d.Source))
}

func (d *dumper) saveOutput(ctx context.Context, out *sink, name string, args []string) error {
	return out.write(name, func(w io.Writer) error { return d.Kops.Run(ctx, args, w, nil) })
}

// dumpsObjectsApart reports whether cluster-info has a call of its own. If not, resources fetches it.
func (s Source) dumpsObjectsApart() bool { return dumpObjects(s) != nil }

// resourceOptions lets kops visit as few machines as it can, unless it is to fetch their logs.
func (s Source) resourceOptions() kops.DumpOptions {
	options := s.Nodes
	switch {
	case s.KopsNodeDump:
	case s.dumpsObjectsApart() || options.PrivateKey == "":
		options = kops.DumpOptions{}
	default:
		options.MaxNodes = "0" // kops still visits the control plane.
	}
	return options
}

// resources runs kops to list the cloud resources. The call may also have to fetch cluster-info or the machines' logs.
func (d *dumper) resources(ctx context.Context, out *sink) error {
	var printed inventoryFilter
	var log bytes.Buffer
	announce := sync.OnceFunc(func() { d.inventory <- &printed })
	defer announce()
	run := func(ctx context.Context, client kops.Client, options kops.DumpOptions) error {
		defer announce()
		return out.write("toolbox-dump.yaml", func(w io.Writer) error {
			return client.Run(ctx, client.Dump(options), io.MultiWriter(&printed, w), &log)
		})
	}
	options := d.resourceOptions()
	if options.PrivateKey == "" {
		err := run(ctx, d.Kops, options)
		if d.Nodes.PrivateKey == "" {
			return errors.Join(errors.New("kops fetched no logs or objects: there is no SSH private key"), err)
		}
		return err
	}
	return d.toolbox(ctx, out, func(ctx context.Context, client kops.Client, private kops.DumpOptions) error {
		options.Dir = private.Dir
		if !d.dumpsObjectsApart() {
			client.Env = append(client.Env, "KOPS_TOOLBOX_DUMP_K8S_RESOURCES=1")
		}
		if !d.KopsNodeDump {
			return errors.Join(run(ctx, client, options), keepOnly(options.Dir, "cluster-info"))
		}
		if options.SSHUser == "" {
			options.SSHUser, _ = client.ReadSSHUser(ctx) // Else kops tries its default.
		}
		err := run(ctx, client, options)
		missed, removeErr := missedByKops(options.Dir, log.String())
		out.failures = missed
		return errors.Join(err, missedError(missed), removeErr)
	})
}

// keepOnly deletes the other entries of dir, which need not exist.
func keepOnly(dir, name string) error {
	entries, _ := os.ReadDir(dir) // The copy reports what cannot be read.
	var errs []error
	for _, entry := range entries {
		if entry.Name() != name {
			errs = append(errs, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(errs...)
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
	return d.stage(ctx, out, func(fetching, copying context.Context, scratch string) error {
		client, options := d.Kops, d.Nodes
		options.Dir = filepath.Join(scratch, "logs")
		// kops would wait a long time for an API server that is not there, before it tried SSH.
		kubeconfig := filepath.Join(scratch, "kubeconfig")
		api, apiErr := d.api()
		if apiErr == nil {
			apiErr = api.writeKubeconfig(kubeconfig, client.Cluster)
		}
		client.Env = append(slices.Clone(client.Env), "KUBECONFIG="+kubeconfig)
		dumpErr := dump(fetching, client, options)
		return errors.Join(apiErr, dumpErr, copyTree(copying, out, options.Dir))
	})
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
