package stablehlo

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/stablehlo/mlir"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A combiner is a function of scalars, such as the body of a reduction. It is lowered once into a block of its
// own, where its form can be recognised whatever the source's spelling, and then copied to where it is needed.
type combiner struct {
	n *node
	*hlo.Block
}

// combiner lowers a region of n's op, which must have the given numbers of parameters and results.
func (n *node) combiner(region, params, results int) combiner {
	b := n.region(region)
	return n.newCombiner(b, params, results, func(args []*hlo.Value) []*hlo.Value { return n.block(b, args) })
}

// calledCombiner is combiner for the function that a custom call refers to.
func (n *node) calledCombiner(params, results int) combiner {
	called := get[[]any](n.attrs(), "called_computations", "a list")
	n.require(len(called) == 1, "must have one of called_computations")
	f := n.function(called[0])
	n.require(f.Body != nil && !n.frame.within(f), "@%s must have a body, and must not be recursive", f.Name)
	return n.newCombiner(f.Body, params, results, func(args []*hlo.Value) []*hlo.Value { return n.inline(f, args) })
}

func (n *node) newCombiner(b *mlir.Block, params, results int, body func([]*hlo.Value) []*hlo.Value) combiner {
	outer := n.scalar
	n.scalar = true
	block := n.Block(n.freshTypes(typesOf(b.Params)), body)
	n.scalar = outer
	n.require(len(block.Params) == params && len(block.Results) == results &&
		!slices.ContainsFunc(slices.Concat(block.Params, block.Results), func(v *hlo.Value) bool { return v.Rank() > 0 }),
		"its body must take %d scalars and give %d, but takes %v and gives %v", params, results, hlo.TypesOf(block.Params), hlo.TypesOf(block.Results))
	n.require(!slices.ContainsFunc(block.Values, (*hlo.Value).HasEffect), "its body may only do arithmetic on scalars")
	return combiner{n, block}
}

// primitive returns the op that c applies to its two parameters, if that is all it does and the op is associative.
func (c combiner) primitive() (hlo.Op, bool) {
	v := c.Results[0]
	return v.Op, len(c.Params) == 2 && v.Op.Is(hlo.Associative) && slices.Contains(v.Args, c.Params[0]) && slices.Contains(v.Args, c.Params[1])
}

// widen converts tensors to the types of c's first parameters, which the specification allows to be wider.
func (c combiner) widen(xs []*hlo.Value) []*hlo.Value {
	widened := make([]*hlo.Value, len(xs))
	for i, x := range xs {
		widened[i] = c.n.Convert(x, c.Params[i].DType)
	}
	return widened
}

// apply evaluates c on scalars, or on each element of tensors of one shape.
func (c combiner) apply(args ...*hlo.Value) []*hlo.Value {
	results := make([]*hlo.Value, len(c.Results))
	copies := c.bind(args)
	for i, v := range c.Results {
		if results[i] = c.copy(v, copies); results[i].Rank() == 0 && len(args) > 0 {
			results[i] = c.n.Fill(results[i], args[0].Shape)
		}
	}
	return results
}

// bind starts a copy of c. An argument may be nil if the results that will be asked for do not depend on it.
func (c combiner) bind(args []*hlo.Value) map[*hlo.Value]*hlo.Value {
	copies := map[*hlo.Value]*hlo.Value{}
	for _, v := range c.Values {
		copies[v] = nil
	}
	for i, param := range c.Params {
		if args[i] != nil {
			c.n.require(args[i].DType == param.DType, "its body takes %v, not %v", param.DType, args[i].DType)
			copies[param] = args[i]
		}
	}
	return copies
}

func (c combiner) copy(v *hlo.Value, copies map[*hlo.Value]*hlo.Value) *hlo.Value {
	made, inside := copies[v]
	if !inside {
		return v
	} else if made != nil {
		return made
	}
	args := each(v.Args, func(x *hlo.Value) *hlo.Value { return c.copy(x, copies) })
	switch n := c.n; {
	case v.Op == hlo.Convert:
		made = n.Convert(args[0], v.DType)
	case v.Op == hlo.Bitcast:
		made = n.Bitcast(args[0], v.DType)
	case v.Op.Is(hlo.Elementwise):
		made = n.Map(v.Op, args...)
	case v.Op == hlo.Const || v.Op == hlo.Sizes:
		made = n.Clone(v, nil, nil)
	case v.Op == hlo.Reshape || v.Op == hlo.Broadcast:
		n.require(v.Shape.Count() == dim.One, "its body may only do arithmetic on scalars, but makes a %v", v.Type)
		made = args[0]
	default:
		n.Failf("its body may only do arithmetic on scalars, but has a %s", v.Loc.Op)
	}
	copies[v] = made
	return made
}

// holds is apply for a predicate.
func (c combiner) holds(args ...*hlo.Value) *hlo.Value {
	c.n.require(c.Results[0].DType == dtype.Bool, "its body must give an i1, not %v", c.Results[0].Type)
	return c.apply(args...)[0]
}
