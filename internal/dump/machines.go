package dump

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// copiersPerRank is how many machines of one rank are masked at once. No machine waits for those of another rank.
	copiersPerRank = 2
	// Each rank leaves 1/rankShare of the size limit to each rank before it, whose larger logs tend to arrive later.
	rankShare = 8
)

// machineLogs fetches the machines' logs without kops.
func (d *dumper) machineLogs(ctx context.Context, out *sink) error {
	limit, err := strconv.Atoi(d.Nodes.MaxNodes)
	if err != nil { // The flag was not given.
		limit = defaultMaxMachines
	}
	return d.stage(ctx, out, func(fetching, copying context.Context, scratch string) error {
		machines, listErr := d.targets(fetching)
		if len(machines) == 0 {
			return errors.Join(context.Cause(fetching), listErr, errors.New("no machine was listed"))
		}
		out.failures = d.fetchMachines(fetching, copying, scratch, out, machines, limit)
		slices.SortFunc(out.files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
		return errors.Join(missedError(out.failures), listErr)
	})
}

func (d *dumper) fetchMachines(fetching, copying context.Context, scratch string, out *sink, machines []Machine, limit int) []Failure {
	copier := newMachineCopier(out)
	options := machineOptions{
		KeyFile: d.Nodes.PrivateKey, SendKey: d.SendKey, Agent: d.Agent,
		MaxMachines: limit, Timeout: d.Nodes.NodeTimeout, Scratch: scratch,
		Save: func(m Machine, root string) error { return copier.copy(copying, m.Rank, root) },
	}
	return collectMachines(fetching, options, machines)
}

// A machineCopier lets several machines share a sink.
type machineCopier struct {
	turns   [Worker + 1]chan struct{}
	reserve int64

	mu  sync.Mutex
	out *sink
}

func newMachineCopier(out *sink) *machineCopier {
	c := &machineCopier{out: out, reserve: out.room / rankShare}
	for rank := range c.turns {
		c.turns[rank] = make(chan struct{}, copiersPerRank)
	}
	return c
}

// copy masks files beneath root into the artifacts. Its wait for a turn ends with ctx, as the other copies do.
func (c *machineCopier) copy(ctx context.Context, rank Rank, root string) error {
	c.turns[rank] <- struct{}{}
	defer func() { <-c.turns[rank] }()
	// Masking can make a file longer.
	own := c.borrow(rank, 2*treeSize(root)+1<<20)
	defer c.giveBack(own)
	err := copyTree(ctx, own, root)
	if err == nil && own.lostData() {
		return errCut
	}
	return err
}

// borrow returns a sink with a part of the shared room.
func (c *machineCopier) borrow(rank Rank, wanted int64) *sink {
	c.mu.Lock()
	defer c.mu.Unlock()
	room := max(0, min(wanted, c.out.room-int64(rank)*c.reserve))
	c.out.room -= room
	return &sink{dir: c.out.dir, redactor: c.out.redactor, masked: c.out.masked, room: room, fileRoom: c.out.fileRoom}
}

func (c *machineCopier) giveBack(own *sink) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.room += own.room
	c.out.files = append(c.out.files, own.files...)
}
