package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Tensor cores multiply fragments, which a warp holds together: 16 rows of the first factor by 8 columns of the second.
// Both are read from shared memory in pieces of 16 rows or columns by 32 bytes of depth, as four words in each invocation:
// one from each quarter of the piece.
const (
	pieceSpan  = 16
	pieceBytes = 32
	slabBytes  = 2 * pieceBytes // of depth
)

// matrixBlocks give the part of a whole warp as their height and width.
var matrixBlocks = []block{{rows: 128, columns: 128, height: 64, width: 32}, {rows: 64, columns: 64, height: 32, width: 32}}

// narrowed returns what a factor has been widened from, if that is a float of 16 bits, and otherwise the factor.
func narrowed(n *formula.Node) *formula.Node {
	if n.Kind == formula.Apply && n.Op == hlo.Convert && (n.Args[0].DType == dtype.F16 || n.Args[0].DType == dtype.BF16) {
		return n.Args[0]
	}
	return n
}

// tensorCores starts a kernel that multiplies on them, or returns nil if the machine has none for these factors.
func (g *group) tensorCores(rows, columns []dim.Expr, sizes dim.Shape) *multiplier {
	product := g.plan.plan.region.Product
	x, y := product.Args[0].Args[0], product.Args[0].Args[1]
	if t := narrowed(x).DType; t == narrowed(y).DType && g.Features.Matrix.Depth(t) > 0 {
		x, y = narrowed(x), narrowed(y)
	}
	t := x.DType
	if product.DType != dtype.F32 || g.Features.Matrix.Depth(t) == 0 {
		return nil
	}
	b := cheapest(matrixBlocks, sizes[0], sizes[1], sizes[2])
	b.step = slabBytes / t.Size()
	g.start(b.threads() * kernel.WarpSize)
	m := &multiplier{block: b, first: g.matrixFactor(x, rows, b.rows, b.step, 0), second: g.matrixFactor(y, columns, b.columns, b.step, 1)}

	place := g.settleAll(dim.Static(b.rows/b.height, b.columns/b.width, 8, 4), g.thread)
	top, left := place[0].Times(int64(b.height)), place[1].Times(int64(b.width))
	m.newSums = func() sums {
		zeros := slices.Repeat([]*kernel.Value{g.b.Float(scalarOf(dtype.F32), 0)}, b.height*b.width/kernel.WarpSize)
		return sums{g.variables(zeros), 2, func(i dim.Expr) (row, column dim.Expr) {
			index := dim.Static(b.height/pieceSpan, b.width/8, 2).Unflatten(i)
			row = top.Add(index[0].Times(pieceSpan)).Add(index[2].Times(8)).Add(place[2])
			return row, left.Add(index[1].Times(8)).Add(place[3].Times(2))
		}}
	}
	m.multiply = func(s sums, firstSlab, secondSlab dim.Expr) {
		totals := s.get()
		for k := 0; k < b.step; k += pieceBytes / t.Size() {
			xs, ys := g.pieces(m.first, firstSlab, top, b.height, k, false), g.pieces(m.second, secondSlab, left, b.width, k, true)
			for i := range len(totals) / 4 {
				fragment, column := totals[4*i:][:4], i%(b.width/8)
				g.multiplyFragment(t, xs[i/(b.width/8)], ys[column/2][column%2*2:][:2], fragment)
			}
		}
		s.set(totals)
	}
	return m
}

// matrixFactor keeps a slab in the order in which it is fetched, with padding that spares every read a conflict of banks.
func (g *group) matrixFactor(n *formula.Node, span []dim.Expr, width, step, slot int) *factor {
	run := accessBytes / n.DType.Size()
	f := newFactor(n, span, g.region.Product.Vars, width, step, run)
	f.convert = func(x *kernel.Value) *kernel.Value { return x }
	padding := 8
	if n.DType == dtype.F32 {
		if f.convert = roundToTF32; f.alongDepth {
			padding = 4
		}
	}
	g.place(f, n.DType, slot, f.alongDepth, padding)
	return f
}

// roundToTF32 adds half of the last place that counts, since tensor cores cut off the rest.
func roundToTF32(x *kernel.Value) *kernel.Value {
	const half, mostThatRounds = 1 << 12, 0x1.ffcp127
	n := x.Bitcast(dtype.U32)
	return x.Abs().Le(x.Float(mostThatRounds)).Select(n.Add(n.Int(half)).Bitcast(dtype.F32), x)
}

// pieces reads those of a slab that cover so many rows or columns from a start, at depth k. The quarters come in
// the order that the instruction wants in its registers: for the second factor, both halves of the depth together.
func (g *group) pieces(f *factor, slab, start dim.Expr, count, k int, second bool) (pieces [][]*kernel.Value) {
	lane := dim.Static(4, 8).Unflatten(g.thread.Mod(dim.Const(kernel.WarpSize)))
	quad := dim.Static(8, 4).Unflatten(g.thread.Mod(dim.Const(kernel.WarpSize)))
	halves := func(quarter dim.Expr) (span, depth dim.Expr) {
		index := dim.Static(2, 2).Unflatten(quarter)
		if second {
			return index[0], index[1]
		}
		return index[1], index[0]
	}
	for first := 0; first < count; first += pieceSpan {
		i, words := start.Plus(int64(first)), make([]*kernel.Value, 4)
		if f.memory.Elem == dtype.F32 {
			for j := range words {
				span, depth := halves(dim.Const(j))
				position := f.slot(slab, i.Add(quad[0]).Add(span.Times(8)), quad[1].Add(depth.Times(4)).Plus(int64(k)))
				words[j] = g.load(f.memory, position, nil).Bitcast(dtype.U32)
			}
		} else {
			// Each eight invocations name the lines of one matrix, which run along a slab's inner axis.
			row, depth := halves(lane[0])
			row, depth = i.Add(row.Times(8)), depth.Times(8).Plus(int64(k))
			if f.depthInner {
				row = row.Add(lane[1])
			} else {
				depth = depth.Add(lane[1])
			}
			matrices := g.b.LoadMatrices(f.memory, g.index(f.slot(slab, row, depth)), !f.depthInner)
			for j := range words {
				words[j] = matrices.Extract(j, 1)
			}
		}
		pieces = append(pieces, words)
	}
	return pieces
}

// multiplyFragment adds to four totals the product of four words by two: at once, or in two halves of the depth.
func (g *group) multiplyFragment(t dtype.Type, x, y, totals []*kernel.Value) {
	b, z := g.b, g.b.Assemble(slices.Clone(totals))
	if g.Features.Matrix.Depth(t)*t.Size() == pieceBytes {
		z = b.MatrixMulAdd(t, b.Assemble(x), b.Assemble(y), z)
	} else {
		z = b.MatrixMulAdd(t, b.Assemble(x[2:]), y[1], b.MatrixMulAdd(t, b.Assemble(x[:2]), y[0], z))
	}
	for i := range totals {
		totals[i] = z.Extract(i, 1)
	}
}
