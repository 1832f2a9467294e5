package simplify

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A softmax is the weights of an attention, as one argument of a Dot has them.
type softmax struct {
	dot     *hlo.Value
	side    int // of the Dot's arguments
	keyAxis int // of that argument

	scores   *hlo.Value
	views    []*hlo.Value // between the softmax and the Dot, in order
	masked   hlo.MaskedQuery
	interior []*hlo.Value // every value between the scores and the Dot
}

// matchSoftmax matches exp(x - max x) / Σ exp(x - max x) along the one axis that a Dot sums over. There may be conversions
// between floats anywhere, views after it, and a guard that replaces NaN by 0.
func matchSoftmax(dot *hlo.Value, side int) (softmax, bool) {
	s, labels := softmax{dot: dot, side: side}, dot.Attr.(hlo.DotAttr).Labels(side)
	depth := slices.DeleteFunc(hlo.Range(len(labels)), func(axis int) bool { return labels[axis] < dot.Rank() })
	if len(depth) != 1 {
		return s, false
	}
	s.keyAxis = depth[0]
	v := s.unconverted(dot.Args[side])
	var steps []step
	for ; isScoreView(v); v = s.unconverted(v.Args[0]) {
		s.views, s.interior, steps = slices.Insert(s.views, 0, v), append(s.interior, v), slices.Insert(steps, 0, step{v, v.Args[0].Shape})
	}
	axes := traceAxis(steps, s.keyAxis)
	if axes == nil || !keepsAxis(steps, axes) {
		return s, false
	}
	if x := s.guardedFromNaN(v); x != nil {
		v, s.masked = x, hlo.NaNIsZero
	}
	e := s.against(v, hlo.Div, hlo.Add, axes[0])
	if e == nil || e.Op != hlo.Exp {
		return s, false
	}
	s.interior = append(s.interior, e)
	s.scores = s.against(s.unconverted(e.Args[0]), hlo.Sub, hlo.Max, axes[0])
	return s, s.scores != nil
}

// keepsAxis reports whether views leave an axis whole, so that their view of a softmax along it is still one.
func keepsAxis(steps []step, axes []int) bool {
	for i, s := range steps {
		slice, isSlice := s.view.Attr.(hlo.SliceAttr)
		if s.from[axes[i]] != s.view.Shape[axes[i+1]] || isSlice && slice.Step[axes[i]] != dim.One {
			return false
		}
	}
	return true
}

// unconverted looks through conversions between the float types that attention is done in.
func (s *softmax) unconverted(v *hlo.Value) *hlo.Value {
	for ; v.Op == hlo.Convert && isAttentionType(v.DType) && isAttentionType(v.Args[0].DType); v = v.Args[0] {
		s.interior = append(s.interior, v)
	}
	return v
}

// guardedFromNaN returns x if v is x with 0 for each NaN, as PyTorch guards a row that is wholly masked. Otherwise it returns nil.
func (s *softmax) guardedFromNaN(v *hlo.Value) *hlo.Value {
	if v.Op != hlo.Select || v.Args[0].Op != hlo.Ne {
		return nil
	}
	test, zero, x := v.Args[0], v.Args[1].Splat(), s.unconverted(v.Args[2])
	if s.unconverted(test.Args[0]) != x || s.unconverted(test.Args[1]) != x || zero == nil || zero.Float(0) != 0 {
		return nil
	}
	s.interior = append(s.interior, v, test)
	return x
}

// against returns x if v is op(x, the reduction of x along an axis). Otherwise it returns nil.
func (s *softmax) against(v *hlo.Value, op, combine hlo.Op, axis int) *hlo.Value {
	if v.Op != op {
		return nil
	}
	var b formula.Builder
	index := make(dim.Shape, v.Rank())
	for i, size := range v.Shape {
		index[i] = b.Var(size)
	}
	x, total, at := s.unconverted(v.Args[0]), s.unconverted(v.Args[1]), index
	for ; total.IsPlainView(); total = s.unconverted(total.Args[0]) {
		s.interior, at = append(s.interior, total), total.SourceIndex(at)
	}
	if attr, _ := total.Attr.(hlo.ReduceAttr); total.Op != hlo.Reduce || attr.Combine != combine || !slices.Equal(attr.Axes, []int{axis}) ||
		s.unconverted(total.Args[0]) != x || !index.Drop(attr.Axes).Equal(at) {
		return nil
	}
	s.interior = append(s.interior, v, total)
	return x
}
