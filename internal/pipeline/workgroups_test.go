package pipeline_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/hlo"
)

type values = []*hlo.Value

func (g graph) ascending(keys *hlo.Value, axis int) *hlo.Value {
	return g.Argsort(values{keys}, axis, func(a, b values) *hlo.Value { return g.Map(hlo.Lt, a[0], b[0]) })
}

// scatterRows puts m rows into a table of 9, so that many meet and some fall outside.
func (g graph) scatterRows(t dtype.Type, combine func(old, update *hlo.Value) *hlo.Value) *hlo.Value {
	axes := hlo.IndexAttr{{Start: 0, Offset: hlo.None}, {Start: hlo.None, Offset: 1}}
	return g.Scatter(g.input(t, c(9), c(3)), g.input(t, m, c(3)), axes, combine, g.input(dtype.I32, m, c(1)))
}

// Each case is long or wide enough for a GPU to share it between the invocations of a workgroup, or between workgroups.
var sharedWork = []struct {
	name  string
	build func(g graph) values
	sizes []dim.Bindings
}{
	{"one long row", func(g graph) values {
		x, i := g.input(f32, n), g.input(dtype.I64, c(2), n)
		return values{g.Reduce(hlo.Add, x, 0), g.Reduce(hlo.Min, x, 0), g.Reduce(hlo.Add, i, 1), g.Mul(g.softmax(g.input(f32, c(2), n), 1), g.Size(f32, n))}
	}, at(0, 0, 0, 1, 0, 255, 0, 1027, 0, 25001)},

	{"long columns", func(g graph) values {
		return values{
			g.Reduce(hlo.Add, g.input(f32, n, c(24)), 0), g.Reduce(hlo.Max, g.input(dtype.I8, n, c(19)), 0),
			g.Reduce(hlo.Add, g.input(dtype.F64, n, m), 0), g.Reduce(hlo.And, g.input(dtype.Bool, n, m), 0),
		}
	}, at(3, 0, 0, 3, 1, 1, 17, 130, 2, 1700)},

	{"a NaN in a long row", func(g graph) values {
		x := g.input(f32, c(3), n)
		x = g.Select(g.Map(hlo.Eq, g.Iota(dtype.I32, x.Shape, 1), g.Mul(g.Iota(dtype.I32, x.Shape, 0), g.Builder.Int(dtype.I32, 70))), g.f32(math.NaN()), x)
		return values{g.Reduce(hlo.Max, x, 1), g.Reduce(hlo.Min, x, 1)}
	}, at(0, 100)},

	{"reductions at two depths", func(g graph) values {
		x := g.input(f32, c(3), m, n)
		return values{g.Add(g.Sub(x, g.reduced(hlo.Max, x, 1, 2)), g.reduced(hlo.Add, x, 2))}
	}, at(0, 2, 2, 0, 1, 1, 5, 70)},

	{"the first of the greatest", func(g graph) values {
		first := func(x *hlo.Value, axis int) *hlo.Value {
			return g.Fold(values{x, g.Iota(dtype.I64, x.Shape, axis)}, values{g.Builder.Int(dtype.I32, 3), g.Builder.Int(dtype.I64, -1)}, []int{axis},
				func(best, next values) values {
					return values{g.Map(hlo.Max, best[0], next[0]), g.Select(g.Map(hlo.Lt, best[0], next[0]), next[1], best[1])}
				})[1]
		}
		return values{first(g.input(dtype.I32, m, n), 1), first(g.input(dtype.I32, n, m), 0)}
	}, at(2, 0, 3, 1, 2, 255, 18, 257, 1, 1500)},

	{"transposes", func(g graph) values {
		x := g.Add(g.Transpose(g.input(f32, c(2), m, n), 0, 2, 1), g.input(f32, c(2), n, m))
		return values{x, g.Transpose(g.input(dtype.U8, m, n), 1, 0)}
	}, at(0, 3, 1, 1, 31, 33, 64, 32, 70, 5)},

	{"runs of four", func(g graph) values {
		x := g.input(f32, m, c(8))
		return values{g.relu(g.input(f32, m, n)), g.Concat(1, x, g.padded(x, 1, map[int]int{1: 4})), g.Convert(g.input(dtype.I8, m, n), dtype.I64), g.Map(hlo.Lt, x, g.f32(0))}
	}, at(0, 3, 1, 1, 1, 4, 3, 3, 41, 27)},

	{"long prefixes", func(g graph) values {
		return values{g.Prefix(hlo.Add, g.input(dtype.I32, m, n), 1), g.Prefix(hlo.Max, g.input(f32, n, m), 0)}
	}, at(0, 3, 3, 0, 1, 1, 2, 256, 3, 257, 2, 17001)},

	{"long sorts", func(g graph) values {
		return values{g.ascending(g.input(dtype.I32, m, n), 1), g.SliceAxis(g.ascending(g.input(f32, n, m), 0), 0, dim.Zero, dim.Min(n, c(6)))}
	}, at(0, 3, 3, 0, 1, 1, 2, 2, 2, 3, 1, 64, 3, 65, 2, 700)},

	{"scatters that meet", func(g graph) values {
		return values{
			g.scatterRows(f32, g.Add), g.scatterRows(dtype.I64, g.Add), g.scatterRows(dtype.I8, g.Add),
			g.scatterRows(dtype.U8, func(_, update *hlo.Value) *hlo.Value { return update }),
		}
	}, at(0, 0, 1, 0, 400, 0)},

	{"products in every block", func(g graph) values {
		return values{
			g.matmul(f32, g.input(f32, c(1283), c(9)), g.input(f32, c(9), c(1024))), g.matmul(f32, g.Transpose(g.input(f32, c(36), c(72)), 1, 0), g.input(f32, c(36), c(10))),
			g.matmul(dtype.F64, g.input(dtype.F64, c(40), c(20)), g.input(dtype.F64, c(20), c(36))), g.matmul(dtype.I8, g.input(dtype.I8, c(33), c(17)), g.input(dtype.I8, c(17), c(35))),
			g.matmul(dtype.I64, g.input(dtype.I64, c(33), c(17)), g.input(dtype.I64, c(17), c(35))),
		}
	}, at(0, 0)},

	{"attention with wide heads", func(g graph) values {
		return values{g.attention(132, func(s *hlo.Value) *hlo.Value { return s })}
	}, at(2, 300, 65, 66)},
}

func TestSharedWork(t *testing.T) {
	for _, s := range sharedWork {
		t.Run(s.name, func(t *testing.T) {
			g := newGraph(1)
			holdToReference(t, g.Finish(s.build(g)...), g.Rand, s.sizes...)
		})
	}
}
