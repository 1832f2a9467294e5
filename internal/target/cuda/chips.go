package cuda

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/machine"
)

// A chip is a compute capability, such as 75.
type chip int

const (
	turing chip = format.OldestComputeCapability
	ampere chip = machine.Ampere
)

// known is the chips that every supported clang writes PTX for, the newest first.
var known = []chip{90, 89, 87, 86, ampere, turing}

func (c chip) String() string { return fmt.Sprint("sm_", int(c)) }

// choose resolves the names of chips, and puts the newest first. One that is not known gets the PTX of the known chip
// before it, which the driver assembles for it all the same.
func choose(names []string) ([]chip, error) {
	if len(names) == 0 {
		return []chip{ampere, turing}, nil
	}
	var chosen []chip
	for _, name := range names {
		n, ok := format.ComputeCapability(name)
		if !ok {
			return nil, fmt.Errorf("unknown CUDA architecture %q: write sm_ and the compute capability, such as sm_86 for 8.6", name)
		}
		i := slices.IndexFunc(known, func(c chip) bool { return int(c) <= n })
		if i < 0 {
			return nil, fmt.Errorf("%s is too old: CUDA code needs %v (Turing) or newer; use the target and device vulkan or cpu", name, turing)
		}
		chosen = append(chosen, known[i])
	}
	return slices.DeleteFunc(slices.Clone(known), func(c chip) bool { return !slices.Contains(chosen, c) }), nil
}
