// Package gce implements cloud.Cloud for Google Compute Engine.
package gce

import (
	"context"
	"errors"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

type gce struct {
	connection *connection
	proved     *Proved
}

// New returns the cloud.
func New() cloud.Cloud { return gce{&connection{}, &Proved{}} }

var (
	invalidInLabel = regexp.MustCompile(`[^a-z0-9_-]`)
	zoneName       = regexp.MustCompile(`^[a-z]+(-[a-z]+)+\d+-[a-z\d]+$`)
)

func (gce) Traits() cloud.Traits {
	return cloud.Traits{
		KeyPrefix: "GCE", Zone: zoneName, ExampleZone: "us-east1-b", HasProjects: true, NodesReadGS: true, TemplatesGetRegion: true,
		// kops waits for each of its deletions here, so a blocked resource is usually free by the next round.
		DeletePause: 500 * time.Millisecond,
		Names:       cloud.NameRules{Max: kops.MaxGCEName, Truncate: true},
		Labels:      cloud.LabelRules{Job: jobLabel, Invalid: invalidInLabel, Max: kops.MaxGCEName, LowerCase: true},
	}
}

// Capabilities has none until the run has a project.
func (g gce) Capabilities(cluster cloud.Cluster) cloud.Capabilities {
	if cluster.Project == "" {
		return cloud.Capabilities{}
	}
	i := inspector{g.connection, cluster}
	given := Given{Network: path.Base(cluster.Network)}
	for _, subnet := range cluster.Subnets {
		given.Subnets = append(given.Subnets, path.Base(subnet))
	}
	sweeper := Sweeper{Connection: g.connection, Project: cluster.Project, Region: cluster.Region, Given: given, Proved: g.proved, Stored: cluster.Proofs}
	return cloud.Capabilities{
		Sweeper: sweeper, Machines: i, Records: i, Diagnostics: i, Instances: i.instances, DeleteStaging: i.deleteStaging, StoreIsFree: i.storeIsFree,
		Stops:  i.stops,
		Proofs: func() []string { return g.proved.Of(cluster.Name) },
		Zones:  func(ctx context.Context) ([]string, error) { return g.listZones(ctx, cluster.Project) },
		CheckCredentials: func(ctx context.Context) (expired bool, err error) {
			_, err = sweeper.Account(ctx)
			return isExpired(err), err
		},
	}
}

func (gce) Defaults(arch, project string) kops.Flags {
	size := "e2-standard-2"
	if arch == "arm64" {
		size = "n4a-standard-2"
	}
	return kops.Flags{"--control-plane-size=" + size, "--node-size=" + size, "--node-volume-size=100", "--networking=kubenet", "--project=" + project}
}

// Stores has a public staging bucket, because machines read a build without credentials.
func (gce) Stores(names cloud.StoreNames) cloud.Stores {
	id := bucketID(names)
	bucket := func(purpose string) string {
		return "gs://" + strings.NewReplacer(":", "-", ".", "-").Replace(names.Project) + "-" + purpose + "-" + id
	}
	return cloud.Stores{State: cloud.Store{URL: bucket("state"), Create: true}, Staging: cloud.Store{URL: bucket("staging"), Create: true, Public: true}}
}

// bucketID is the start of the job's ID, as in upstream's names. A run that has found such a name taken adds its
// random characters to RunInfo.Buckets, and then gets the last of those.
func bucketID(names cloud.StoreNames) string {
	const length, random = 4, 6
	run := names.RunInfo
	nonce := names.JobID[max(0, len(names.JobID)-random):]
	if run.Buckets != run.Run && strings.HasSuffix(run.Buckets, "-"+nonce) {
		return nonce[len(nonce)-length:]
	}
	return names.JobID[:length]
}

// zones gives the letters of each region's zones.
var zones = []struct{ region, letters string }{
	{"us-central1", "abc"}, {"us-east1", "bcd"}, {"us-east4", "abc"}, {"us-west1", "abc"}, {"us-west2", "abc"}, {"us-west3", "abc"}, {"us-west4", "abc"},
}

func (gce) PickZones(_ context.Context, request cloud.ZoneRequest) ([]string, error) {
	for _, choice := range cloud.Shuffled(request, zones) {
		var all []string
		for _, letter := range choice.letters {
			all = append(all, choice.region+"-"+string(letter))
		}
		request.Count = min(request.Count, len(all))
		if picked := request.Pick(all); picked != nil && request.AllowsRegion(choice.region) {
			return picked, nil
		}
	}
	return nil, errors.New("no region has enough other zones")
}
