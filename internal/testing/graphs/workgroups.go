package graphs

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

type values = []*hlo.Value

func (g Graph) ascending(keys *hlo.Value, axis int) *hlo.Value {
	return g.Argsort(values{keys}, axis, func(a, b values) *hlo.Value { return g.Map(hlo.Lt, a[0], b[0]) })
}

// scatterRows puts m rows into a table of 9, so that many meet and some fall outside.
func (g Graph) scatterRows(t dtype.Type, combine func(old, update *hlo.Value) *hlo.Value) *hlo.Value {
	axes := hlo.IndexAttr{{Start: 0, Offset: hlo.None}, {Start: hlo.None, Offset: 1}}
	return g.Scatter(g.Input(t, c(9), c(3)), g.Input(t, m, c(3)), axes, combine, g.Input(dtype.I32, m, c(1)))
}

// A Case is a program with several results, and the sizes to run it at.
type Case struct {
	Name  string
	Build func(g Graph) values
	Sizes []dim.Bindings
}

// SharedWork has cases that are each long or wide enough for a GPU to share it between the invocations of a workgroup, or between workgroups.
var SharedWork = []Case{
	{"one long row", func(g Graph) values {
		x, i := g.Input(f32, n), g.Input(dtype.I64, c(2), n)
		return values{g.Reduce(hlo.Add, x, 0), g.Reduce(hlo.Min, x, 0), g.Reduce(hlo.Add, i, 1), g.Mul(g.Softmax(g.Input(f32, c(2), n), 1), g.Size(f32, n))}
	}, At(0, 0, 0, 1, 0, 255, 0, 1027, 0, 25001)},

	{"long columns", func(g Graph) values {
		return values{
			g.Reduce(hlo.Add, g.Input(f32, n, c(24)), 0), g.Reduce(hlo.Max, g.Input(dtype.I8, n, c(19)), 0),
			g.Reduce(hlo.Add, g.Input(dtype.F64, n, m), 0), g.Reduce(hlo.And, g.Input(dtype.Bool, n, m), 0),
		}
	}, At(3, 0, 0, 3, 1, 1, 17, 130, 2, 1700)},

	{"a NaN in a long row", func(g Graph) values {
		x := g.Input(f32, c(3), n)
		x = g.Select(g.Map(hlo.Eq, g.Iota(dtype.I32, x.Shape, 1), g.Mul(g.Iota(dtype.I32, x.Shape, 0), g.Builder.Int(dtype.I32, 70))), g.F32(math.NaN()), x)
		return values{g.Reduce(hlo.Max, x, 1), g.Reduce(hlo.Min, x, 1)}
	}, At(0, 100)},

	{"reductions at two depths", func(g Graph) values {
		x := g.Input(f32, c(3), m, n)
		return values{g.Add(g.Sub(x, g.Reduced(hlo.Max, x, 1, 2)), g.Reduced(hlo.Add, x, 2))}
	}, At(0, 2, 2, 0, 1, 1, 5, 70)},

	{"the first of the greatest", func(g Graph) values {
		return values{g.FirstOfGreatest(g.Input(dtype.I32, m, n), 1), g.FirstOfGreatest(g.Input(dtype.I32, n, m), 0)}
	}, At(2, 0, 3, 1, 2, 255, 18, 257, 1, 1500)},

	{"transposes", func(g Graph) values {
		x := g.Add(g.Transpose(g.Input(f32, c(2), m, n), 0, 2, 1), g.Input(f32, c(2), n, m))
		return values{x, g.Transpose(g.Input(dtype.U8, m, n), 1, 0)}
	}, At(0, 3, 1, 1, 31, 33, 64, 32, 70, 5)},

	{"runs of four", func(g Graph) values {
		x := g.Input(f32, m, c(8))
		return values{g.Relu(g.Input(f32, m, n)), g.Concat(1, x, g.Padded(x, 1, map[int]int{1: 4})), g.Convert(g.Input(dtype.I8, m, n), dtype.I64), g.Map(hlo.Lt, x, g.F32(0))}
	}, At(0, 3, 1, 1, 1, 4, 3, 3, 41, 27)},

	{"long prefixes", func(g Graph) values {
		return values{g.Prefix(hlo.Add, g.Input(dtype.I32, m, n), 1), g.Prefix(hlo.Max, g.Input(f32, n, m), 0)}
	}, At(0, 3, 3, 0, 1, 1, 2, 256, 3, 257, 2, 17001)},

	{"long sorts", func(g Graph) values {
		return values{g.ascending(g.Input(dtype.I32, m, n), 1), g.SliceAxis(g.ascending(g.Input(f32, n, m), 0), 0, dim.Zero, dim.Min(n, c(6)))}
	}, At(0, 3, 3, 0, 1, 1, 2, 2, 2, 3, 1, 64, 3, 65, 2, 700)},

	{"scatters that meet", func(g Graph) values {
		return values{
			g.scatterRows(f32, g.Add), g.scatterRows(dtype.I64, g.Add), g.scatterRows(dtype.I8, g.Add),
			g.scatterRows(dtype.U8, func(_, update *hlo.Value) *hlo.Value { return update }),
		}
	}, At(0, 0, 1, 0, 400, 0)},

	{"products in every block", func(g Graph) values {
		return values{
			g.MatMul(f32, g.Input(f32, c(1283), c(9)), g.Input(f32, c(9), c(1024))), g.MatMul(f32, g.Transpose(g.Input(f32, c(36), c(72)), 1, 0), g.Input(f32, c(36), c(10))),
			g.MatMul(dtype.F64, g.Input(dtype.F64, c(40), c(20)), g.Input(dtype.F64, c(20), c(36))), g.MatMul(dtype.I8, g.Input(dtype.I8, c(33), c(17)), g.Input(dtype.I8, c(17), c(35))),
			g.MatMul(dtype.I64, g.Input(dtype.I64, c(33), c(17)), g.Input(dtype.I64, c(17), c(35))),
		}
	}, At(0, 0)},

	{"attention with wide heads", func(g Graph) values {
		return values{g.SpelledAttention(132, func(s *hlo.Value) *hlo.Value { return s })}
	}, At(2, 300, 65, 66)},
}
