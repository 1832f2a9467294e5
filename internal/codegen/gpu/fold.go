package gpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A folder emits a Fold, such as an arg-max, at one point. Its step is associative and need not commute, so each invocation takes
// a consecutive range, and their results are folded in order.
type folder struct {
	*emitter
	formula.Folding
	node  *formula.Node
	at    loops.Point
	axes  []loops.Axis
	width int // as in Rows
}

func (g *emitter) folder(n *formula.Node, p loops.Point, width int) folder {
	p = p.Only(n.Free)
	for _, arg := range n.Args {
		g.HoistReductions(arg, []loops.Point{p})
	}
	return folder{g, n.Folding(), n, p, loops.Coalesce(n.Vars, n.Folding().Elements...), width}
}

func (f folder) elements(i dim.Expr) []*kernel.Value {
	return f.EvalAll(f.Elements, locate(f.at, f.axes, i))
}

func (f folder) step(state, elements []*kernel.Value) []*kernel.Value {
	return f.FoldStep(f.Folding, locate(f.at, f.axes, dim.Zero), state, elements)
}

// together has the invocations of a column fold so many elements. If there are none, the result is anything.
func (f folder) together(total dim.Expr, elements func(i dim.Expr) []*kernel.Value) []*kernel.Value {
	parts := f.column(f.width)
	share := dim.Max(total.CeilDiv(parts.size), dim.One)
	state, start := f.NewVariables(f.EvalAll(f.First, f.at)), parts.member.Mul(share)
	f.If([]dim.Expr{below(start, total)}, func() {
		state.Set(elements(f.Materialize(start, total)))
		f.ForRange(start.Plus(1), dim.Min(start.Add(share), total), total, func(i dim.Expr) { state.Set(f.step(state.Get(), elements(i))) })
	}, nil)
	return f.tree(f.width, state.Get(), total.CeilDiv(share), f.step)
}

// result is the Fold's value, given what all its elements come to.
func (f folder) result(all []*kernel.Value) *kernel.Value {
	first := f.EvalAll(f.First, f.at)
	return f.either([]dim.Expr{f.node.Length().Plus(-1)}, first, func() []*kernel.Value { return f.step(first, all) }, nil)[f.node.Bits]
}

func (g *emitter) foldTogether(n *formula.Node, p loops.Point, width int) *kernel.Value {
	f := g.folder(n, p, width)
	return f.result(f.together(n.Length(), f.elements))
}

// foldChunks folds one chunk of a row into the scratch and, in a second pass, the chunks. No chunk of a row with elements is empty.
func (g *emitter) foldChunks(w *Rows, p loops.Point, row, chunk dim.Expr, finish func()) {
	n, partials := w.Reductions[0], g.Memory[g.Interface.Scratch]
	f, each := g.folder(n, p, 1), n.Length().CeilDiv(w.Chunks)
	slot := func(chunk dim.Expr, i int) dim.Expr {
		return w.partials().Flatten([]dim.Expr{row, chunk, dim.Const(i)})
	}
	g.inPass(0, func() {
		start := chunk.Mul(each)
		length := g.Materialize(dim.Min(n.Length().Sub(start), each), each.Plus(1))
		state := f.together(length, func(i dim.Expr) []*kernel.Value { return f.elements(g.Materialize(start.Add(i), n.Length())) })
		g.onLeader(g.everyThread(), func() {
			for i, x := range state {
				g.Store(partials, slot(chunk, i), asWide(x), nil)
			}
		})
	}, func() {
		g.Define(n, p, f.result(f.together(w.Chunks, func(chunk dim.Expr) (state []*kernel.Value) {
			for i, x := range f.State {
				state = append(state, fromWide(g.Load(partials, slot(chunk, i), nil), kernel.Storage(x.DType)))
			}
			return state
		})))
		finish()
	})
}

// asWide returns the bits of a scalar as a U64, and fromWide is its inverse.
func asWide(x *kernel.Value) *kernel.Value {
	if t := x.Type.Elem; t != dtype.Bool {
		x = x.Bitcast(dtype.Of(dtype.Unsigned, t.Bits()))
	}
	return x.Convert(dtype.U64)
}

func fromWide(x *kernel.Value, t dtype.Type) *kernel.Value {
	if t == dtype.Bool {
		return x.Ne(x.Int(0))
	}
	return x.Convert(dtype.Of(dtype.Unsigned, t.Bits())).Bitcast(t)
}
