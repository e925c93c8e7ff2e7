package kops

import (
	"slices"
	"time"
)

// Commands builds the arguments of kops commands. It runs nothing.
type Commands struct {
	Cluster string
	Version Version
}

func (c Commands) on(verb, noun string, more ...string) []string {
	return slices.Concat([]string{verb, noun, "--name=" + c.Cluster}, more)
}

// Create writes the cluster's spec and previews its resources.
func (c Commands) Create(flags Flags) []string {
	return c.on("create", "cluster", flags.spell(c.Version)...)
}

// Render fills a template with the values in a file, and writes the manifest.
func (c Commands) Render(template, values, manifest string) []string {
	return c.on("toolbox", "template", "--template="+template, "--values="+values, "--out="+manifest)
}

// CreateFrom writes the specs in a manifest.
func (c Commands) CreateFrom(manifest string) []string {
	return []string{"create", "--name=" + c.Cluster, "--filename=" + manifest}
}

// EditGroup sets fields, each PATH=VALUE, of an instance group.
func (c Commands) EditGroup(group string, fields []string) []string {
	args := c.on("edit", "instancegroup", group)
	for _, field := range fields {
		args = append(args, "--set="+field)
	}
	return args
}

// Preview shows what Update would do.
func (c Commands) Preview() []string { return c.on("update", "cluster") }

// Update creates the cloud resources, and exports an administrator's kubeconfig that is good for lifetime.
func (c Commands) Update(lifetime time.Duration) []string {
	return c.on("update", "cluster", "--yes", "--admin="+lifetime.String())
}

// WriteTerraform writes the cloud resources as Terraform files in dir.
func (c Commands) WriteTerraform(dir string) []string {
	return c.on("update", "cluster", "--yes", "--target=terraform", "--out="+dir, "--create-kube-config=false")
}

// ExportKubeconfig exports an administrator's kubeconfig that is good for lifetime.
func (c Commands) ExportKubeconfig(lifetime time.Duration) []string {
	return c.on("export", "kubeconfig", "--admin="+lifetime.String())
}

// Validate makes one pass of validation.
func (c Commands) Validate() []string { return c.on("validate", "cluster", "--output=json") }

// GetCluster prints the cluster's spec as "yaml" or "json".
func (c Commands) GetCluster(format string) []string {
	return c.on("get", "cluster", "--output="+format)
}

// GetGroups prints the instance groups' specs as "yaml" or "json".
func (c Commands) GetGroups(format string) []string {
	return c.on("get", "instancegroups", "--output="+format)
}

// DumpOptions are those of `kops toolbox dump`. Zero values leave kops' defaults.
type DumpOptions struct {
	Dir, PrivateKey, SSHUser string
	MaxNodes                 string
	NodeTimeout              time.Duration
}

// Dump prints the cloud resources and, given a key, fetches logs into a directory.
func (c Commands) Dump(o DumpOptions) []string {
	var flags Flags
	if o.PrivateKey != "" {
		flags = flags.Default("dir", o.Dir).Default("private-key", o.PrivateKey).Default("ssh-user", o.SSHUser)
	}
	if c.Version.has(dumpMaxNodes) {
		flags = flags.Default("max-nodes", o.MaxNodes)
	}
	if o.NodeTimeout > 0 && c.Version.has(dumpNodeTimeout) {
		flags = flags.Default("node-dump-timeout", o.NodeTimeout.String())
	}
	return c.on("toolbox", "dump", flags...)
}

// DumpObjects fetches only the cluster's objects and pod logs into a directory, and visits no
// machine. It returns nil if this version can do that only as a part of Dump.
func (c Commands) DumpObjects(o DumpOptions) []string {
	if !c.Version.has(dumpObjectsAlone) || o.PrivateKey == "" { // kops still requires a key.
		return nil
	}
	return c.on("toolbox", "dump", "--dir="+o.Dir, "--private-key="+o.PrivateKey, "--cloud-resources=false", "--k8s-resources")
}

// Delete deletes the cluster, trying again each interval for up to wait where kops can be told to.
func (c Commands) Delete(interval, wait time.Duration) []string {
	args := c.on("delete", "cluster", "--yes")
	if c.Version.has(deleteWait) {
		args = append(args, "--interval="+interval.String(), "--wait="+wait.String())
	}
	return args
}
