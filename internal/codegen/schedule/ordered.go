package schedule

import (
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// eachRow runs body for each of this call's iterations of all loops but the last, which it is given as an axis.
func (g *generator) eachRow(body func(p point, along axis)) {
	outer, last := g.region.Loops[:len(g.region.Loops)-1], g.region.Loops[len(g.region.Loops)-1]
	g.shareAxes(merge(outer, g.region.Body, g.region.Target), func(p point) { body(p, newAxis(last)) })
}

func (g *generator) prefix() { g.eachRow(g.prefixRow) }

func (g *generator) prefixRow(p point, along axis) {
	r, t := g.region, g.region.Body.DType
	total := g.b.Variable(g.identity(r.Combine, t))
	g.each(along.extent, func(i dim.Expr) {
		p := p.with(along.vars, i)
		total.Set(maths.Apply(r.Combine, t, t, total.Get(), g.value(r.Body, p)))
		g.write(p, total.Get())
	})
}

// A sorter orders the positions of one row. It stays within its buffers whatever the comparison answers.
type sorter struct {
	*generator
	row    point
	along  axis
	output *kernel.Memory
	one    *kernel.Value
}

func (g *generator) sort() {
	g.eachRow(func(p point, along axis) {
		s := sorter{g, p, along, g.memory[g.region.Output()], g.b.Index(1)}
		if g.region.Scratch == nil {
			s.insertionSort()
		} else {
			s.mergeSort()
		}
	})
}

// slot returns the position in the output of a place in the row.
func (s sorter) slot(i *kernel.Value) *kernel.Value {
	return s.index(s.exprs(s.region.Target, s.row.with(s.along.vars, s.name(i, dim.Zero, s.along.extent.Plus(-1))))[0])
}

func (s sorter) before(x, y *kernel.Value) *kernel.Value {
	pair := s.region.Pair
	last := pair[0].Extent().Plus(-1)
	return s.value(s.region.Body, s.row.with(pair[:1], s.name(x, dim.Zero, last)).with(pair[1:], s.name(y, dim.Zero, last)))
}

func (s sorter) repeat(from, to *kernel.Value, body func(*kernel.Value)) {
	s.b.For(from, to, 1, func(i *kernel.Value) { s.scoped(func() { body(i) })() })
}

// insertionSort keeps the first few. Most elements of a long row take one comparison, with the last of those.
func (s sorter) insertionSort() {
	b, zero, kept := s.b, s.b.Index(0), s.index(s.along.extent)
	b.Store(s.output, s.slot(zero), zero, nil)
	s.repeat(s.one, s.index(s.region.Pair[0].Extent()), func(i *kernel.Value) {
		place := b.Variable(i.Min(kept))
		put := func(x *kernel.Value) {
			b.If(place.Get().Lt(kept), s.scoped(func() { b.Store(s.output, s.slot(place.Get()), x, nil) }), nil)
		}
		previous := func() *kernel.Value { return b.Load(s.output, s.slot(place.Get().Sub(s.one).Max(zero)), 1, nil) }
		s.repeatWhile(func() *kernel.Value { return zero.Lt(place.Get()).And(s.before(i, previous())) }, func() {
			put(previous())
			place.Set(place.Get().Sub(s.one))
		})
		put(i)
	})
}

// mergeSort works from the bottom up.
func (s sorter) mergeSort() {
	b, scratch, n := s.b, s.memory[s.region.Scratch], s.index(s.along.extent)
	s.repeat(b.Index(0), n, func(i *kernel.Value) { b.Store(s.output, s.slot(i), i, nil) })
	width := b.Variable(s.one)
	b.While(func() *kernel.Value { return width.Get().Lt(n) }, s.scoped(func() {
		w := width.Get()
		s.mergeRuns(s.output, scratch, w)
		s.mergeRuns(scratch, s.output, w.Add(w))
		width.Set(w.Mul(b.Index(4)))
	}))
}

func (s sorter) mergeRuns(from, to *kernel.Memory, width *kernel.Value) {
	b, n, span := s.b, s.index(s.along.extent), width.Add(width)
	s.repeat(b.Index(0), n.Add(span).Sub(s.one).Div(span), func(run *kernel.Value) {
		start := run.Mul(span)
		middle, end := start.Add(width).Min(n), start.Add(span).Min(n)
		left, right := b.Variable(start), b.Variable(middle)
		s.repeat(start, end, func(k *kernel.Value) {
			i, j := left.Get(), right.Get()
			x, y := b.Load(from, s.slot(i.Min(n.Sub(s.one))), 1, nil), b.Load(from, s.slot(j.Min(n.Sub(s.one))), 1, nil)
			fromRight := middle.Le(i).Or(j.Lt(end).And(s.before(y, x)))
			b.Store(to, s.slot(k), fromRight.Select(y, x), nil)
			left.Set(fromRight.Select(i, i.Add(s.one)))
			right.Set(fromRight.Select(j.Add(s.one), j))
		})
	})
}
