package google

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// Reclaim implements emulated.Cloud. It records an instance's preemption, and removes it after notice. Its group then launches another of the same name.
func (s *Server) Reclaim(_ context.Context, instance emulated.Instance, notice time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &s.compute
	for _, r := range c.all(func(r *resource) bool { return r.name == "instances" && machineOf(r).BootID == instance.BootID }) {
		op := c.start(r, "compute.instances.preempted", notice, func() *apiError {
			maps.DeleteFunc(c.resources, func(_ string, stored *resource) bool { return stored == r })
			return nil
		})
		op.StatusMessage = "Instance was preempted."
	}
	return nil
}

// listOperations gives one page, the newest first.
func (c *computeAPI) listOperations(r request) (any, error) {
	query := r.URL.Query()
	if query.Get("orderBy") != "creationTimestamp desc" || query.Has("filter") || query.Has("pageToken") {
		return nil, c.server.unsupported("a list of operations other than the newest")
	}
	var list compute.OperationList
	for path, op := range c.operations {
		if strings.HasPrefix(path, computePath(r)+"/") {
			list.Items = append(list.Items, &op.Operation)
		}
	}
	slices.SortFunc(list.Items, func(a, b *compute.Operation) int { return cmp.Compare(b.Id, a.Id) })
	list.Items = list.Items[:min(len(list.Items), c.server.pageSize)]
	return &list, nil
}
