package lower

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// FoldFilters halves the depth of products with linear-phase filters: constant columns that are each symmetric or
// antisymmetric about one centre. Audio models hold their Fourier and cosine transforms that way, as a Conv or a MatMul.
//
// The two inputs that meet the same weight are added or subtracted first. That changes only the rounding, unless their sum overflows.
func FoldFilters(f *hlo.Func) *hlo.Func {
	return eachDot(func(p product) *hlo.Value {
		bank, ok := asFilterBank(p)
		if !ok {
			return nil
		}
		// A periodic window, which is the usual one for a Fourier transform, has no partner for its first tap.
		for bank.unpaired = range 2 {
			if groups := bank.groupBySymmetry(); groups != nil && bank.paysToFold(groups) {
				return bank.folded(groups)
			}
		}
		return nil
	})(f)
}

// A filterBank is a product whose weights are a matrix of taps and filters, and have no other axis longer than 1.
type filterBank struct {
	product
	coefficients        *literal.Tensor
	tapAxis, filterAxis int // of the weights
	taps, filters       int
	unpaired            int // the first taps, which the symmetry leaves out
}

// A filterGroup is the filters whose later taps are their earlier ones in reverse, times a sign.
type filterGroup struct {
	sign    float64
	filters []int
}

func asFilterBank(p product) (f filterBank, ok bool) {
	f = filterBank{product: p, coefficients: p.weights().Literal()}
	if f.coefficients == nil || !f.coefficients.DType.Is(dtype.Float) || p.dot.DType != dtype.F32 || p.activations().DType != dtype.F32 {
		return f, false
	}
	shape := f.coefficients.Shape
	long := func(axes []int) []int {
		return slices.DeleteFunc(axes, func(axis int) bool { return shape[axis] <= 1 })
	}
	depth, columns := long(p.dot.DepthAxes(p.side)), long(p.dot.OwnAxes(p.side))
	if len(depth) != 1 || len(columns) != 1 || depth[0] == columns[0] {
		return f, false
	}
	f.tapAxis, f.filterAxis, f.taps, f.filters = depth[0], columns[0], shape[depth[0]], shape[columns[0]]
	return f, f.taps*f.filters == f.coefficients.Len()
}

// position is that of a weight in the coefficients.
func (f filterBank) position(filter, tap int) int {
	if f.tapAxis > f.filterAxis {
		return filter*f.taps + tap
	}
	return tap*f.filters + filter
}

// pairs counts the taps that have a later partner, and depth those that are left when the partners have gone.
func (f filterBank) pairs() int { return (f.taps - f.unpaired) / 2 }
func (f filterBank) depth() int { return f.taps - f.pairs() }

// groupBySymmetry returns one or two groups, or nil if some filter has neither symmetry.
func (f filterBank) groupBySymmetry() []filterGroup {
	mirrors := func(filter int, sign float64) bool {
		for i := range f.pairs() {
			early, late := f.coefficients.Float(f.position(filter, f.unpaired+i)), f.coefficients.Float(f.position(filter, f.taps-1-i))
			if early-sign*late != 0 { // An infinite weight fails too.
				return false
			}
		}
		return true
	}
	var even, odd, either []int
	for filter := range f.filters {
		switch isEven, isOdd := mirrors(filter, 1), mirrors(filter, -1); {
		case isEven && isOdd:
			either = append(either, filter)
		case isEven:
			even = append(even, filter)
		case isOdd:
			odd = append(odd, filter)
		default:
			return nil
		}
	}
	// Filters of zeros, such as the sine of frequency 0, fill up the smaller group, unless that is empty.
	toEven := min(max(len(odd)+len(either)-len(even)+1, 0)/2, len(either))
	if len(odd) == 0 {
		toEven = len(either)
	} else if len(even) == 0 {
		toEven = 0
	}
	groups := []filterGroup{
		{1, slices.Sorted(slices.Values(slices.Concat(even, either[:toEven])))},
		{-1, slices.Sorted(slices.Values(slices.Concat(odd, either[toEven:])))},
	}
	return slices.DeleteFunc(groups, func(g filterGroup) bool { return len(g.filters) == 0 })
}

// widest returns the filters of the largest group. The other is padded to as many.
func widest(groups []filterGroup) int {
	return max(len(groups[0].filters), len(groups[len(groups)-1].filters))
}

