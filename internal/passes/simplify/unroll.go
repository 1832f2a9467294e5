package simplify

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// maxUnrolled bounds the values that a loop is unrolled into. It is about as many as one kernel fuses.
const maxUnrolled = 512

// UnrollLoops replaces each short counted loop of elementwise ops and views by a copy of its body for every step. The steps
// then fuse into one kernel, where the loop would store all that it carries after each. JAX writes the rounds of its random
// generator as such a loop.
//
// It assumes canonical form. The same ops are applied in the same order.
func UnrollLoops(f *hlo.Func) *hlo.Func {
	results := map[*hlo.Value][]*hlo.Value{}
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		switch {
		case v.Op == hlo.While && isFusible(v):
			if steps, ok := tripCount(v, maxUnrolled/max(len(v.Blocks[1].Values), 1)); ok {
				results[v] = unroll(r, v, steps)
				return v // Only its results are used, and those are replaced.
			}
		case v.Op == hlo.Result && results[v.Args[0]] != nil:
			return results[v.Args[0]][v.Attr.(int)]
		}
		return nil
	})
}

// isFusible reports whether a loop keeps its shapes, and has only cheap elementwise ops and views. Unrolling a costly function
// would multiply its code, and save little beside its arithmetic.
func isFusible(loop *hlo.Value) bool {
	return slices.EqualFunc(loop.Tuple, hlo.TypesOf(loop.Args), hlo.Type.Equal) &&
		!slices.ContainsFunc(slices.Concat(loop.Blocks[0].Values, loop.Blocks[1].Values), func(v *hlo.Value) bool {
			return v.Op != hlo.Const && v.Op != hlo.Iota && !v.Op.Is(hlo.Elementwise|hlo.View) || v.Op.Is(hlo.Costly)
		})
}

// A counted loop has the form "for i := first; i < end; i += stride".
type counted struct{ first, end, stride *hlo.Value }

func asCounted(loop *hlo.Value) (l counted, ok bool) {
	if loop.Op != hlo.While || loop.Blocks[0].Results[0].Op != hlo.Lt {
		return l, false
	}
	test, body := loop.Blocks[0], loop.Blocks[1]
	condition := test.Results[0]
	counter := slices.Index(test.Params, condition.Args[0])
	if counter < 0 || body.Results[counter].Op != hlo.Add || body.Results[counter].Args[0] != body.Params[counter] {
		return l, false
	}
	return counted{loop.Args[counter], condition.Args[1], body.Results[counter].Args[1]}, true
}

// tripCount returns the steps of a counted loop whose numbers are constants, unless they are more than most.
func tripCount(loop *hlo.Value, most int) (steps int, ok bool) {
	l, ok := asCounted(loop)
	if !ok {
		return 0, false
	}
	var constants [3]int64
	for i, x := range []*hlo.Value{l.first, l.end, l.stride} {
		if x.Literal() == nil || !x.DType.Is(dtype.Integer) || x.Literal().Int(0) < 0 {
			return 0, false
		}
		constants[i] = x.Literal().Int(0)
	}
	for i, end, stride := constants[0], constants[1], constants[2]; i < end; i, steps = i+stride, steps+1 {
		if next := i + stride; steps == most || next < i || l.first.DType.Wrap(next) != next {
			return 0, false
		}
	}
	return steps, true
}

func unroll(r *hlo.Rewriter, loop *hlo.Value, steps int) []*hlo.Value {
	body, carried := loop.Blocks[1], r.NewAll(loop.Args)
	for range steps {
		for _, v := range body.Values {
			r.Define(v, nil) // Forget the step before.
		}
		carried = r.Inline(body, carried)
	}
	return carried
}
