package eval

import (
	"slices"
	"sort"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// shortSum is the most terms that are added in their own precision, as a literal reading of the source formats has
// it. In a longer sum that error would grow, so it is kept in double precision.
const shortSum = 128

// accumulator returns the type in which a sum or a product of so many terms is kept.
func accumulator(t dtype.Type, terms int) dtype.Type {
	switch {
	case t.Is(dtype.Complex) && terms > shortSum:
		return dtype.C128
	case t.Is(dtype.Float) && terms > shortSum:
		return dtype.F64
	case t.IsNarrowFloat():
		return dtype.F32
	}
	return t
}

// lastAxes returns the order of axes that puts the given ones last.
func lastAxes(rank int, axes []int) []int { return append(hlo.Others(rank, axes), axes...) }

// An accumulation combines the elements of a Reduce or a Prefix.
type accumulation struct {
	identity               element
	widen, combine, narrow scalarFunc
}

func newAccumulation(op hlo.Op, t dtype.Type, terms int) accumulation {
	wide := accumulator(t, terms)
	widen := conversion(wide, t)
	identity := load(hlo.Identity(op, wide), 0)
	if op == hlo.Max || op == hlo.Min {
		identity = widen(load(hlo.Identity(op, t), 0), element{}) // t may have no infinity
	}
	return accumulation{identity, widen, scalarOp(op, wide, wide), conversion(t, wide)}
}

func reduce(x *literal.Tensor, shape []int, attr hlo.ReduceAttr) *literal.Tensor {
	y, terms := literal.New(x.DType, shape...), literal.Count(hlo.Pick(x.Shape, attr.Axes))
	a := newAccumulation(attr.Combine, x.DType, terms)
	x = arranged(x, lastAxes(len(x.Shape), attr.Axes))
	for row := range y.Len() {
		total := a.identity
		for i := range terms {
			total = a.combine(total, a.widen(load(x, row*terms+i), element{}))
		}
		store(y, row, a.narrow(total, element{}))
	}
	return y
}

func prefix(x *literal.Tensor, attr hlo.ReduceAttr) *literal.Tensor {
	order, terms := lastAxes(len(x.Shape), attr.Axes), x.Shape[attr.Axes[0]]
	a := newAccumulation(attr.Combine, x.DType, terms)
	y := transpose(x, order)
	for first := 0; first < y.Len(); first += terms {
		total := a.identity
		for i := first; i < first+terms; i++ {
			total = a.combine(total, a.widen(load(y, i), element{}))
			store(y, i, a.narrow(total, element{}))
		}
	}
	return arranged(y, hlo.Inverse(order))
}

// fold fills results.
func fold(results, xs, initial []*literal.Tensor, axes []int, step *combiner) {
	terms := literal.Count(hlo.Pick(xs[0].Shape, axes))
	for k, x := range xs {
		xs[k] = arranged(x, lastAxes(len(x.Shape), axes))
	}
	for row := range results[0].Len() {
		for k, x := range initial {
			step.params[k] = load(x, 0)
		}
		for i := range terms {
			for k, x := range xs {
				step.params[len(xs)+k] = load(x, row*terms+i)
			}
			copy(step.params, step.run())
		}
		for k, y := range results {
			store(y, row, step.params[k])
		}
	}
}

func argsort(keys []*literal.Tensor, axis int, less *combiner) *literal.Tensor {
	order, length := lastAxes(len(keys[0].Shape), []int{axis}), keys[0].Shape[axis]
	for k, key := range keys {
		keys[k] = arranged(key, order)
	}
	y := literal.New(dtype.I64, slices.Clone(keys[0].Shape)...)
	for first := 0; first < y.Len(); first += length {
		positions := hlo.Range(length)
		sort.SliceStable(positions, func(i, j int) bool {
			for k, key := range keys {
				less.params[2*k], less.params[2*k+1] = load(key, first+positions[i]), load(key, first+positions[j])
			}
			return less.run()[0].bits != 0
		})
		for i, p := range positions {
			y.SetInt(first+i, int64(p))
		}
	}
	return arranged(y, hlo.Inverse(order))
}
