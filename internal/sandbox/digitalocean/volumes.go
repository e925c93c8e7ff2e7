package digitalocean

import (
	"net/http"
	"slices"

	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

func (s *Server) routeVolumes() {
	volumeOf := func(r request) *godo.Volume {
		return find(s.volumes, func(v *godo.Volume) bool { return v.ID == r.PathValue("id") })
	}
	s.handle("GET /v2/volumes", "volumes.list", func(r request) (any, *emulated.Refusal) {
		query := r.URL.Query()
		return paged(r, "volumes", slices.DeleteFunc(slices.Clone(s.volumes), func(v *godo.Volume) bool {
			return query.Has("region") && v.Region.Slug != query.Get("region") || query.Has("name") && v.Name != query.Get("name")
		}))
	})
	s.handle("POST /v2/volumes", "volumes.create", decoded(func(_ request, wanted godo.VolumeCreateRequest) (any, *emulated.Refusal) {
		if slices.ContainsFunc(s.volumes, func(v *godo.Volume) bool { return v.Name == wanted.Name && v.Region.Slug == wanted.Region }) {
			return nil, emulated.Refuse(http.StatusConflict, "conflict", "a volume with that name already exists")
		}
		v := &godo.Volume{
			ID: s.nextUUID(), Name: wanted.Name, Description: wanted.Description, Region: &godo.Region{Slug: wanted.Region},
			SizeGigaBytes: wanted.SizeGigaBytes, Tags: wanted.Tags, CreatedAt: s.timestamp(),
		}
		s.volumes = append(s.volumes, v)
		return named("volume", v)
	}))
	type action struct {
		Type    string
		Droplet int `json:"droplet_id"`
	}
	s.handle("POST /v2/volumes/{id}/actions", "volumes.action", decoded(func(r request, wanted action) (any, *emulated.Refusal) {
		switch v := volumeOf(r); {
		case v == nil, wanted.Type == "detach" && !slices.Contains(v.DropletIDs, wanted.Droplet):
			return nil, notFound
		case wanted.Type == "attach":
			v.DropletIDs = []int{wanted.Droplet}
		case wanted.Type == "detach":
			v.DropletIDs = nil
		default:
			return nil, s.Unplayed(r.Request)
		}
		return s.completedAction()
	}))
	s.handle("DELETE /v2/volumes/{id}", "volumes.delete", func(r request) (any, *emulated.Refusal) {
		v := volumeOf(r)
		if v != nil && len(v.DropletIDs) > 0 {
			return nil, emulated.Refuse(http.StatusConflict, "conflict", "failed to delete volume: attached volume cannot be deleted")
		}
		return remove(&s.volumes, v)
	})
}
