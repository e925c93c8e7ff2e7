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
