package graph

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// MatMul returns the matrix product over the last two axes, and broadcasts the others. A vector on the left is one row, and
// on the right one column.
func (x Value) MatMul(y any) Value {
	return graphOf[any](x, y).value(func(s *scope) *hlo.Value {
		factors := s.tensors(x, y)
		return s.MatMul(factors[0].DType, factors[0], factors[1])
	})
}

// Einsum sums products as an equation says, such as "bqd,bkd->bqk". It multiplies its operands from left to right.
func Einsum(equation string, xs ...Value) Value {
	return graphOf(xs...).value(func(s *scope) *hlo.Value { return s.Einsum(equation, s.tensors(operands(xs)...)...) })
}

// ConvOptions say how a convolution moves. Each list is empty, or has a number for each axis of space.
type ConvOptions struct {
	Strides   []int // by default 1
	Dilations []int // by default 1
	Padding   []int // the zeros at each end; by default none
	Groups    int   // by default 1
}

// Conv correlates x, whose axes are batch, channel and then space, with weights whose axes are output channel, input channel
// within its group, and space.
func (x Value) Conv(weights any, options ConvOptions) Value {
	return graphOf[any](x, weights).value(func(s *scope) *hlo.Value {
		factors := s.tensors(x, weights)
		x, weights, spatial := factors[0], factors[1], x.Rank()-2
		if spatial < 1 || weights.Rank() != x.Rank() {
			s.Failf("cannot convolve %v with %v: they need one rank, of 3 or more", x.Type, weights.Type)
		}
		perAxis := func(name string, list []int, least int) []int64 {
			numbers := slices.Repeat([]int64{int64(least)}, spatial)
			if len(list) > 0 {
				s.requireCounts(name, list, spatial, least)
			}
			for i, n := range list {
				numbers[i] = int64(n)
			}
			return numbers
		}
		padding := make([]dim.Expr, x.Rank())
		for i, n := range perAxis("Padding", options.Padding, 0) {
			padding[2+i] = dim.Const(n)
		}
		return s.Conv(x.DType, s.Pad(x, s.Int(x.DType, 0), padding, padding, nil), weights, int64(cmp.Or(options.Groups, 1)),
			perAxis("Strides", options.Strides, 1), perAxis("Dilations", options.Dilations, 1))
	})
}

// requireCounts holds a list to a length, and its numbers to where their products do not overflow.
func (s *scope) requireCounts(name string, list []int, length, least int) {
	if len(list) != length || slices.Min(list) < least || slices.Max(list) > math.MaxInt32 {
		s.Failf("%s must be %d numbers from %d to %d, not %v", name, length, least, math.MaxInt32, list)
	}
}
