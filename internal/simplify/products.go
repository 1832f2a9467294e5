package simplify

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/eval"
	"github.com/tenon/tenon/internal/hlo"
)

// FoldIntoProducts moves what follows a Dot that has no other user into the Dot: a transpose into its labels, and a
// constant scale, such as that of a batch norm, into its weights. The latter changes how results round.
func FoldIntoProducts(f *hlo.Func) *hlo.Func {
	return hlo.Rewrite(f, Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		p := productFolder{r}
		switch args := r.NewAll(v.Args); {
		case v.Op == hlo.Transpose && args[0].Op == hlo.Dot && !r.Shared(args[0]):
			return p.relabel(args[0], v.Axes())
		case v.Op == hlo.Mul && v.DType == dtype.F32:
			for i, x := range args {
				if s, ok := asScale(args[1-i]); ok {
					return p.scale(x, s)
				}
			}
		}
		return nil
	})
}

type productFolder struct{ *hlo.Rewriter }

func (p productFolder) relabel(dot *hlo.Value, order []int) *hlo.Value {
	attr := dot.Attr.(hlo.DotAttr)
	labels := append(hlo.Inverse(order), hlo.Range(len(attr.Left) + len(attr.Right))[dot.Rank():]...)
	attr = hlo.DotAttr{Left: hlo.Pick(labels, attr.Left), Right: hlo.Pick(labels, attr.Right)}
	p.Loc = dot.Loc
	return p.Emit(hlo.Dot, hlo.Type{DType: dot.DType, Shape: dot.Shape.Pick(order)}, attr, dot.Args...)
}

// A scale is a constant that is broadcast to some axes.
type scale struct {
	factors *hlo.Value
	axes    []int
}

// asScale takes only moderate factors, with which the weights neither overflow nor vanish.
func asScale(v *hlo.Value) (scale, bool) {
	if v.Op != hlo.Broadcast || v.Args[0].Op != hlo.Const || !v.Args[0].Shape.Equal(v.Shape.Pick(v.Axes())) {
		return scale{}, false
	}
	factors := v.Args[0].Literal()
	for i := range factors.Len() {
		if f := math.Abs(factors.Float(i)); !(f > 0x1p-24 && f < 0x1p24) {
			return scale{}, false
		}
	}
	return scale{v.Args[0], v.Axes()}, true
}

// scale returns x times s, if x is a Dot with constant weights under views and constant offsets. Otherwise it
// returns nil.
func (p productFolder) scale(x *hlo.Value, s scale) *hlo.Value {
	if p.Shared(x) {
		return nil
	}
	switch x.Op {
	case hlo.Dot:
		return p.scaleWeights(x, s)
	case hlo.Transpose:
		if scaled := p.scale(x.Args[0], scale{s.factors, hlo.Pick(x.Axes(), s.axes)}); scaled != nil {
			return p.Transpose(scaled, x.Axes()...)
		}
	case hlo.Reshape:
		if inner, ok := s.reshaped(p.Builder, x.Shape, x.Args[0].Shape); ok {
			if scaled := p.scale(x.Args[0], inner); scaled != nil {
				return p.Emit(hlo.Reshape, x.Type, nil, scaled)
			}
		}
	case hlo.Add:
		for i, offset := range x.Args {
			if offset.Op != hlo.Broadcast || offset.Args[0].Op != hlo.Const {
				continue
			}
			if scaled := p.scale(x.Args[1-i], s); scaled != nil {
				return p.Add(scaled, p.Mul(offset, p.Broadcast(s.factors, x.Shape, s.axes)))
			}
		}
	}
	return nil
}

func (p productFolder) scaleWeights(dot *hlo.Value, s scale) *hlo.Value {
	attr := dot.Attr.(hlo.DotAttr)
	for side, labels := range [][]int{attr.Left, attr.Right} {
		weights := dot.Args[side]
		axes := make([]int, len(s.axes))
		for i, label := range s.axes {
			axes[i] = slices.Index(labels, label)
		}
		if _, constant := constantBytes(weights, maxViewDepth); !constant || weights.DType != dot.DType || slices.Contains(axes, -1) {
			continue
		}
		product := &hlo.Value{Op: hlo.Mul, Type: weights.Type, Args: []*hlo.Value{weights, p.Broadcast(s.factors, weights.Shape, axes)}}
		if scaled, ok := eval.Constant(product); ok {
			args := slices.Clone(dot.Args)
			args[side] = p.Const(scaled)
			defer func(loc *hlo.Loc) { p.Loc = loc }(p.Loc)
			p.Loc = dot.Loc
			return p.Clone(dot, args, nil)
		}
	}
	return nil
}
