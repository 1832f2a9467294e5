package legalize

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// This file splits the ops that combine elements, by a block or by an associative op.

func (s *splitter) fold(v *hlo.Value, args []parts) []parts {
	n, block := len(v.Tuple), v.Blocks[0]
	results := s.Fold(flatten(args[:n]), flatten(args[n:]), v.Attr.([]int), func(accumulated, elements []*hlo.Value) []*hlo.Value {
		return flatten(s.inline(block, group(slices.Concat(accumulated, elements), hlo.TypesOf(block.Params))))
	})
	return group(results, v.Tuple)
}

func (s *splitter) argsort(v *hlo.Value, keys []parts) *hlo.Value {
	return s.Argsort(flatten(keys), v.Attr.(int), func(x, y []*hlo.Value) *hlo.Value {
		var params []parts
		right := group(y, hlo.TypesOf(v.Args))
		for i, left := range group(x, hlo.TypesOf(v.Args)) {
			params = append(params, left, right[i])
		}
		return s.inline(v.Blocks[0], params)[0][0]
	})
}

func (s *splitter) identity(op hlo.Op, t dtype.Type) parts {
	z := hlo.Identity(op, t)
	return parts{s.Const(part(z, 0)), s.Const(part(z, 1))}
}

func (s *splitter) reduce(v *hlo.Value, x parts) parts {
	attr := v.Attr.(hlo.ReduceAttr)
	return s.Fold(x, s.identity(attr.Combine, v.DType), attr.Axes, func(accumulated, elements []*hlo.Value) []*hlo.Value {
		return complexOp(s.Builder, attr.Combine, accumulated, elements)
	})
}

// prefix is a loop along the axis, since no primitive scans two tensors together.
func (s *splitter) prefix(v *hlo.Value, x parts) parts {
	attr := v.Attr.(hlo.ReduceAttr)
	axis := attr.Axes[0]
	layer := v.Shape.With(axis, dim.One)
	first := s.identity(attr.Combine, v.DType).each(func(p *hlo.Value) *hlo.Value { return s.Fill(p, layer) })
	return s.repeat(v.Shape[axis], slices.Concat(x, first), func(i *hlo.Value, carried parts) parts {
		starts := slices.Repeat([]*hlo.Value{s.Int(dtype.I64, 0)}, v.Rank())
		starts[axis] = i
		next := x.each(func(p *hlo.Value) *hlo.Value { return s.DynamicSlice(p, layer, starts...) })
		total := complexOp(s.Builder, attr.Combine, carried[2:], next)
		return append(parts{s.Update(carried[0], total[0], starts...), s.Update(carried[1], total[1], starts...)}, total...)
	})[:2]
}

func (p parts) each(apply func(*hlo.Value) *hlo.Value) parts {
	results := make(parts, len(p))
	for k, x := range p {
		results[k] = apply(x)
	}
	return results
}

// repeat builds a loop of count steps.
func (s *splitter) repeat(count dim.Expr, initial parts, step func(i *hlo.Value, carried parts) parts) parts {
	if count == dim.Zero {
		return initial
	}
	return s.While(slices.Concat(parts{s.Int(dtype.I64, 0)}, initial),
		func(xs []*hlo.Value) *hlo.Value { return s.Map(hlo.Lt, xs[0], s.Size(dtype.I64, count)) },
		func(xs []*hlo.Value) []*hlo.Value {
			return slices.Concat(parts{s.Add(xs[0], s.Int(dtype.I64, 1))}, step(xs[0], xs[1:]))
		})[1:]
}

func (s *splitter) scatter(v *hlo.Value, args []parts) parts {
	block := v.Blocks[0]
	mixes := func(x *hlo.Value) bool { return !isComplex(x) || !actsOnEachPart(x) }
	if len(args[0]) != len(args[1]) || isComplex(v) && slices.ContainsFunc(block.Values, mixes) {
		return s.scatterInTurn(v, args)
	}
	results := make(parts, len(args[0]))
	for k := range results {
		types := []hlo.Type{hlo.Scalar(args[0][k].DType), hlo.Scalar(args[1][k].DType)}
		results[k] = s.onPart(v, args, k, s.Block(types, func(params []*hlo.Value) []*hlo.Value {
			// Part k of the result does not look at the other part, so anything may stand for that.
			old, update := slices.Repeat(params[:1], len(results)), slices.Repeat(params[1:], len(results))
			return s.inline(block, []parts{old, update})[0][k : k+1]
		}))
	}
	return results
}

// scatterInTurn applies one update in each step of a loop, since a Scatter cannot write two tensors. The updates that
// fall outside go to a spare element.
func (s *splitter) scatterInTurn(v *hlo.Value, args []parts) parts {
	count, one := v.Shape.Count(), dim.Static(1)
	flat := func(x *hlo.Value) *hlo.Value { return s.Reshape(x, dim.Shape{x.Shape.Count()}) }
	targets, updates := flat(s.targets(v, flatten(args[2:]))), args[1].each(flat)
	padded := args[0].each(func(x *hlo.Value) *hlo.Value { return s.Pad(flat(x), s.Int(x.DType, 0), dim.Static(0), one, nil) })
	return s.repeat(targets.Shape[0], padded, func(i *hlo.Value, x parts) parts {
		at := func(position *hlo.Value) func(*hlo.Value) *hlo.Value {
			return func(x *hlo.Value) *hlo.Value { return s.Reshape(s.DynamicSlice(x, one, position), nil) }
		}
		target := at(i)(targets)
		combined := s.inline(v.Blocks[0], []parts{x.each(at(target)), updates.each(at(i))})[0]
		next := make(parts, len(x))
		for k := range next {
			next[k] = s.Update(x[k], s.Reshape(combined[k], one), target)
		}
		return next
	}).each(func(x *hlo.Value) *hlo.Value { return s.Reshape(s.SliceAxis(x, 0, dim.Zero, count), v.Shape) })
}

// targets returns the row-major position that each update of a Scatter goes to, or the one past the last.
func (s *splitter) targets(v *hlo.Value, starts []*hlo.Value) *hlo.Value {
	shape, zero := v.Args[1].Shape, s.Int(dtype.I64, 0)
	position, inside := s.Fill(zero, shape), s.Int(dtype.Bool, 1)
	for axis, part := range v.Attr.(hlo.IndexAttr) {
		index, size := zero, s.Size(dtype.I64, v.Shape[axis])
		if part.Start != hlo.None {
			start := starts[part.Start]
			if start.DType == dtype.U64 {
				start = s.Map(hlo.Min, start, s.Int(dtype.U64, dim.MaxSize))
			}
			index = s.BroadcastTo(s.Convert(start, dtype.I64), shape)
		}
		if part.Offset != hlo.None {
			index = s.Add(index, s.Iota(dtype.I64, shape, part.Offset))
		}
		inside = s.Map(hlo.And, inside, s.Map(hlo.And, s.Map(hlo.Le, zero, index), s.Map(hlo.Lt, index, size)))
		position = s.Add(s.Mul(position, size), index)
	}
	return s.Select(inside, position, s.Size(dtype.I64, v.Shape.Count()))
}
