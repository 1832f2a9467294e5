package graphs

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// FirstOfGreatest is an arg-max of integers, as a Fold.
func (g Graph) FirstOfGreatest(x *hlo.Value, axis int) *hlo.Value {
	return g.Fold(values{x, g.Iota(dtype.I64, x.Shape, axis)}, values{g.Builder.Int(x.DType, 3), g.Builder.Int(dtype.I64, -1)}, []int{axis},
		func(best, next values) values {
			return values{g.Map(hlo.Max, best[0], next[0]), g.Select(g.Map(hlo.Lt, best[0], next[0]), next[1], best[1])}
		})[1]
}

// ByTwoKeys sorts along the last axis by one key, and then by another. No one number stands for that comparison.
func (g Graph) ByTwoKeys(first, second *hlo.Value) *hlo.Value {
	return g.Argsort(values{first, second}, first.Rank()-1, func(a, b values) *hlo.Value {
		return g.Select(g.Map(hlo.Eq, a[0], b[0]), g.Map(hlo.Lt, a[1], b[1]), g.Map(hlo.Lt, a[0], b[0]))
	})
}

// withSpecials replaces some of the floats in a matrix by NaNs, infinities and both zeros.
func (g Graph) withSpecials(x *hlo.Value) *hlo.Value {
	place := g.Map(hlo.Rem, g.Iota(dtype.I32, x.Shape, 1), g.Builder.Int(dtype.I32, 37))
	for i, special := range []float64{math.NaN(), 0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), -math.NaN()} {
		x = g.Select(g.Map(hlo.Eq, place, g.Builder.Int(dtype.I32, int64(3*i+1))), g.Convert(g.F32(special), x.DType), x)
	}
	return x
}

// eachTopK takes the first few positions of one sort, the first third of another, and all of a third.
func (g Graph) eachTopK(sort func() *hlo.Value) (all values) {
	for _, k := range []dim.Expr{dim.Min(n, c(20)), n.Div(c(3)), n} {
		all = append(all, g.SliceAxis(sort(), 1, dim.Zero, k))
	}
	return all
}

// Passes has cases that are long enough, at their last sizes, for a CPU to take them in several passes.
var Passes = []Case{
	{"a long softmax", func(g Graph) values { return values{g.Mul(g.Softmax(g.Input(f32, m, n), 1), g.Size(f32, n))} }, At(0, 300_000, 2, 9, 2, 270_001)},

	{"a whole tensor in two loops", func(g Graph) values {
		along := func(t dtype.Type, axis int) *hlo.Value {
			shape := dim.Shape{m, n}
			return g.Broadcast(g.Input(t, shape[axis]), shape, []int{axis})
		}
		x := g.Add(along(dtype.I64, 0), along(dtype.I64, 1))
		return values{g.Reduce(hlo.Add, x, 0, 1), g.Reduce(hlo.Or, g.Map(hlo.Lt, along(f32, 0), along(f32, 1)), 0, 1)}
	}, At(0, 3, 3, 0, 5, 5, 601, 503)},

	{"long reductions at two depths", func(g Graph) values {
		x := g.Input(dtype.I32, c(1), m, n)
		return values{g.Add(g.Sub(x, g.Reduced(hlo.Max, x, 1, 2)), g.Reduced(hlo.Add, x, 2))}
	}, At(2, 3, 1, 270_001)},

	{"columns in chunks", func(g Graph) values {
		return values{g.Reduce(hlo.Add, g.Input(f32, n, m), 0), g.Reduce(hlo.Add, g.Input(dtype.I8, n, c(5)), 0), g.FirstOfGreatest(g.Input(dtype.I32, n, m), 0)}
	}, At(3, 0, 0, 17_000, 11, 33_001)},

	{"more chunks than strands", func(g Graph) values {
		return values{g.Reduce(hlo.Add, g.Input(dtype.I8, n, c(4)), 0)}
	}, At(0, 1_070_001)},

	{"a long fold", func(g Graph) values {
		x := g.Input(dtype.I32, n)
		return values{g.FirstOfGreatest(g.Add(x, g.Div(g.Iota(dtype.I32, x.Shape, 0), g.Builder.Int(dtype.I32, 100_000))), 0)}
	}, At(0, 0, 0, 270_001)},

	{"a map with a long last loop", func(g Graph) values {
		shape := dim.Shape{c(2), m, n}
		return values{g.Add(g.Broadcast(g.Input(dtype.I32, c(2), n), shape, []int{0, 2}), g.Broadcast(g.Input(dtype.I32, m), shape, []int{1}))}
	}, At(2, 0, 2, 9, 1, 270_001)},

	{"prefixes in chunks", func(g Graph) values {
		return values{g.Prefix(hlo.Add, g.Input(f32, m, n), 1), g.Prefix(hlo.Add, g.Input(dtype.I32, n, m), 0)}
	}, At(2, 0, 0, 70_000, 2, 140_001)},

	{"scatters in chunks", func(g Graph) values {
		return values{g.scatterRows(dtype.I64, g.Add), g.scatterRows(dtype.U8, nil)}
	}, At(0, 0, 50_001, 0)},

	{"sorts of floats", func(g Graph) values {
		return g.eachTopK(func() *hlo.Value { return compose.TopK(g.Builder, g.withSpecials(g.Input(f32, m, n)), 1, n, true) })
	}, At(2, 0, 2, 1, 3, 63, 2, 700, 1, 66_001)},

	{"sorts of wide keys", func(g Graph) values {
		all := g.eachTopK(func() *hlo.Value { return g.ascending(g.Input(dtype.I64, m, n), 1) })
		return append(all, compose.TopK(g.Builder, g.withSpecials(g.Input(dtype.F64, m, n)), 1, n, false))
	}, At(2, 1, 2, 700, 2, 17_001)},

	{"sorts of bytes, and of columns", func(g Graph) values {
		return values{compose.TopK(g.Builder, g.Input(dtype.U8, n, m), 0, n.Div(c(2)), true), g.ascending(g.Input(dtype.I8, n, m), 0)}
	}, At(3, 17, 2, 33_001)},

	{"sorts by two keys", func(g Graph) values {
		return g.eachTopK(func() *hlo.Value { return g.ByTwoKeys(g.Input(dtype.I8, m, n), g.Input(f32, m, n)) })
	}, At(2, 1, 3, 50, 2, 35_001)},

	{"deep products", func(g Graph) values {
		return values{
			g.Relu(g.MatMul(f32, g.Input(f32, m, n), g.Input(f32, n, c(3)))), g.MatMul(dtype.I32, g.Input(dtype.I32, c(2), n), g.Input(dtype.I32, n, c(3))),
			g.MatMul(f32, g.Input(f32, c(1), c(33_001)), g.Weights(f32, c(33_001), c(5))),
		}
	}, At(2, 0, 3, 5, 7, 33_001)},

	{"a deep convolution", func(g Graph) values {
		x := g.Transpose(g.Input(f32, c(1), c(11_003), c(3)), 0, 2, 1)
		return values{g.Conv(f32, x, g.Weights(f32, c(5), c(3), c(11_000)), 1, []int64{1}, []int64{1})}
	}, At(0, 0)},

	{"a deep product of bytes", func(g Graph) values {
		return values{g.MatMul(dtype.I32, g.Convert(g.Input(dtype.U8, m, c(33_000)), dtype.I32), g.Convert(g.Weights(dtype.I8, c(33_000), c(5)), dtype.I32))}
	}, At(1, 0, 3, 0)},
}
