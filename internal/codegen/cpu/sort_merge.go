package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A cursor is the items of a sorted sequence that a merge has yet to take. Its end is at least 1.
type cursor struct{ next, end *kernel.Value }

// merge takes the first count items of two sequences in one array, with no branch, and stores them from a place of another on.
// Of equal items, the left comes first.
func (s *sorter) merge(from items, left, right cursor, to items, place, count *kernel.Value) {
	lefts, rights := s.B.Variable(left.next), s.B.Variable(right.next)
	s.repeat(place, place.Add(count), func(k *kernel.Value) {
		i, j := lefts.Get(), rights.Get()
		x, y := s.load(from, i.Min(left.end.Sub(s.one))), s.load(from, j.Min(right.end.Sub(s.one)))
		fromRight := left.end.Le(i).Or(j.Lt(right.end).And(s.before(from, y, x)))
		for word := range x {
			x[word] = fromRight.Select(y[word], x[word])
		}
		s.store(to, k, x)
		step := fromRight.Convert(s.one.Type.Elem)
		lefts.Set(i.Add(s.one).Sub(step))
		rights.Set(j.Add(step))
	})
}

// mergeSort merges sequences of doubling length, back and forth between the arrays on the stack. It returns the one that it ends in.
func (s *sorter) mergeSort(unsorted items, count *kernel.Value) items {
	b := s.B
	width, start := b.Variable(s.one), b.Variable(unsorted.start)
	s.While(func() *kernel.Value { return width.Get().Lt(count) }, func() {
		w, from := width.Get(), items{s.stack, start.Get(), unsorted.origin}
		b.Stride(s.zero, count, w.Add(w), func(first *kernel.Value) {
			middle, end := first.Add(w).Min(count), first.Add(w).Add(w).Min(count)
			s.merge(from, cursor{first, middle}, cursor{middle, end}, s.other(from), first, end.Sub(first))
		})
		width.Set(w.Add(w))
		start.Set(s.other(from).start)
	})
	return items{s.stack, start.Get(), unsorted.origin}
}

// inScratch returns the row's items from a run on, in the half of the scratch that a pass writes.
func (s *sorter) inScratch(pass, run *kernel.Value) items {
	shape := s.Interface.Scratch.Shape[2:5] // rows, runs and items
	row := loops.NewAxis(s.Region.Loops[:len(s.Region.Loops)-1]...).Position(s.row.Row)
	start := pass.And(s.one).Mul(s.Index(shape.Count())).Add(s.Index(shape.Flatten([]dim.Expr{row, dim.Zero, dim.Zero})))
	return items{s.scratch(), start.Add(run.Mul(s.Index(s.keptOfRun()))), s.zero}
}

// mergePass does one run's length of a pass that merges neighbouring sequences in the scratch. Each sequence has the first k
// items of some runs, and starts where the first of those did.
func (s *sorter) mergePass(run *kernel.Value) {
	b, nth := s.B, s.Index(pass)
	size, runs := b.Index(s.Run), s.one.Shl(nth.Sub(s.one)) // in each sequence that is read
	within, width := run.And(runs.Add(runs).Sub(s.one)), runs.Mul(size)
	first, rank := run.Sub(within), within.Mul(size)
	rest, most := s.length.Sub(first.Mul(size)), width.Min(s.kept)
	lefts, rights := rest.Min(most), rest.Sub(width).Min(most).Max(s.zero)
	count := lefts.Add(rights).Min(s.kept).Sub(rank).Min(size)
	b.If(width.Lt(s.length).And(s.zero.Lt(count)), s.Scoped(func() {
		from, to := s.inScratch(nth.Sub(s.one), first), s.inScratch(nth, first)
		right := s.zero.Lt(rights).Select(runs.Mul(s.Index(s.keptOfRun())), lefts)
		// The merge path: how many of the items before rank come from the left.
		lo, hi := b.Variable(rank.Sub(rights).Max(s.zero)), b.Variable(rank.Min(lefts))
		s.While(func() *kernel.Value { return lo.Get().Lt(hi.Get()) }, func() {
			middle := lo.Get().Add(hi.Get()).Shr(s.one)
			fewer := s.before(from, s.load(from, right.Add(rank).Sub(middle).Sub(s.one)), s.load(from, middle))
			lo.Set(fewer.Select(lo.Get(), middle.Add(s.one)))
			hi.Set(fewer.Select(middle, hi.Get()))
		})
		s.merge(from, cursor{lo.Get(), lefts}, cursor{right.Add(rank).Sub(lo.Get()), right.Add(rights)}, to, rank, count)
		to.start = to.start.Add(rank)
		b.If(s.length.Le(width.Add(width)), func() { s.output(to, rank, count) }, nil)
	}), nil)
}