// places returns where each filter is among the padded groups, or nil if each keeps its place.
func (f filterBank) places(groups []filterGroup) []int64 {
	places, moved := make([]int64, f.filters), false
	for i, g := range groups {
		for j, filter := range g.filters {
			place := i*widest(groups) + j
			places[filter], moved = int64(place), moved || place != filter
		}
	}
	if !moved {
		return nil
	}
	return places
}

// paysToFold compares the cycles for one row.
func (f filterBank) paysToFold(groups []filterGroup) bool {
	const (
		cyclesPerFold, cyclesPerGather = 0.5, 1.5
		maxGrowth                      = 4 // of the memory for the folded windows, over that for the results
	)
	products := func(depth, columns int) float64 { return float64(depth*((columns+modelLanes-1)/modelLanes)) / 2 }
	cycles := float64(len(groups)) * (products(f.depth(), widest(groups)) + cyclesPerFold*float64(f.depth()))
	if f.places(groups) != nil {
		cycles += cyclesPerGather * float64(f.filters)
	}
	return len(groups)*f.depth() <= maxGrowth*f.filters && cycles*requiredGain < products(f.taps, f.filters)
}

// folded returns the result as one product, with the groups as a batch axis before that of the filters.
func (f filterBank) folded(groups []filterGroup) *hlo.Value {
	b, inputLabels, weightLabels := f.b, f.attr.Labels(1-f.side), f.attr.Labels(f.side)
	group, column := f.labels(), weightLabels[f.filterAxis]
	order := slices.Insert(hlo.Range(f.dot.Rank()), column, group)
	renamed := hlo.Inverse(slices.Concat(order, hlo.Others(group+1, order)))

	x, weights := f.foldedInputs(groups, slices.Index(inputLabels, weightLabels[f.tapAxis])), f.foldedWeights(groups)
	attr := f.attr
	attr.Left = hlo.Pick(renamed, slices.Concat([]int{group}, inputLabels))
	attr.Right = hlo.Pick(renamed, slices.Concat([]int{group}, weightLabels))
	y := b.Emit(hlo.Dot, hlo.Type{DType: dtype.F32, Shape: attr.Sizes(x.Shape, weights.Shape)[:len(order)]}, attr, x, weights)
	y = b.Reshape(y, f.dot.Shape.With(column, dim.Const(len(groups)*widest(groups))))
	if places := f.places(groups); places != nil {
		return b.Take(y, column, b.Const(literal.Ints(dtype.I32, places, f.filters)))
	}
	return b.SliceAxis(y, column, dim.Zero, dim.Const(f.filters))
}

// foldedInputs returns, for each group, the first inputs along an axis plus their partners times its sign.
func (f filterBank) foldedInputs(groups []filterGroup, axis int) *hlo.Value {
	b, x := f.b, f.activations()
	early := b.SliceAxis(x, axis, dim.Zero, dim.Const(f.depth()))
	late := b.Reverse(b.SliceAxis(x, axis, dim.Const(f.depth()), dim.Const(f.pairs())), axis)
	none := make(dim.Shape, x.Rank())
	late = b.Pad(late, b.Float(dtype.F32, 0), none.With(axis, dim.Const(f.unpaired)), none.With(axis, dim.Const(f.depth()-f.pairs()-f.unpaired)), nil)

	var signs []float64
	for _, g := range groups {
		signs = append(signs, g.sign)
	}
	shape := slices.Concat(dim.Static(len(groups)), early.Shape)
	sign := b.Broadcast(b.Const(literal.Floats(dtype.F32, signs, len(signs))), shape, []int{0})
	return b.Add(b.BroadcastTo(early, shape), b.Mul(sign, b.BroadcastTo(late, shape)))
}

// foldedWeights returns the first taps of each group's filters.
func (f filterBank) foldedWeights(groups []filterGroup) *hlo.Value {
	half := f
	half.taps, half.filters = f.depth(), widest(groups)
	shape := slices.Clone(f.coefficients.Shape)
	shape[f.tapAxis], shape[f.filterAxis] = half.taps, half.filters
	weights := literal.New(f.coefficients.DType, slices.Concat([]int{len(groups)}, shape)...)
	for i, g := range groups {
		for j, filter := range g.filters {
			for tap := range half.taps {
				weights.SetBits(i*half.taps*half.filters+half.position(j, tap), f.coefficients.Bits(f.position(filter, tap)))
			}
		}
	}
	return f.b.Const(weights)
}
