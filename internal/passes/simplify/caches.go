package simplify

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// PlaceCaches finds the inputs of an exported function that come back with some entries written, and lists them in its signature
// as format.Cache describes. A cache that grows, by a Concat or an Extend, becomes a parameter with spare capacity. Where the
// new entries fit, they are written into that parameter; otherwise into a longer copy.
//
// It assumes canonical form. Afterwards there is no Extend, and a call whose caches have no spare capacity has the same results.
func PlaceCaches(f *hlo.Func) *hlo.Func {
	p := &cachePlacer{caches: findCaches(f)}
	p.Rewriter = hlo.NewRewriter(f, canon.Rule, p.replace)
	results := p.Inline(f.Body, p.declare(f.Body.Params))
	for _, c := range p.caches {
		if c.updated != nil {
			results[c.Output] = c.updated
		}
	}
	placed := p.Finish(results...)
	if len(p.caches) > 0 {
		placed.Signature = &format.Signature{Inputs: f.Signature.Inputs, Outputs: f.Signature.Outputs}
	}
	for _, c := range p.caches {
		placed.Signature.Caches, placed.Caches = append(placed.Signature.Caches, c.Cache), append(placed.Caches, c.sizes)
	}
	return placed
}

// A cache is a format.Cache, and the values that it is made of.
type cache struct {
	format.Cache
	sizes hlo.CacheSizes

	// In the original function:
	write    *hlo.Value // the Concat, Update or Scatter that adds the entries
	extend   *hlo.Value // the Extend under write, or nil
	isResult bool       // write is the output itself

	// In the new one, and with the whole capacity:
	param, updated *hlo.Value
}

type cachePlacer struct {
	*hlo.Rewriter
	caches []*cache
}

// declare adds the parameters, and returns what stands for the original ones.
func (p *cachePlacer) declare(originals []*hlo.Value) []*hlo.Value {
	types := hlo.TypesOf(originals)
	capacities := map[dim.Expr]dim.Expr{} // by length, so that all layers of a model have the same kernels
	for _, c := range p.caches {
		if c.sizes.InPlace = p.NewSymbol("in_place", dim.Zero, dim.One); c.Axis == format.Fixed {
			continue
		}
		length := originals[c.Input].Shape[c.Axis]
		if _, known := capacities[length]; !known {
			capacities[length] = p.NewSize("capacity")
		}
		c.sizes.Length, c.sizes.NewLength = length, c.write.Shape[c.Axis]
		types[c.Input].Shape = types[c.Input].Shape.With(c.Axis, capacities[length])
	}
	params := make([]*hlo.Value, len(originals))
	for i, original := range originals {
		p.Loc = original.Loc
		params[i] = p.Param(types[i])
	}
	for _, c := range p.caches {
		c.param, p.Loc = params[c.Input], originals[c.Input].Loc
		params[c.Input] = p.crop(c.param, originals[c.Input].Shape)
	}
	return params
}

func (p *cachePlacer) replace(_ *hlo.Rewriter, v *hlo.Value) *hlo.Value {
	i := slices.IndexFunc(p.caches, func(c *cache) bool { return v == c.write || v == c.extend })
	if i < 0 {
		if v.Op == hlo.Extend {
			return p.extendCopy(v, v.Shape)
		}
		return nil
	}
	switch c := p.caches[i]; {
	case v.Op == hlo.Extend:
		c.updated = p.makeRoom(c, v, func(shape dim.Shape) *hlo.Value { return p.extendCopy(v, shape) })
		extended := p.crop(c.updated, v.Shape)
		if c.Axis == format.Fixed {
			c.updated = nil
		}
		return extended
	case c.Axis == format.Fixed:
		return nil
	case v.Op == hlo.Update:
		c.updated = p.Update(c.updated, p.New(v.Args[1]), p.NewAll(v.Args[2:])...)
		return p.crop(c.updated, v.Shape)
	default:
		parts := p.NewAll(v.Args)
		room := p.makeRoom(c, v, func(shape dim.Shape) *hlo.Value { return p.padTo(parts[0], shape) })
		c.updated = p.UpdateAlong(room, p.Concat(c.Axis, parts[1:]...), c.Axis, p.Size(dtype.I64, c.sizes.Length))
		return p.crop(c.updated, v.Shape)
	}
}

// makeRoom returns the cache with at least the size that v, a Concat or an Extend, gives it: the parameter itself if the caller
// lets that be written and it has room, and otherwise a copy.
func (p *cachePlacer) makeRoom(c *cache, v *hlo.Value, copyTo func(dim.Shape) *hlo.Value) *hlo.Value {
	axis, shape := v.Attr.(int), v.Shape
	needed, capacity := shape[axis], c.param.Shape[axis]
	if c.isResult {
		p.Require(dim.Or(dim.Equal(c.sizes.InPlace, dim.Zero), dim.LessEq(needed, capacity)), format.CacheFull, capacity, needed)
	}
	if c.Axis != format.Fixed {
		shape = shape.With(axis, dim.Max(needed, capacity))
	}
	inPlace := c.sizes.InPlace
	for axis, size := range shape {
		inPlace = inPlace.Mul(dim.Equal(size, c.param.Shape[axis]))
	}
	return p.If(p.Size(dtype.Bool, inPlace),
		func() []*hlo.Value {
			return []*hlo.Value{p.Emit(hlo.Reshape, hlo.Type{DType: v.DType, Shape: shape}, nil, c.param)}
		},
		func() []*hlo.Value { return []*hlo.Value{copyTo(shape)} })[0]
}

// extendCopy spells out an Extend, with a shape that may be longer than its own.
func (p *cachePlacer) extendCopy(v *hlo.Value, shape dim.Shape) *hlo.Value {
	used := p.Map(hlo.Lt, p.Iota(dtype.I64, shape, v.Attr.(int)), p.BroadcastTo(p.New(v.Args[1]), shape))
	return p.Select(used, p.padTo(p.New(v.Args[0]), shape), p.Fill(p.Int(v.DType, 0), shape))
}

// padTo adds zeros at the ends of x's axes.
func (p *cachePlacer) padTo(x *hlo.Value, shape dim.Shape) *hlo.Value {
	low, step := origin(x)
	return p.Emit(hlo.Pad, hlo.Type{DType: x.DType, Shape: shape}, hlo.PadAttr{Low: low, Step: step}, x, p.Int(x.DType, 0))
}

// crop drops elements from the ends of x's axes.
func (p *cachePlacer) crop(x *hlo.Value, shape dim.Shape) *hlo.Value {
	start, step := origin(x)
	return p.Emit(hlo.Slice, hlo.Type{DType: x.DType, Shape: shape}, hlo.SliceAttr{Start: start, Step: step}, x)
}

// origin returns the start and the step of a Slice or a Pad that leaves each element of x at its index.
func origin(x *hlo.Value) (start, step dim.Shape) {
	return make(dim.Shape, x.Rank()), slices.Repeat(dim.Shape{dim.One}, x.Rank())
}
