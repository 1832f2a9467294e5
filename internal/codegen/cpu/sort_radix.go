package cpu

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

const (
	// digitBits is the width of a radix sort's digits. The places that one step writes to then fit the first-level cache.
	digitBits = 8
	// minItemsPerDigit is how many items repay the clearing and adding up of a digit's counters. Fewer are merged.
	minItemsPerDigit = 16
	// selectionBits is the width of the digit that a top-k selects by, which for floats reaches past the exponent.
	selectionBits = 11
	// minSelected is the length of a run that repays selection.
	minSelected = 512
)

// sortByKey sorts a run of so many elements, at least as far as its first k, and returns the array that it ends in. Digits are
// those of a key's distance from the least, so keys in a narrow range take few steps.
func (s *sorter) sortByKey(run items, length *kernel.Value) items {
	b, word := s.B, kernel.Type{Elem: dtype.U64, Lanes: 1}
	least, greatest := b.Variable(b.Int(word, -1)), b.Variable(b.Int(word, 0))
	s.repeat(s.zero, length, func(i *kernel.Value) {
		x := s.itemAt(run, i)
		s.store(run, i, x)
		least.Set(least.Get().Min(x[1]))
		greatest.Set(greatest.Get().Max(x[1]))
	})
	s.counters = b.Local(dtype.U32, 1<<selectionBits)
	count, spread, start := b.Variable(length), b.Variable(greatest.Get().Sub(least.Get())), b.Variable(run.start)
	if s.Region.TopK {
		b.If(b.Index(minSelected).Le(length).And(s.kept.Add(s.kept).Le(length)), func() { s.selectFirst(run, least.Get(), spread, count) }, nil)
	}
	b.If(count.Get().Lt(b.Index(minItemsPerDigit*s.Key.Node.DType.Bits()/digitBits)),
		func() { start.Set(s.mergeSort(run, count.Get()).start) },
		func() { start.Set(s.radixSort(run, least.Get(), spread.Get(), count.Get()).start) })
	run.start = start.Get()
	return run
}

// A digit is some bits of a key's distance from the least.
type digit struct {
	least, shift *kernel.Value
	bits         int
}

func (d digit) of(x item) *kernel.Value {
	return x[1].Sub(d.least).Shr(d.shift).And(d.shift.Int(1<<d.bits - 1)).Bitcast(dtype.I64)
}

// histogram counts the items that have each value of a digit.
func (s *sorter) histogram(from items, count *kernel.Value, d digit) {
	none := s.B.Int(kernel.Type{Elem: s.counters.Elem, Lanes: s.Lanes}, 0)
	s.B.For(s.zero, s.B.Index(1<<d.bits), s.Lanes, func(i *kernel.Value) { s.B.Store(s.counters, i, none, nil) })
	s.repeat(s.zero, count, func(i *kernel.Value) { s.increment(d.of(s.load(from, i))) })
}

// increment adds one to a counter, and returns what it was.
func (s *sorter) increment(counter *kernel.Value) *kernel.Value {
	old := s.B.Load(s.counters, counter, 1, nil)
	s.B.Store(s.counters, counter, old.Add(old.Int(1)), nil)
	return old.Convert(dtype.I64)
}

// selectFirst drops the items whose leading digit shows that they are not among the first k, and keeps the order of the others.
// It lowers their count, and the bound on their distances from the least, to match.
func (s *sorter) selectFirst(run items, least *kernel.Value, spread, count kernel.Variable) {
	b, length := s.B, count.Get()
	unused := spread.Get().Or(least.Int(1<<selectionBits - 1)).Unary(kernel.LeadingZeros)
	d := digit{least, least.Int(64 - selectionBits).Sub(unused), selectionBits}
	s.histogram(run, length, d)
	end, found := b.Variable(s.zero), b.Variable(s.zero)
	s.While(func() *kernel.Value { return found.Get().Lt(s.kept) }, func() {
		found.Set(found.Get().Add(b.Load(s.counters, end.Get(), 1, nil).Convert(dtype.I64)))
		end.Set(end.Get().Add(s.one))
	})
	spread.Set(end.Get().Bitcast(dtype.U64).Shl(d.shift).Sub(least.Int(1)).Min(spread.Get()))
	count.Set(s.zero)
	s.repeat(s.zero, length, func(i *kernel.Value) {
		x := s.load(run, i)
		s.store(run, count.Get(), x)
		count.Set(count.Get().Add(x[1].Sub(least).Le(spread.Get()).Convert(dtype.I64)))
	})
}

// radixSort sorts by each digit from the lowest, back and forth between the arrays on the stack. It returns the one that it ends in.
func (s *sorter) radixSort(unsorted items, least, spread, count *kernel.Value) items {
	b := s.B
	shift, rest, start := b.Variable(least.Int(0)), b.Variable(spread), b.Variable(unsorted.start)
	s.While(func() *kernel.Value { return rest.Get().Ne(spread.Int(0)) }, func() {
		d, from := digit{least, shift.Get(), digitBits}, items{s.stack, start.Get(), unsorted.origin}
		s.histogram(from, count, d)
		total := b.Variable(b.Int(kernel.Type{Elem: s.counters.Elem, Lanes: 1}, 0))
		s.repeat(s.zero, b.Index(1<<digitBits), func(i *kernel.Value) {
			own := b.Load(s.counters, i, 1, nil)
			b.Store(s.counters, i, total.Get(), nil)
			total.Set(total.Get().Add(own))
		})
		s.repeat(s.zero, count, func(i *kernel.Value) {
			x := s.load(from, i)
			s.store(s.other(from), s.increment(d.of(x)), x)
		})
		shift.Set(d.shift.Add(spread.Int(digitBits)))
		rest.Set(rest.Get().Shr(spread.Int(digitBits)))
		start.Set(s.other(from).start)
	})
	return items{s.stack, start.Get(), unsorted.origin}
}
