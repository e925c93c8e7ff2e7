package digitalocean

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

type droplet struct {
	godo.Droplet

	machine emulated.Instance
	// goneAt is set while it is being deleted.
	goneAt time.Time
}

// tag returns the value of the first tag that is KEY:VALUE.
func tag(tags []string, key string) string {
	for _, t := range tags {
		if value, found := strings.CutPrefix(t, key+":"); found {
			return value
		}
	}
	return ""
}

type dropletRequest struct {
	Name, Region, Size string
	Tags               []string
	Keys               []int  `json:"ssh_keys"`
	UserData           string `json:"user_data"`
	VPC                string `json:"vpc_uuid"`
}

func (s *Server) routeDroplets() {
	s.handle("GET /v2/droplets", "droplets.list", func(r request) (any, *emulated.Refusal) {
		wanted := r.URL.Query().Get("tag_name")
		return paged(r, "droplets", slices.DeleteFunc(slices.Clone(s.droplets), func(d *droplet) bool { return wanted != "" && !slices.Contains(d.Tags, wanted) }))
	})
	s.handle("POST /v2/droplets", "droplets.create", decoded(s.createDroplet))
	s.handle("GET /v2/droplets/{id}", "droplets.get", s.onDroplet(func(d *droplet) (any, *emulated.Refusal) { return named("droplet", d) }))
	// kops' only action is a shutdown.
	s.handle("POST /v2/droplets/{id}/actions", "droplets.action", s.onDroplet(func(d *droplet) (any, *emulated.Refusal) {
		d.Status, d.machine.State = "off", "stopped"
		return s.completedAction()
	}))
	s.handle("DELETE /v2/droplets/{id}", "droplets.delete", s.onDroplet(func(d *droplet) (any, *emulated.Refusal) {
		if d.goneAt.IsZero() {
			d.goneAt = time.Now().Add(s.terminate)
		}
		return nil, nil
	}))
	s.handle("GET /v2/actions/{id}", "actions.get", func(request) (any, *emulated.Refusal) { return s.completedAction() })
}

func (s *Server) completedAction() (any, *emulated.Refusal) {
	return named("action", godo.Action{ID: s.nextID(), Status: godo.ActionCompleted})
}

func (s *Server) onDroplet(do func(*droplet) (any, *emulated.Refusal)) handler {
	return func(r request) (any, *emulated.Refusal) {
		d := find(s.droplets, func(d *droplet) bool { return strconv.Itoa(d.ID) == r.PathValue("id") })
		if d == nil {
			return nil, notFound
		}
		return do(d)
	}
}

var (
	roles       = map[string]string{"ControlPlane": "control-plane", "Node": "node"}
	clusterName = regexp.MustCompile(`ClusterName: (\S+)`)
)

func (s *Server) createDroplet(_ request, wanted dropletRequest) (any, *emulated.Refusal) {
	id := s.nextID()
	m := emulated.Instance{
		ID: strconv.Itoa(id), BootID: "droplet-" + strconv.Itoa(id), ProviderID: "digitalocean://" + strconv.Itoa(id), State: "running",
		Region: wanted.Region, Zone: wanted.Region, PublicIP: address("198.19", id), PrivateIP: address("10.202", id), SSHUser: "root",
		Group: tag(wanted.Tags, "kops-instancegroup"), Role: roles[tag(wanted.Tags, "kops-instance-role")],
	}
	m.ReadUserData(wanted.UserData)
	if found := clusterName.FindStringSubmatch(wanted.UserData); found != nil {
		m.Cluster = found[1]
	}
	for _, keyID := range wanted.Keys {
		key := find(s.keys, func(key *godo.Key) bool { return key.ID == keyID })
		if key == nil {
			return nil, unprocessable("%d are invalid key identifiers for Droplet creation.", keyID)
		}
		m.SSHKey = key.PublicKey
	}
	d := &droplet{machine: m, Droplet: godo.Droplet{
		ID: id, Name: wanted.Name, Status: "active", Tags: wanted.Tags, VPCUUID: wanted.VPC, Created: s.timestamp().Format(time.RFC3339),
		Region: &godo.Region{Slug: wanted.Region}, Size: &godo.Size{Slug: wanted.Size}, SizeSlug: wanted.Size, Image: &godo.Image{Distribution: "Ubuntu"},
		Networks: &godo.Networks{V4: []godo.NetworkV4{{IPAddress: m.PublicIP, Type: "public"}, {IPAddress: m.PrivateIP, Type: "private"}}},
	}}
	s.droplets = append(s.droplets, d)
	for _, v := range s.volumes { // etcd-manager attaches its volumes.
		isOwn := tag(v.Tags, "KubernetesCluster") == tag(d.Tags, "KubernetesCluster") && tag(v.Tags, "k8s-index") == tag(d.Tags, "k8s-index")
		if isOwn && m.Role == "control-plane" && v.Region.Slug == m.Region {
			v.DropletIDs = []int{id}
		}
	}
	return named("droplet", d)
}

// advance ends the deletions that are due.
func (s *Server) advance() {
	s.droplets = slices.DeleteFunc(s.droplets, func(d *droplet) bool { return !d.goneAt.IsZero() && !time.Now().Before(d.goneAt) })
	isGone := func(id int) bool {
		return !slices.ContainsFunc(s.droplets, func(d *droplet) bool { return d.ID == id })
	}
	for _, b := range s.balancers {
		b.DropletIDs = slices.DeleteFunc(b.DropletIDs, isGone)
	}
	for _, v := range s.volumes {
		v.DropletIDs = slices.DeleteFunc(v.DropletIDs, isGone)
	}
}
