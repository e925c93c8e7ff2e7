package cloud

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"
)

// A ZoneRequest asks for zones of one region.
type ZoneRequest struct {
	Count        int
	MachineTypes []string
	// Seed makes the choice repeatable. If it is "", the choice is random.
	Seed string
	// Avoid are zones that may not be picked. InRegion and NotInRegion, if set, limit the regions.
	Avoid                 []string
	InRegion, NotInRegion string
}

// AllowsRegion reports whether the zones may be in a region.
func (r ZoneRequest) AllowsRegion(region string) bool {
	return region != r.NotInRegion && (r.InRegion == "" || region == r.InRegion)
}

// Pick returns Count of a region's zones, or nil if too few are allowed.
func (r ZoneRequest) Pick(zones []string) []string {
	zones = slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return slices.Contains(r.Avoid, zone) })
	if len(zones) < r.Count {
		return nil
	}
	return Shuffled(r, zones)[:r.Count]
}

// Shuffled returns the options in the order that the request's seed gives.
func Shuffled[T any](request ZoneRequest, options []T) []T {
	seed := rand.Uint64()
	if request.Seed != "" {
		hash := fnv.New64a()
		hash.Write([]byte(request.Seed))
		seed = hash.Sum64()
	}
	options = slices.Clone(options)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
	return options
}
