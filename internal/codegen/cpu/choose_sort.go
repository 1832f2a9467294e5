package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

const (
	// runBytes is the size of each of the two arrays that a run is sorted in. They are on the stack, and stay in the second-level cache.
	runBytes = 256 << 10
	// comparedRun is the length of a run that has no key, and so takes several times as long for each element.
	comparedRun = 1 << 13
	// maxInserted is the most positions that a top-k finds by insertion, whose cost grows with their square.
	// With a key, radix selection overtakes it sooner than a merge sort does without one.
	maxInserted, maxInsertedByKey = 256, 64
	// maxSortPasses is enough for a row of any length that fits in memory.
	maxSortPasses = 32
)

// Sort is the schedule of a sort or a top-k:
//
//	for each row and each run of it                    (divided between threads)
//		sort the run on the stack, and keep its first k
//	for each doubling of the sorted runs               (a pass, if there are several runs)
//		for each row and each run of the result        (divided between threads)
//			find by binary search where that starts in the two runs that it comes from, and merge it
//
// What it moves are items: a position in the row, and beside it the key if there is one.
type Sort struct {
	Outer []loops.Axis
	Along loops.Axis // the k positions that are stored
	Run   int        // the elements in a run
	// Key, if set, says that the comparison is that of one number for each element. Runs are then sorted by radix.
	Key *SortKey
	// Inserts says that k is small enough for a run's first k to be found by insertion.
	Inserts bool
}

// SortKey is what a comparison orders elements by.
type SortKey struct {
	Node       *formula.Node // of the element at Position
	Position   dim.Expr      // one of the region's Pair
	Descending bool
}

// chooseSort does not depend on the CPU, since the host program counts the passes and sizes the scratch by it.
func chooseSort(r *formula.Region) *Sort {
	s := &Sort{Run: comparedRun, Key: findKey(r)}
	s.Outer, s.Along = loops.RowLoops(r)
	most := maxInserted
	if s.Key != nil {
		s.Run, most = runBytes/(s.words()*s.word().Size()), maxInsertedByKey
	}
	s.Inserts = r.TopK && s.Along.Extent.AtMost(dim.Const(most))
	return s
}

// word is the type of an item's parts on the stack, where positions count from the start of the run.
func (s *Sort) word() dtype.Type {
	if s.Key != nil && s.Key.Node.DType.Bits() > 32 {
		return dtype.U64
	}
	return dtype.U32
}

// words is the number of parts in an item.
func (s *Sort) words() int {
	if s.Key != nil {
		return 2
	}
	return 1
}

// sortNeeds returns the passes of a sort, and its scratch: two halves, which the passes read and write in turn, each with the
// first k items of every run. There is a pass for each run, up to a limit, since that is quicker for the host program to compute
// than a logarithm. Those that are left when a row is sorted do nothing.
func sortNeeds(r *formula.Region) (passes dim.Expr, scratch *formula.Tensor) {
	s := chooseSort(r)
	runs := chunksOf(r.Pair[0].Extent(), s.Run)
	scratch = scratchIfSeveral(runs, dtype.U64, dim.Const(2), loops.Extents(s.Outer).Count(), runs, s.keptOfRun(), dim.Const(s.words()))
	return dim.Min(runs, dim.Const(maxSortPasses)), scratch
}

func (s *Sort) keptOfRun() dim.Expr { return dim.Min(s.Along.Extent, dim.Const(s.Run)) }

// findKey recognises the comparison f(x) < f(y), of the two elements in either order, or returns nil. For floats it may also put
// NaNs last. One that does not leaves their place open, so they go last too.
func findKey(r *formula.Region) *SortKey {
	less := r.Body
	if less.Applies(hlo.Or) {
		i := slices.IndexFunc(less.Args, func(n *formula.Node) bool { return n.Applies(hlo.Lt) })
		if i < 0 || !onlySecondIsNaN(less.Args[1-i], less.Args[i].Args[0], less.Args[i].Args[1]) {
			return nil
		}
		less = less.Args[i]
	}
	if !less.Applies(hlo.Lt) {
		return nil
	}
	x, y := less.Args[0], less.Args[1]
	if t := x.DType; t != dtype.F32 && t != dtype.F64 && (!t.Is(dtype.Integer) || t.Bits() < 8) {
		return nil
	}
	for i, own := range r.Pair {
		if other := r.Pair[1-i]; !x.DependsOn(other) && sameAt(x, y, own, other, map[[2]*formula.Node]bool{}) {
			return &SortKey{Node: x, Position: own, Descending: i == 1}
		}
	}
	return nil
}

// onlySecondIsNaN reports whether n is x == x && y != y.
func onlySecondIsNaN(n, x, y *formula.Node) bool {
	has := func(op hlo.Op, operand *formula.Node) bool {
		return slices.ContainsFunc(n.Args, func(n *formula.Node) bool { return n.Applies(op) && n.Args[0] == operand && n.Args[1] == operand })
	}
	return n.Applies(hlo.And) && has(hlo.Eq, x) && has(hlo.Ne, y)
}

// sameAt reports whether y is x with one variable in place of another. It remembers the pairs that it has matched.
func sameAt(x, y *formula.Node, from, to dim.Expr, matched map[[2]*formula.Node]bool) bool {
	if pair := [2]*formula.Node{x, y}; matched[pair] || !x.DependsOn(from) {
		return matched[pair] || x == y
	}
	same := x.Kind == y.Kind && x.DType == y.DType && x.Op == y.Op && x.Tensor == y.Tensor && !x.Loops() && len(x.Binds) == 0 &&
		slices.EqualFunc(x.Exprs, y.Exprs, func(e, f dim.Expr) bool { return e.Substitute(dim.Bindings{from: to}) == f }) &&
		slices.EqualFunc(x.Args, y.Args, func(x, y *formula.Node) bool { return sameAt(x, y, from, to, matched) })
	matched[[2]*formula.Node{x, y}] = same
	return same
}
