package schedule

import (
	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/kernel"
	"github.com/tenon/tenon/internal/kernel/maths"
)

// eachRow runs body for each of this call's iterations of all loops but the last, which it is given as an axis.
func (g *generator) eachRow(body func(p point, along axis)) {
	outer, last := g.region.Loops[:len(g.region.Loops)-1], g.region.Loops[len(g.region.Loops)-1]
	g.shareAxes(merge(outer, g.region.Body, g.region.Target), func(p point) { body(p, newAxis(last)) })
}

func (g *generator) prefix() {
	r, t := g.region, g.region.Body.DType
	g.eachRow(func(p point, along axis) {
		total := g.b.Variable(g.identity(r.Combine, t))
		g.each(along.extent, func(i dim.Expr) {
			p := p.with(along.vars, i)
			total.Set(maths.Apply(r.Combine, t, t, total.Get(), g.value(r.Body, p)))
			g.write(p, total.Get())
		})
	})
}

// sort is a merge sort from the bottom up. It stays within its buffers whatever the comparison answers.
func (g *generator) sort() {
	r, b := g.region, g.b
	output, scratch, one := g.memory[r.Output()], g.memory[r.Scratch], b.Index(1)
	g.eachRow(func(p point, along axis) {
		n := g.index(along.extent)
		within := func(i *kernel.Value) dim.Expr { return g.name(i, dim.Zero, along.extent.Plus(-1)) }
		slot := func(i *kernel.Value) *kernel.Value {
			return g.index(g.exprs(r.Target, p.with(along.vars, within(i)))[0])
		}
		loop := func(from, to *kernel.Value, body func(*kernel.Value)) {
			b.For(from, to, 1, func(i *kernel.Value) { g.scoped(func() { body(i) })() })
		}
		before := func(x, y *kernel.Value) *kernel.Value {
			return g.value(r.Body, p.with(r.Pair[:1], within(x)).with(r.Pair[1:], within(y)))
		}
		mergeRuns := func(from, to *kernel.Memory, width *kernel.Value) {
			span := width.Add(width)
			loop(b.Index(0), n.Add(span).Sub(one).Div(span), func(run *kernel.Value) {
				start := run.Mul(span)
				middle, end := start.Add(width).Min(n), start.Add(span).Min(n)
				left, right := b.Variable(start), b.Variable(middle)
				loop(start, end, func(k *kernel.Value) {
					i, j := left.Get(), right.Get()
					x, y := b.Load(from, slot(i.Min(n.Sub(one))), 1, nil), b.Load(from, slot(j.Min(n.Sub(one))), 1, nil)
					fromRight := middle.Le(i).Or(j.Lt(end).And(before(y, x)))
					b.Store(to, slot(k), fromRight.Select(y, x), nil)
					left.Set(fromRight.Select(i, i.Add(one)))
					right.Set(fromRight.Select(j.Add(one), j))
				})
			})
		}

		loop(b.Index(0), n, func(i *kernel.Value) { b.Store(output, slot(i), i, nil) })
		width := b.Variable(one)
		b.While(func() *kernel.Value { return width.Get().Lt(n) }, g.scoped(func() {
			w := width.Get()
			mergeRuns(output, scratch, w)
			mergeRuns(scratch, output, w.Add(w))
			width.Set(w.Mul(b.Index(4)))
		}))
	})
}
