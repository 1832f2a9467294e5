package cpu

import (
	"math"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A sorter emits a Sort, for one row. It stays within its buffers whatever the comparison answers.
type sorter struct {
	*emitter
	*Sort
	row             loops.SortRow
	zero, one       *kernel.Value
	length, kept    *kernel.Value // of the row, and k
	stack, counters *kernel.Memory
}

// An item is a position, as an I64, and then the key if there is one, as a U64 that ascends in the order that is wanted.
type item = []*kernel.Value

// items is an array of them, which starts so many items into some memory. Its positions count from origin.
type items struct {
	memory        *kernel.Memory
	start, origin *kernel.Value
}

func (g *emitter) sort(schedule *Sort) {
	length := g.Region.Pair[0].Extent()
	s := &sorter{emitter: g, Sort: schedule, zero: g.B.Index(0), one: g.B.Index(1), length: g.Index(length), kept: g.Index(schedule.Along.Extent)}
	if s.Inserts {
		s.stack = g.B.Local(s.word(), (s.Along.Bound()+1)*s.words())
	} else {
		s.stack = g.B.Local(s.word(), 2*s.capacity()*s.words())
	}
	runs := loops.NewAxis(dim.Index("$run", chunksOf(length, s.Run)))
	g.parallelPoints(append([]loops.Axis{runs}, s.Outer...), func(p loops.Point) {
		s.row = loops.SortRow{Generator: g.Generator, Row: p, Along: s.Along}
		run := g.Index(runs.Position(p))
		if runs.Extent == dim.One {
			sorted, count := s.sortRun(s.zero)
			s.output(sorted, s.zero, count)
			return
		}
		g.If([]dim.Expr{pass.Neg()}, func() {
			sorted, count := s.sortRun(run)
			g.If([]dim.Expr{runs.Extent.Plus(-2)}, func() {
				to := s.inScratch(s.zero, run)
				s.repeat(s.zero, count, func(i *kernel.Value) {
					x := s.load(sorted, i)
					x[0] = x[0].Add(sorted.origin)
					s.store(to, i, x)
				})
			}, func() { s.output(sorted, s.zero, count) })
		}, func() { s.mergePass(run) })
	})
}

// capacity is the most elements that a run has.
func (s *sorter) capacity() int {
	if n, static := s.Region.Pair[0].Extent().Value(); static {
		return min(max(int(n), 1), s.Run)
	}
	return s.Run
}

// sortRun returns the first k items of a run, in order, and how many those are.
func (s *sorter) sortRun(run *kernel.Value) (sorted items, count *kernel.Value) {
	origin := run.Mul(s.B.Index(s.Run))
	sorted, count = items{s.stack, s.zero, origin}, s.length.Sub(origin).Min(s.B.Index(s.Run))
	switch {
	case s.Inserts:
		s.insertionSort(sorted, count)
	case s.Key != nil:
		sorted = s.sortByKey(sorted, count)
	default:
		s.repeat(s.zero, count, func(i *kernel.Value) { s.store(sorted, i, item{i}) })
		sorted = s.mergeSort(sorted, count)
	}
	return sorted, count.Min(s.kept)
}

// output stores the positions of some items, from a place of the result on.
func (s *sorter) output(sorted items, place, count *kernel.Value) {
	s.repeat(s.zero, count, func(i *kernel.Value) {
		s.B.Store(s.Memory[s.Region.Output()], s.row.Slot(place.Add(i)), s.load(sorted, i)[0].Add(sorted.origin), nil)
	})
}

func (s *sorter) repeat(from, to *kernel.Value, body func(*kernel.Value)) {
	s.B.For(from, to, 1, func(i *kernel.Value) { s.Scoped(func() { body(i) })() })
}

func (s *sorter) load(from items, i *kernel.Value) item {
	x, first := make(item, s.words()), from.start.Add(i).Mul(s.B.Index(s.words()))
	for j := range x {
		x[j] = s.B.Load(from.memory, first.Add(s.B.Index(j)), 1, nil).Convert(dtype.U64)
	}
	x[0] = x[0].Bitcast(dtype.I64)
	return x
}

func (s *sorter) store(to items, i *kernel.Value, x item) {
	first := to.start.Add(i).Mul(s.B.Index(s.words()))
	for j, word := range x {
		s.B.Store(to.memory, first.Add(s.B.Index(j)), word.Convert(to.memory.Elem), nil)
	}
}

// other returns the array on the stack that a is not.
func (s *sorter) other(a items) items {
	a.start = s.B.Index(s.capacity()).Sub(a.start)
	return a
}

// before compares two items of an array.
func (s *sorter) before(in items, x, y item) *kernel.Value {
	if s.Key != nil {
		return x[1].Lt(y[1])
	}
	return s.row.Before(x[0].Add(in.origin), y[0].Add(in.origin))
}

// itemAt returns the item for the i'th element of a run.
func (s *sorter) itemAt(run items, i *kernel.Value) item {
	if s.Key == nil {
		return item{i}
	}
	return item{i, s.keyAt(run.origin.Add(i), dim.Zero).Convert(dtype.U64)}
}

// keyAt returns the key at a position of the row plus an offset, which may be the lane, as an unsigned integer of its own width.
// A float's sign and magnitude become a distance from the middle of the range, where both zeros meet.
func (s *sorter) keyAt(position *kernel.Value, offset dim.Expr) *kernel.Value {
	at := s.Symbol(position, dim.Zero, s.Key.Position.Extent().Plus(-1)).Add(offset)
	x := s.Eval(s.Key.Node, s.row.Row.With([]dim.Expr{s.Key.Position}, at))
	t := x.Type.Elem
	key := x.Bitcast(dtype.Of(dtype.Unsigned, t.Bits()))
	middle := s.B.Bits(key.Type, 1<<(t.Bits()-1))
	switch {
	case t.Is(dtype.Float):
		magnitude := key.And(middle.Not())
		key = key.Lt(middle).Select(middle.Add(magnitude), middle.Sub(magnitude))
		key = x.Ne(x).Select(s.B.Bits(key.Type, math.MaxUint64), key)
	case t.Is(dtype.Signed):
		key = key.Xor(middle)
	}
	if s.Key.Descending {
		return key.Not()
	}
	return key
}

// insertionSort leaves in sorted the first k items of a run of count elements. Most elements of a long run take one comparison,
// with the last of those, and if they have keys, a vector of them does.
func (s *sorter) insertionSort(sorted items, count *kernel.Value) {
	b := s.B
	insert := func(i *kernel.Value) {
		x, place := s.itemAt(sorted, i), b.Variable(i.Min(s.kept))
		previous := func() item { return s.load(sorted, place.Get().Sub(s.one).Max(s.zero)) }
		s.While(func() *kernel.Value { return s.zero.Lt(place.Get()).And(s.before(sorted, x, previous())) }, func() {
			s.store(sorted, place.Get(), previous())
			place.Set(place.Get().Sub(s.one))
		})
		s.store(sorted, place.Get(), x) // The array has a spare place, after the k'th.
	}
	s.store(sorted, s.zero, s.itemAt(sorted, s.zero))
	if s.Key == nil {
		s.repeat(s.one, count, insert)
		return
	}
	b.For(s.one, count, s.Lanes, func(first *kernel.Value) {
		end, wanted := first.Add(b.Index(s.Lanes)), b.Variable(s.zero.Lt(s.one))
		b.If(s.kept.Le(first).And(end.Le(count)), s.Scoped(func() {
			keys := s.keyAt(sorted.origin.Add(first), s.Lane)
			wanted.Set(loops.AnyLane(keys.Lt(s.load(sorted, s.kept.Sub(s.one).Max(s.zero))[1].Convert(keys.Type.Elem))))
		}), nil)
		b.If(wanted.Get(), func() { s.repeat(first, end.Min(count), insert) }, nil)
	})
}
