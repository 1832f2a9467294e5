package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// cooperativeMatrices cuts a tile into matrices of the device's shape, and deals a run of them to each subgroup, row by row.
func (g *emitter) cooperativeMatrices(t Tile, first, second *stages) *multiplier {
	b, m, pitch := g.B, g.plainCores(t, dtype.F32, first, second), t.N+usualVector
	accumulators, count := b.Accumulators(t.M * t.N)
	results, newSums := g.shared(dtype.F32, 0, t.M*pitch), m.newSums
	eachMatrix := func(body func(i *kernel.Value, row, column dim.Expr)) {
		b.For(b.Index(0), count, 1, func(i *kernel.Value) {
			height, width, _ := b.MatrixShape()
			place, across := b.Builtin(kernel.Subgroup).Mul(count).Add(i), b.Index(t.N).Div(width)
			g.Scoped(func() {
				row, column := place.Div(across).Mul(height), place.Rem(across).Mul(width)
				body(i, g.Symbol(row, dim.Zero, dim.Const(t.M-1)), g.Symbol(column, dim.Zero, dim.Const(t.N-1)))
			})()
		})
	}
	m.newSums = func() sums {
		eachMatrix(func(i *kernel.Value, _, _ dim.Expr) { b.Accumulate(accumulators, i) })
		return newSums()
	}
	m.multiply = func(_ sums, firstStage, secondStage dim.Expr) {
		_, _, depth := b.MatrixShape()
		b.Stride(b.Index(0), b.Index(t.K), depth, func(k *kernel.Value) {
			eachMatrix(func(i *kernel.Value, row, column dim.Expr) {
				load := func(f *stages, stage, start dim.Expr, flags uint64) *kernel.Value {
					if f.DepthInner == (flags == kernel.SecondFactor) {
						flags |= kernel.ColumnMajor
					}
					return b.LoadFactor(f.memory, g.Index(g.stagePosition(f, stage, start, g.Symbol(k, dim.Zero, dim.Const(t.K-1)))), b.Index(f.Pitch), flags)
				}
				b.Accumulate(accumulators, i, load(first, firstStage, row, 0), load(second, secondStage, column, kernel.SecondFactor))
			})
		})
	}
	m.collect = func(s sums) {
		eachMatrix(func(i *kernel.Value, row, column dim.Expr) {
			b.StoreSums(results, g.Index(row.Times(int64(pitch)).Add(column)), b.Index(pitch), accumulators, i)
			b.Accumulate(accumulators, i)
		})
		b.Barrier()
		for i, vector := range slices.Collect(slices.Chunk(s.Variables, s.vector)) {
			row, column := s.place(dim.Const(i))
			for j, x := range g.loadVector(results, row.Times(int64(pitch)).Add(column), s.vector) {
				vector[j].Set(vector[j].Get().Add(x))
			}
		}
		b.Barrier()
	}
	return m
}
