package partition

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// reductionVars returns a variable for each of sizes, and the access of what is reduced, less its index. Where a's own
// inner loops have the same extents it uses their variables, so that a reduction and its user share their nodes.
func reductionVars(a *access, sizes dim.Shape) (vars []dim.Expr, inner access) {
	depth, _ := a.depth()
	spare := a.scope[depth:]
	inner = a.at(nil)
	inner.scope, inner.reducing = slices.Clone(a.scope[:depth]), true
	for _, size := range sizes {
		if len(spare) > 0 && spare[0].Extent() == size {
			vars, spare = append(vars, spare[0]), spare[1:]
		} else {
			vars = append(vars, a.region.Var(size))
		}
	}
	inner.scope, inner.reduced = append(inner.scope, loopsOf(vars)...), loopsOf(vars)
	return vars, inner
}

// loopsOf drops the zeros that stand for axes of size 1.
func loopsOf(vars []dim.Expr) []dim.Expr {
	return slices.DeleteFunc(slices.Clone(vars), dim.Expr.IsConst)
}

// overAxes returns the loops that reduce some axes of a shape, in the order given, and the access of an element.
func overAxes(a *access, shape dim.Shape, axes []int) ([]dim.Expr, access) {
	vars, inner := reductionVars(a, shape.Pick(axes))
	inner.index = make([]dim.Expr, len(shape))
	for i, axis := range slices.Concat(hlo.Others(len(shape), axes), axes) {
		inner.index[axis] = slices.Concat(a.index, vars)[i]
	}
	return loopsOf(vars), inner
}

func (p *partitioner) reduce(v *hlo.Value, a *access) thunk {
	x, attr := v.Args[0], v.Attr.(hlo.ReduceAttr)
	axes := slices.DeleteFunc(slices.Clone(p.of(x).order), func(axis int) bool { return !slices.Contains(attr.Axes, axis) })
	vars, inner := overAxes(a, x.Shape, axes)
	element := p.request(x, inner)
	return func() *formula.Node { return a.region.Reduce(attr.Combine, vars, element.node()) }
}

func (p *partitioner) fold(v *hlo.Value, which int, a *access) thunk {
	n := len(v.Tuple)
	vars, inner := overAxes(a, v.Args[0].Shape, v.Attr.([]int))
	elements, first := p.requestAll(v.Args[:n], inner), p.requestAll(v.Args[n:], a.at(nil))
	step := p.scalarBlock(v, a)
	return func() *formula.Node {
		f := formula.Folding{First: nodes(first), Elements: nodes(elements)}
		for i, t := range v.Tuple {
			f.State = append(f.State, a.region.Carried(t.DType, inner.scope))
			f.Incoming = append(f.Incoming, a.region.Carried(f.Elements[i].DType, inner.scope))
		}
		f.Next = step(slices.Concat(f.State, f.Incoming)...)
		return a.region.Fold(vars, f, which)
	}
}

// scalarBlock returns a function that applies v's block to nodes.
func (p *partitioner) scalarBlock(v *hlo.Value, a *access) func(params ...*formula.Node) []*formula.Node {
	outside := a.at(nil)
	outside.flat = true
	block, captures := v.Blocks[0], v.Captures()
	captured := p.requestAll(captures, outside)
	return func(params ...*formula.Node) []*formula.Node {
		known, given := map[*hlo.Value]*formula.Node{}, slices.Concat(params, nodes(captured))
		for i, x := range slices.Concat(block.Params, captures) {
			known[x] = given[i]
		}
		lookup := func(values []*hlo.Value) (found []*formula.Node) {
			for _, x := range values {
				found = append(found, known[x])
			}
			return found
		}
		for _, x := range block.Values {
			if len(x.Args) == 0 {
				known[x] = p.compute(x, &outside)()
			} else {
				known[x] = a.region.Apply(x.Op, x.DType, lookup(x.Args)...)
			}
		}
		return lookup(block.Results)
	}
}

// dot computes an element of a product. That of a tiled one is the element that its epilogue is at.
func (p *partitioner) dot(v *hlo.Value, a *access) thunk {
	anchor := p.of(cmp.Or(p.of(v).summedBy, v))
	d, b := anchor.product, a.region
	var vars []dim.Expr
	var factors [2]access
	if e := anchor.epilogue; e != nil {
		vars = e.vars
		factors[0] = access{region: b, scope: loopsOf(e.loops), context: context{flat: true, repeats: true}}
		factors[1] = factors[0]
		factors[1].packing = true
	} else {
		depth, inner := reductionVars(a, d.sizes.Pick(d.depth))
		vars = slices.Concat(a.index, make([]dim.Expr, len(d.sizes)-v.Rank()))
		for i, label := range d.depth {
			vars[label] = depth[i]
		}
		factors = [2]access{inner, inner}
	}
	var sides []*access
	for i, x := range d.factors {
		factors[i].index = hlo.Pick(vars, d.labels[i])
		sides = append(sides, p.request(x, factors[i]))
	}
	return func() *formula.Node {
		x, y := b.Convert(v.DType, sides[0].node()), b.Convert(v.DType, sides[1].node())
		depth := slices.DeleteFunc(slices.Clone(d.depth), func(label int) bool { return label < v.Rank() }) // less any blocks
		sum := b.Reduce(hlo.Add, hlo.Pick(vars, depth), b.Apply(hlo.Mul, v.DType, x, y))
		if d.tiled {
			b.product, b.factors = sum, [2]*formula.Node(nodes(sides))
		}
		return sum
	}
}
