package simplify

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// FoldIntoProducts moves what follows a Dot that has no other user into the Dot: a transpose into its labels, and a
// constant scale, such as that of a batch norm, into its weights.
//
// It assumes canonical form, in which weights are constants under views. A folded scale changes how results round.
func FoldIntoProducts(f *hlo.Func) *hlo.Func {
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		p := productFolder{r}
		switch args := r.NewAll(v.Args); {
		case v.Op == hlo.Transpose && args[0].Op == hlo.Dot && !r.Shared(args[0]):
			return p.relabel(args[0], v.Axes())
		case v.Op == hlo.Mul && v.DType == dtype.F32:
			for i, x := range args {
				if s, ok := canon.AsScale(args[1-i]); ok {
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
	attr.Left, attr.Right = hlo.Pick(labels, attr.Left), hlo.Pick(labels, attr.Right)
	p.Loc = dot.Loc
	return p.Emit(hlo.Dot, hlo.Type{DType: dot.DType, Shape: dot.Shape.Pick(order)}, attr, dot.Args...)
}

// scale returns x times s, if x is a Dot with constant weights under views and constant offsets. Otherwise it
// returns nil.
func (p productFolder) scale(x *hlo.Value, s canon.Scale) *hlo.Value {
	if p.Shared(x) {
		return nil
	}
	switch x.Op {
	case hlo.Dot:
		return p.scaleWeights(x, s)
	case hlo.Transpose:
		if scaled := p.scale(x.Args[0], canon.Scale{Factors: s.Factors, Axes: hlo.Pick(x.Axes(), s.Axes)}); scaled != nil {
			return p.Transpose(scaled, x.Axes()...)
		}
	case hlo.Reshape:
		if inner, ok := s.Reshaped(p.Builder, x.Shape, x.Args[0].Shape); ok {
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
				return p.Add(scaled, p.Mul(offset, p.Broadcast(s.Factors, x.Shape, s.Axes)))
			}
		}
	}
	return nil
}

func (p productFolder) scaleWeights(dot *hlo.Value, s canon.Scale) *hlo.Value {
	attr := dot.Attr.(hlo.DotAttr)
	for side, labels := range [][]int{attr.Left, attr.Right} {
		weights := dot.Args[side]
		axes := make([]int, len(s.Axes))
		for i, label := range s.Axes {
			axes[i] = slices.Index(labels, label)
		}
		if !canon.IsWeights(weights) || weights.DType != dot.DType || slices.Contains(axes, -1) {
			continue
		}
		product := &hlo.Value{Op: hlo.Mul, Type: weights.Type, Args: []*hlo.Value{weights, p.Broadcast(s.Factors, weights.Shape, axes)}}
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
