package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A sorter orders the positions of one row. It stays within its buffers whatever the comparison answers.
type sorter struct {
	loops.SortRow
	output *kernel.Memory
	one    *kernel.Value
}

func (g *emitter) sort(rows *Rows) {
	g.parallelPoints(rows.Outer, func(p loops.Point) {
		s := sorter{loops.SortRow{Generator: g.Generator, Row: p, Along: rows.Along}, g.Memory[g.Region.Output()], g.B.Index(1)}
		if g.Region.TopK {
			s.insertionSort()
		} else {
			s.mergeSort()
		}
	})
}

func (s sorter) repeat(from, to *kernel.Value, body func(*kernel.Value)) {
	s.B.For(from, to, 1, func(i *kernel.Value) { s.Scoped(func() { body(i) })() })
}

// insertionSort keeps the first k positions in order. Most elements of a long row take one comparison, with the last of those.
func (s sorter) insertionSort() {
	b, zero, kept := s.B, s.B.Index(0), s.Index(s.Along.Extent)
	b.Store(s.output, s.Slot(zero), zero, nil)
	s.repeat(s.one, s.Index(s.Region.Pair[0].Extent()), func(i *kernel.Value) {
		place := b.Variable(i.Min(kept))
		put := func(x *kernel.Value) {
			b.If(place.Get().Lt(kept), s.Scoped(func() { b.Store(s.output, s.Slot(place.Get()), x, nil) }), nil)
		}
		previous := func() *kernel.Value { return b.Load(s.output, s.Slot(place.Get().Sub(s.one).Max(zero)), 1, nil) }
		s.While(func() *kernel.Value { return zero.Lt(place.Get()).And(s.Before(i, previous())) }, func() {
			put(previous())
			place.Set(place.Get().Sub(s.one))
		})
		put(i)
	})
}

// mergeSort merges sorted runs of doubling length, back and forth between the output and the scratch.
func (s sorter) mergeSort() {
	b, scratch, n := s.B, s.Memory[s.Interface.Scratch], s.Index(s.Along.Extent)
	s.repeat(b.Index(0), n, func(i *kernel.Value) { b.Store(s.output, s.Slot(i), i, nil) })
	width := b.Variable(s.one)
	b.While(func() *kernel.Value { return width.Get().Lt(n) }, s.Scoped(func() {
		w := width.Get()
		s.mergeRuns(s.output, scratch, w)
		s.mergeRuns(scratch, s.output, w.Add(w))
		width.Set(w.Mul(b.Index(4)))
	}))
}

func (s sorter) mergeRuns(from, to *kernel.Memory, width *kernel.Value) {
	b, n, span := s.B, s.Index(s.Along.Extent), width.Add(width)
	s.repeat(b.Index(0), n.Add(span).Sub(s.one).Div(span), func(run *kernel.Value) {
		start := run.Mul(span)
		middle, end := start.Add(width).Min(n), start.Add(span).Min(n)
		left, right := b.Variable(start), b.Variable(middle)
		s.repeat(start, end, func(k *kernel.Value) {
			i, j := left.Get(), right.Get()
			x, y := b.Load(from, s.Slot(i.Min(n.Sub(s.one))), 1, nil), b.Load(from, s.Slot(j.Min(n.Sub(s.one))), 1, nil)
			fromRight := middle.Le(i).Or(j.Lt(end).And(s.Before(y, x)))
			b.Store(to, s.Slot(k), fromRight.Select(y, x), nil)
			left.Set(fromRight.Select(i, i.Add(s.one)))
			right.Set(fromRight.Select(j.Add(s.one), j))
		})
	})
}
