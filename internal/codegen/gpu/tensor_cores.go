package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
)

// Tensor cores multiply fragments, which a warp holds together: 16 rows of the first factor by 8 columns of the second.
// Both are read from shared memory 16 rows or columns by 32 bytes of depth at a time, as four words in each invocation.
const (
	fragmentSpan  = 16
	fragmentBytes = 32
	stageBytes    = 2 * fragmentBytes // of depth
)

// tensorCores gives each warp a part of the tile.
func (g *emitter) tensorCores(b Tile, d *machine.Dot, first, second *stages) *multiplier {
	m, t := &multiplier{first: first, second: second}, first.Type
	place := g.Delinearize(dim.Static(b.M/b.Height, b.N/b.Width, 8, 4), g.thread)
	top, left := place[0].Times(int64(b.Height)), place[1].Times(int64(b.Width))
	m.newSums = func() sums {
		zeros := slices.Repeat([]*kernel.Value{g.B.Float(loops.ScalarOf(dtype.F32), 0)}, b.Height*b.Width/kernel.WarpSize)
		return sums{g.NewVariables(zeros), 2, func(i dim.Expr) (row, column dim.Expr) {
			index := dim.Static(b.Height/fragmentSpan, b.Width/8, 2).Unflatten(i)
			row = top.Add(index[0].Times(fragmentSpan)).Add(index[2].Times(8)).Add(place[2])
			return row, left.Add(index[1].Times(8)).Add(place[3].Times(2))
		}}
	}
	m.multiply = func(s sums, firstStage, secondStage dim.Expr) {
		totals := s.Get()
		for k := 0; k < b.K; k += fragmentBytes / t.Size() {
			xs, ys := g.fragments(m.first, firstStage, top, b.Height, k, false), g.fragments(m.second, secondStage, left, b.Width, k, true)
			for i := range len(totals) / 4 {
				fragment, column := totals[4*i:][:4], i%(b.Width/8)
				g.multiplyFragment(d, xs[i/(b.Width/8)], ys[column/2][column%2*2:][:2], fragment)
			}
		}
		s.Set(totals)
	}
	return m
}

// roundToTF32 adds half of TF32's last place, since tensor cores truncate.
func roundToTF32(x *kernel.Value) *kernel.Value {
	const half, mostThatRounds = 1 << 12, 0x1.ffcp127
	n := x.Bitcast(dtype.U32)
	return x.Abs().Le(x.Float(mostThatRounds)).Select(n.Add(n.Int(half)).Bitcast(dtype.F32), x)
}

// fragments reads from a stage the fragments that cover so many rows or columns from a start, at depth k. The four words of
// each come in the order of the instruction's registers, which for the second factor has both halves of the depth together.
func (g *emitter) fragments(f *stages, stage, start dim.Expr, count, k int, second bool) (fragments [][]*kernel.Value) {
	lane := dim.Static(4, 8).Unflatten(g.thread.Mod(dim.Const(kernel.WarpSize)))
	fragmentPlace := dim.Static(8, 4).Unflatten(g.thread.Mod(dim.Const(kernel.WarpSize)))
	halves := func(quarter dim.Expr) (span, depth dim.Expr) {
		index := dim.Static(2, 2).Unflatten(quarter)
		if second {
			return index[0], index[1]
		}
		return index[1], index[0]
	}
	for first := 0; first < count; first += fragmentSpan {
		i, words := start.Plus(int64(first)), make([]*kernel.Value, 4)
		if f.memory.Elem == dtype.F32 {
			for j := range words {
				span, depth := halves(dim.Const(j))
				position := f.slot(stage, i.Add(fragmentPlace[0]).Add(span.Times(8)), fragmentPlace[1].Add(depth.Times(4)).Plus(int64(k)))
				words[j] = g.Load(f.memory, position, nil).Bitcast(dtype.U32)
			}
		} else {
			// Each eight invocations name the lines of one matrix, which run along a stage's inner axis.
			row, depth := halves(lane[0])
			row, depth = i.Add(row.Times(8)), depth.Times(8).Plus(int64(k))
			if f.DepthInner {
				row = row.Add(lane[1])
			} else {
				depth = depth.Add(lane[1])
			}
			matrices := g.B.LoadMatrices(f.memory, g.Index(f.slot(stage, row, depth)), !f.DepthInner)
			for j := range words {
				words[j] = matrices.Extract(j, 1)
			}
		}
		fragments = append(fragments, words)
	}
	return fragments
}

// multiplyFragment adds to four totals the product of four words by two: at once, or in two halves of the depth.
func (g *emitter) multiplyFragment(d *machine.Dot, x, y, totals []*kernel.Value) {
	t, b, z := d.Left, g.B, g.B.Assemble(slices.Clone(totals))
	if d.K*t.Size() == fragmentBytes {
		z = b.MatrixMulAdd(t, b.Assemble(x), b.Assemble(y), z)
	} else {
		z = b.MatrixMulAdd(t, b.Assemble(x[2:]), y[1], b.MatrixMulAdd(t, b.Assemble(x[:2]), y[0], z))
	}
	for i := range totals {
		totals[i] = z.Extract(i, 1)
	}
}
