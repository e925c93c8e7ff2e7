package release

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// MirrorsVariable holds FROM=TO pairs, separated by spaces. It is how the tester learns of the deployer's --mirror.
const MirrorsVariable = "KOPS_E2E_MIRRORS"

// MissingChecksumVariable is "true" under --allow-missing-checksum. It is how the tester learns of the deployer's flag.
const MissingChecksumVariable = "KOPS_E2E_ALLOW_MISSING_CHECKSUM"

const limitVariable = "KOPS_E2E_CACHE_MB"

// UserFlags are what a command line says about downloads.
type UserFlags struct {
	Mirrors              []string
	AllowMissingChecksum bool
}

// NewUserClient returns a client for the user's cache. The environment adds to the flags.
func NewUserClient(env environ.Env, flags UserFlags) (*Client, error) {
	options := Options{
		CacheDir: filepath.Join(env.CacheDir(), "downloads"), Progress: step.Meter,
		AllowMissingChecksum: flags.AllowMissingChecksum || env.Get(MissingChecksumVariable) == "true",
	}
	for _, text := range append(strings.Fields(env.Get(MirrorsVariable)), flags.Mirrors...) {
		mirror, err := parseMirror(text)
		if err != nil {
			return nil, fmt.Errorf("--mirror or %s: %w", MirrorsVariable, err)
		}
		options.Mirrors = append(options.Mirrors, mirror)
	}
	if text := env.Get(limitVariable); text != "" {
		limit, err := strconv.ParseInt(text, 10, 64)
		if err != nil || limit <= 0 || limit > math.MaxInt32 {
			return nil, fmt.Errorf("%s: %q is not a number of megabytes, such as 2000", limitVariable, text)
		}
		options.CacheLimit = limit << 20
	}
	return NewClient(options), nil
}

// Announce puts a version and its origin in the log and among the run's facts, under key.
func Announce(ctx context.Context, key string, r Release) {
	klog.Infof("%s is %s: %s", key, r.Version, r.Source)
	step.SetMetadata(ctx, key+"-version", r.Version)
	step.SetMetadata(ctx, key+"-version-source", r.Source)
	step.ReplaceMetadata(ctx, key+"-base-url", r.BaseURL)
	if warning := r.Warning(); warning != "" {
		klog.Warning(warning)
		step.SetMetadata(ctx, key+"-version-warning", warning)
	}
}

// AnnounceFile does the same for the bytes of a program.
func AnnounceFile(ctx context.Context, key string, f File) {
	klog.Infof("%s comes from %s", key, f.Source)
	step.SetMetadata(ctx, key+"-binary-source", f.Source)
}
