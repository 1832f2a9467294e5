package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// combines reports whether a Scatter's update needs what it replaces.
func combines(r *formula.Region) bool { return slices.Contains(formula.Loads(r.Body), r.Target) }

// stored counts the numbers that a kernel sees in a tensor.
func stored(t *formula.Tensor) dim.Expr {
	return t.Extent().Count().Times(int64(t.DType.Size() / t.Stored().Size()))
}

// scatter gives each update an invocation. An update that combines 32-bit elements does so by compare-and-swap. Otherwise
// the updates of an element first elect an owner, which alone stores it: the last of them if they replace the element, or the
// head of a linked list of them all if they combine. The three passes clear the scratch, elect, and store.
func (g *emitter) scatter(axes []loops.Axis) {
	r, b := g.Region, g.B
	g.eachThread(count(axes), func(i dim.Expr) {
		p := locate(loops.Point{}, axes, i)
		b.If(g.Eval(r.Guard, p), g.Scoped(func() {
			position, update := g.Index(g.Exprs(r.Target, p)[0]), g.Index(i)
			if g.Interface.Scratch == nil {
				g.atomically(g.Memory[r.Output()], position, func(old *kernel.Value) *kernel.Value {
					g.Define(r.Target, p, old)
					return g.Eval(r.Body, p)
				})
				return
			}
			words, links := g.Memory[g.Interface.Scratch], g.Index(stored(r.Output()))
			g.inPass(0, func() { b.Store(words, position, b.Index(-1), nil) }, func() {
				g.inPass(1, func() {
					if combines(r) {
						b.Store(words, links.Add(update), g.atomically(words, position, func(*kernel.Value) *kernel.Value { return update }), nil)
					} else {
						g.atomically(words, position, update.Max)
					}
				}, func() {
					b.If(b.Load(words, position, 1, nil).Eq(update), g.Scoped(func() { g.applyUpdates(axes, update, links) }), nil)
				})
			})
		}), nil)
	})
}

func (g *emitter) applyUpdates(axes []loops.Axis, head, links *kernel.Value) {
	r, b := g.Region, g.B
	apply := func(update *kernel.Value) {
		p := locate(loops.Point{}, axes, g.Symbol(update, dim.Zero, count(axes).Plus(-1)))
		g.StoreResult(p, g.Eval(r.Body, p))
	}
	if !combines(r) {
		apply(head)
		return
	}
	next := b.Variable(head)
	g.While(func() *kernel.Value { return b.Index(0).Le(next.Get()) }, func() {
		update := next.Get()
		apply(update)
		next.Set(b.Load(g.Memory[g.Interface.Scratch], links.Add(update), 1, nil))
	})
}

// atomically replaces an element of 32 bits by a function of it, and returns what it replaced.
func (g *emitter) atomically(m *kernel.Memory, position *kernel.Value, change func(old *kernel.Value) *kernel.Value) *kernel.Value {
	seen := g.B.Variable(g.B.Load(m, position, 1, nil))
	g.While(func() *kernel.Value {
		expected := seen.Get()
		old := g.B.CompareSwap(m, position, expected, change(expected))
		seen.Set(old)
		return old.Bitcast(dtype.U32).Ne(expected.Bitcast(dtype.U32))
	}, func() {})
	return seen.Get()
}
