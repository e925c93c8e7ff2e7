package test

import (
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// withOlderKubernetes lets a scenario's cluster start at tools.OlderKubernetesVersion.
func withOlderKubernetes(t testing.TB, config sandbox.Config) sandbox.Config {
	needs(t, func(c *tools.Cache) { c.OlderKubernetes = true })
	config.OlderKubernetes = true
	return config
}
