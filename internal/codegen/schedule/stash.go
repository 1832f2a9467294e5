package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A stash is a costly node that a row's reduction and the row's results both need, as the exponentials of a softmax.
// The reduction leaves it in the output, from where the results replace it.
type stash struct {
	node, filler *formula.Node
	filled       bool
}

// target returns the node whose position a reduction's loops must also suit, if any.
func (s stash) target(reduction *formula.Node, r *formula.Region) *formula.Node {
	if reduction == s.filler {
		return r.Target
	}
	return nil
}

func findStash(r *formula.Region) (found stash) {
	wanted := unconditional(r.Body)
	for _, n := range wanted {
		outer := len(r.Loops) - len(n.Vars)
		if !vectorisesWithin(n) || outer < 0 || !slices.Equal(n.Vars, r.Loops[outer:]) || len(n.Free) != outer {
			continue
		}
		for _, x := range unconditional(n.Args[0]) {
			if x.Op.Is(hlo.Costly) && x.DType == r.Target.DType && len(x.Free) == len(r.Loops) && slices.Contains(wanted, x) {
				found = stash{node: x, filler: n}
			}
		}
	}
	return found
}
