package simplify

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

const (
	// From manyRows on, one step's product runs as quickly as that of all steps would.
	manyRows = 24
	// maxWidening bounds the size of the products of all steps, over that of the sequence that they come from.
	maxWidening = 8
)

// BatchScans takes out of each scan the products of its inputs, such as a recurrent cell's projection. A step would read all the
// weights for a few rows. One product ahead of the loop reads them once, and each step then takes its slice of that.
//
// It assumes that invariants have been hoisted. Each sum has the same terms.
func BatchScans(f *hlo.Func) *hlo.Func {
	batched := map[*hlo.Value]*hlo.Value{} // by the Dot
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		if all := batched[v]; all != nil {
			position := r.Reshape(r.New(positionOf(underReshapes(v.Args[0]))), nil)
			return r.Take(all, 0, position)
		}
		if l, ok := asCounted(v); ok && isInt(l.first, 0) && isInt(l.stride, 1) {
			for _, dot := range v.Blocks[1].Values {
				if dot.Op == hlo.Dot && isWorthBatching(dot, l.end, v.Captures()) {
					r.Loc = dot.Loc
					batched[dot] = forAllSteps(r, dot)
				}
			}
			r.Loc = v.Loc
		}
		return nil
	})
}

func isInt(v *hlo.Value, n int64) bool {
	exprs, ok := v.Exprs()
	return ok && exprs[0] == dim.Const(n)
}

func underReshapes(v *hlo.Value) *hlo.Value {
	for v.Op == hlo.Reshape {
		v = v.Args[0]
	}
	return v
}

// positionOf returns the start of a Gather that takes one whole slice along the first axis, or nil if v is anything else.
func positionOf(v *hlo.Value) *hlo.Value {
	if v.Op != hlo.Gather {
		return nil
	}
	x, index := v.Args[0], v.Attr.(hlo.IndexAttr)
	dropped := x.Rank() - v.Rank() // 1 if the result has no axis for the position
	if x.Rank() == 0 || dropped != 0 && dropped != 1 || index[0].Start == hlo.None || !v.Shape[1-dropped:].Equal(x.Shape[1:]) || dropped == 0 && v.Shape[0] != dim.One {
		return nil
	}
	for axis := 1; axis < x.Rank(); axis++ {
		if index[axis].Offset != axis-dropped { // A start is clamped to 0, since the slice is whole.
			return nil
		}
	}
	if start := v.Args[1+index[0].Start]; start.Shape.Count() == dim.One {
		return start
	}
	return nil
}

// isWorthBatching reports whether a Dot multiplies a few rows of a sequence, which has a slice for each of a loop's steps, by a
// matrix. Both must be among the values from outside the loop.
func isWorthBatching(dot, steps *hlo.Value, outside []*hlo.Value) bool {
	left, slice := dot.Args[0], underReshapes(dot.Args[0])
	count, known := steps.Exprs()
	if !known || positionOf(slice) == nil || !slices.Contains(outside, slice.Args[0]) || !slices.Contains(outside, dot.Args[1]) {
		return false
	}
	sequence, rows := slice.Args[0], left.Shape.Pick(dot.OwnAxes(0)).Count()
	for _, size := range left.Shape {
		if slices.ContainsFunc(size.Symbols(), func(s dim.Expr) bool { return !sequence.Shape.Count().Mentions(s) }) {
			return false // The loop may bind that size.
		}
	}
	return count[0] == sequence.Shape[0] && left.Shape.Count() == sequence.Shape[1:].Count() && !dim.Const(manyRows).AtMost(rows) &&
		dot.Shape.Count().AtMost(left.Shape.Count().Times(maxWidening))
}

// forAllSteps returns a Dot's results with a first axis for the steps.
func forAllSteps(r *hlo.Rewriter, dot *hlo.Value) *hlo.Value {
	attr, sequence := dot.Attr.(hlo.DotAttr), r.New(underReshapes(dot.Args[0]).Args[0])
	later := func(labels []int) (moved []int) {
		for _, label := range labels {
			moved = append(moved, label+1)
		}
		return moved
	}
	r.Narrow = attr.Narrow
	left := r.Reshape(sequence, slices.Concat(sequence.Shape[:1], dot.Args[0].Shape))
	return r.Dot(dot.DType, dot.Rank()+1, left, slices.Concat([]int{0}, later(attr.Left)), r.New(dot.Args[1]), later(attr.Right))
}
