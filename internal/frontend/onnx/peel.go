package onnx

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
)

// maxPeeled is how many steps a loop's carried values may take to reach their ranks.
const maxPeeled = 3

// repeatPeeling is repeat for a loop whose first steps may change the rank of a carried value, as with a sum that starts as a
// scalar, or a concatenation that starts as a flat empty tensor. Up to so many steps are spelled out ahead of the loop.
// It may leave the node with an open question.
func (n *node) repeatPeeling(l loop, steps int) step {
	if steps > 0 {
		l.onRankChange = func() step { return n.peel(l, steps) }
	}
	return n.repeat(l)
}

// peel spells out the first step of a loop, and repeats the others.
func (n *node) peel(l loop, steps int) step {
	starts, ok := n.ask(question{
		condition: n.more(l, []*tensor{n.index(0), l.condition}),
		id:        [2]any{n.proto, steps},
		usual:     true,
		unusual:   "the loop ends before its carried values have their final ranks, which changes the rank of an output",
	})
	if !ok {
		return step{}
	}
	if !starts {
		return n.skip(l)
	}
	first := l.body(n.index(0), l.carried)
	rest := loop{carried: rounded(first.carried), body: func(i *tensor, carried []value) step { return l.body(n.plus(i, 1), carried) }}
	if l.trips != nil {
		rest.trips = n.plus(l.trips, -1)
	}
	if l.condition != nil {
		rest.condition = first.again
	}
	last := n.repeatPeeling(rest, steps-1)
	for k, x := range last.scanned {
		last.scanned[k] = n.concat([]*tensor{n.Unsqueeze(first.scanned[k], 0), x}, 0)
	}
	return last
}

// skip returns the results of a loop that takes no step.
func (n *node) skip(l loop) step {
	var scanned []*tensor
	n.Block(nil, func([]*tensor) []*tensor {
		scanned = l.body(n.Int(dtype.I64, 0), l.carried).scanned
		return nil
	})
	last := step{carried: l.carried}
	for _, x := range scanned {
		shape := slices.Concat(dim.Shape{dim.Zero}, kindOfTensor(x).sizes)
		for axis, size := range shape {
			shape[axis] = dim.Max(size, dim.Zero) // A size that only a step knows is 0.
		}
		last.scanned = append(last.scanned, n.zeros(x.DType, shape))
	}
	return last
}
