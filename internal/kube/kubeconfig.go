package kube

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// Load merges kubeconfig files as kubectl does, and makes the paths in them absolute. A file that does not exist is empty.
func Load(paths ...string) (*api.Config, error) {
	file, err := (&clientcmd.ClientConfigLoadingRules{Precedence: paths}).Load()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return file, nil
}

// ContextOf returns the context that leads to a cluster, or "". kops gives
// the context and the cluster entry one name, and people rename or repoint contexts.
func ContextOf(file *api.Config, cluster string) string {
	if own := file.Contexts[cluster]; own != nil && (own.Cluster == cluster || file.Clusters[cluster] == nil) {
		return cluster
	}
	for _, name := range slices.Sorted(maps.Keys(file.Contexts)) {
		if file.Contexts[name].Cluster == cluster {
			return name
		}
	}
	return ""
}

// Extract returns a kubeconfig whose one context, the current one, leads to the cluster and has its name.
// It fails if file has no such context, or if its client certificate has expired by now.
func Extract(file *api.Config, cluster string, now time.Time) (*api.Config, error) {
	name := ContextOf(file, cluster)
	if name == "" {
		return nil, errors.New("it has no context for the cluster")
	}
	own := file.DeepCopy()
	own.Contexts[cluster], own.CurrentContext = own.Contexts[name], cluster
	if err := api.MinifyConfig(own); err != nil {
		return nil, fmt.Errorf("its context %s is incomplete: %w", name, err)
	}
	for _, user := range own.AuthInfos {
		if block, _ := pem.Decode(user.ClientCertificateData); block != nil {
			if certificate, err := x509.ParseCertificate(block.Bytes); err == nil && now.After(certificate.NotAfter) {
				return nil, fmt.Errorf("its client certificate expired at %s", certificate.NotAfter.Format(time.RFC3339))
			}
		}
	}
	return own, nil
}

// Save writes a kubeconfig that only its owner can read.
func Save(path string, file *api.Config) error {
	data, err := clientcmd.Write(*file)
	if err != nil {
		return fmt.Errorf("encoding a kubeconfig: %w", err)
	}
	return safefile.Write(path, data, 0o600)
}

// Merge puts the entries of from into the kubeconfig at path. It changes the current context only if there is none.
func Merge(path string, from *api.Config) error {
	access := &clientcmd.PathOptions{GlobalFile: path, LoadingRules: &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}}
	file, err := access.GetStartingConfig()
	if err != nil {
		return fmt.Errorf("reading the kubeconfig %s: %w", path, err)
	}
	// ModifyConfig writes each entry to the file that it came from.
	for name, entry := range from.Clusters {
		file.Clusters[name] = entry.DeepCopy()
		file.Clusters[name].LocationOfOrigin = ""
	}
	for name, entry := range from.AuthInfos {
		file.AuthInfos[name] = entry.DeepCopy()
		file.AuthInfos[name].LocationOfOrigin = ""
	}
	for name, entry := range from.Contexts {
		file.Contexts[name] = entry.DeepCopy()
		file.Contexts[name].LocationOfOrigin = ""
	}
	if file.Contexts[file.CurrentContext] == nil {
		file.CurrentContext = from.CurrentContext
	}
	if err := clientcmd.ModifyConfig(access, *file, false); err != nil {
		return fmt.Errorf("writing the kubeconfig %s: %w", path, err)
	}
	return nil
}
