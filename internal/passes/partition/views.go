package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// repeatsElements reports whether a view shows an element twice in a way that its index does not reveal by lacking
// a variable.
func repeatsElements(v *hlo.Value, a *access) bool {
	switch v.Op {
	case hlo.Broadcast:
		dropped := a.region.VarsOf(hlo.Pick(a.index, hlo.Others(v.Rank(), v.Axes()))...)
		return slices.ContainsFunc(hlo.Pick(a.index, v.Axes()), func(e dim.Expr) bool { return e.Mentions(dropped...) })
	case hlo.Window:
		return v.Overlaps()
	}
	return false
}

func (p *partitioner) pad(v *hlo.Value, a *access) thunk {
	x, attr := v.Args[0], v.Attr.(hlo.PadAttr)
	inside := a.at(make([]dim.Expr, x.Rank()))
	var predicates []dim.Expr
	for axis, size := range x.Shape {
		offset, step := a.index[axis].Sub(attr.Low[axis]), attr.Step[axis]
		if inside.index[axis] = offset.Div(step); size != v.Shape[axis] || offset != a.index[axis] || step != dim.One {
			predicates = append(predicates, offset, size.Plus(-1).Sub(inside.index[axis]), offset.Mod(step).Neg())
		}
	}
	outside := a.at(nil)
	inside.guarded, outside.guarded = true, true
	return a.region.choose(predicates,
		func() thunk { return p.request(x, inside).node },
		func() thunk { return p.request(v.Args[1], outside).node })
}

func (p *partitioner) concat(v *hlo.Value, a *access) thunk {
	axis := v.Attr.(int)
	starts := make([]dim.Expr, len(v.Args))
	for i, x := range v.Args[:len(v.Args)-1] {
		starts[i+1] = starts[i].Add(x.Shape[axis])
	}
	return a.region.bisect(a.index[axis], starts, func(i int) thunk {
		part := a.at(dim.Shape(a.index).With(axis, a.index[axis].Sub(starts[i])))
		part.guarded = true
		return p.request(v.Args[i], part).node
	})
}

func (p *partitioner) gather(v *hlo.Value, a *access) thunk {
	x := v.Args[0]
	source := a.at(p.indexed(v, v.Args[1:], a, func(axis int, window dim.Expr) (lo, hi dim.Expr) {
		return dim.Zero, x.Shape[axis].Sub(window)
	}))
	source.flat = true
	source.repeats = source.repeats || !p.of(x).constant && !v.Shape.Count().AtMost(x.Shape.Count())
	return p.request(x, source).node
}

// indexed returns the element of v's first argument that its IndexAttr maps a's element to. Each start is clamped to
// what bounds says for its axis.
func (p *partitioner) indexed(v *hlo.Value, starts []*hlo.Value, a *access, bounds func(axis int, window dim.Expr) (lo, hi dim.Expr)) []dim.Expr {
	domain := v.Shape
	if v.Op == hlo.Scatter {
		domain = v.Args[1].Shape
	}
	index := make([]dim.Expr, v.Args[0].Rank())
	for axis, part := range v.Attr.(hlo.IndexAttr) {
		window := dim.One
		if part.Offset != hlo.None {
			index[axis], window = a.index[part.Offset], domain[part.Offset]
		}
		if part.Start != hlo.None {
			start := starts[part.Start]
			lo, hi := bounds(axis, window)
			index[axis] = index[axis].Add(p.bind(start, a.at(startIndex(start, a.index)), lo, hi))
		}
	}
	return index
}

// startIndex returns the element of a tensor of starts, whose sizes may be 1, that applies at an index.
func startIndex(start *hlo.Value, index []dim.Expr) []dim.Expr {
	at := make([]dim.Expr, start.Rank())
	for _, axis := range start.Shape.NonUnit() {
		at[axis] = index[axis]
	}
	return at
}

// bind returns an element of an integer tensor as an expression, clamped to between lo and hi.
func (p *partitioner) bind(v *hlo.Value, a access, lo, hi dim.Expr) dim.Expr {
	if exprs, ok := v.Exprs(); ok && len(exprs) == 1 {
		return dim.Clamp(exprs[0], lo, hi)
	}
	if lo == hi {
		return lo
	}
	a.part, a.flat = dim.Zero, true
	return a.region.Bind(lo, hi, a.index, p.request(v, a).node)
}
