package sandbox

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/azure"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/digitalocean"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/releases"
)

// The kOps project's state stores, which every sandbox has.
const (
	AzureStore = "azureblob://" + azureAccount + "/cluster-state"
	SpaceStore = "do://" + space
	// OceanDomain is the domain of kOps' jobs on DigitalOcean.
	OceanDomain = "test-cncf-do.k8s.io"

	azureAccount, space = "stkopsstatestore", "e2e-kops-space"
)

// oceanVariables are what Prow's preset and a job's --env give.
var oceanVariables = []string{
	"DIGITALOCEAN_ACCESS_TOKEN=sandbox-ocean-token", "S3_ENDPOINT=https://sfo3" + digitalocean.SpacesHosts,
	"S3_ACCESS_KEY_ID=" + moto.AccessKey, "S3_SECRET_ACCESS_KEY=" + moto.SecretKey,
}

// cloudAt returns the emulator that serves a host, or nil.
func (s *Sandbox) cloudAt(host string) http.Handler {
	isAWS := strings.HasSuffix(host, ".amazonaws.com") || strings.HasSuffix(host, ".api.aws")
	switch {
	case isAWS && !slices.Contains(releases.AddressHosts, host):
		return s.AWS
	case s.Google != nil && strings.HasSuffix(host, ".googleapis.com"):
		return s.Google
	case s.Azure != nil && azure.Serves(host):
		return s.Azure
	case s.DigitalOcean != nil && host == digitalocean.Host:
		return s.DigitalOcean
	case s.DigitalOcean != nil && strings.HasSuffix(host, digitalocean.SpacesHosts):
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Host = "s3.amazonaws.com"
			s.AWS.ServeHTTP(w, r)
		})
	}
	return nil
}

// An emulator is one cloud's.
type emulator interface {
	ReadState(ctx context.Context) (emulated.State, error)
	Inventory(ctx context.Context) ([]emulated.Resource, error)
}

// clouds are the sandbox's emulators as one emulated.Cloud.
type clouds struct{ *Sandbox }

func (c clouds) emulators() (all []emulator) {
	if !c.config.NoAWS {
		all = append(all, moto.Cloud{})
	}
	if c.Google != nil {
		all = append(all, c.Google)
	}
	if c.Azure != nil {
		all = append(all, c.Azure)
	}
	if c.DigitalOcean != nil {
		all = append(all, c.DigitalOcean)
	}
	return all
}

func (c clouds) ReadState(ctx context.Context) (emulated.State, error) {
	all := emulated.State{Balancers: map[string]string{}}
	for _, e := range c.emulators() {
		state, err := e.ReadState(ctx)
		if err != nil {
			return all, err
		}
		all.Instances = append(all.Instances, state.Instances...)
		all.Zones = append(all.Zones, state.Zones...)
		all.Groups += state.Groups
		maps.Copy(all.Balancers, state.Balancers)
	}
	return all, nil
}

func (c clouds) ReadFile(ctx context.Context, region, url string) ([]byte, error) {
	if object, isSpace := strings.CutPrefix(url, "do://"); isSpace {
		region, url = homeRegion, "s3://"+object
	}
	switch {
	case c.Google != nil && strings.HasPrefix(url, "gs://"):
		return c.Google.ReadFile(ctx, region, url)
	case c.Azure != nil && strings.HasPrefix(url, azure.Scheme):
		return c.Azure.ReadFile(url)
	}
	return moto.Cloud{}.ReadFile(ctx, region, url)
}

func (c clouds) WriteRecords(ctx context.Context, region, zoneID string, records []emulated.Record) error {
	switch {
	case c.Google != nil && zoneID == google.ZoneID:
		return c.Google.WriteRecords(ctx, region, zoneID, records)
	case c.DigitalOcean != nil && c.DigitalOcean.WriteRecords(zoneID, records):
		return nil
	}
	return moto.Cloud{}.WriteRecords(ctx, region, zoneID, records)
}

func (c clouds) Reclaim(ctx context.Context, instance emulated.Instance, notice time.Duration) error {
	switch cloud, _, _ := strings.Cut(instance.ProviderID, ":"); cloud {
	case "aws":
		return moto.Cloud{}.Reclaim(ctx, instance, notice)
	case "gce":
		return c.Google.Reclaim(ctx, instance, notice)
	default:
		c.say("the emulator of %s reclaims no machine", cloud)
		return nil
	}
}

func (c clouds) inventory(ctx context.Context) (all []emulated.Resource, err error) {
	for _, e := range c.emulators() {
		more, listErr := e.Inventory(ctx)
		all, err = append(all, more...), errors.Join(err, listErr)
	}
	slices.SortFunc(all, func(a, b emulated.Resource) int { return strings.Compare(a.String(), b.String()) })
	return all, err
}
