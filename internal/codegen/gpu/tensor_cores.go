package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Tensor cores multiply fragments, which a warp holds together: 16 rows of the first factor by 8 columns of the second.
// Both are read from shared memory 16 rows or columns by 32 bytes of depth at a time, as four words in each invocation.
// A row of a fragment of sums is held by a quad, which is four neighbouring invocations with two columns each.
const (
	fragmentSpan  = 16
	fragmentBytes = 32
)

// tensorCores is a warp's part in a Multiply.
type tensorCores struct {
	*emitter
	Multiply
	top, left    dim.Expr // of that part, in the tile
	quad, member dim.Expr // which of the warp's quads the invocation is in, and its place there
}

func (g *emitter) tensorCores(m Multiply) tensorCores {
	t := m.Tile
	place := g.Delinearize(dim.Static(t.M/t.Height, t.N/t.Width, 8, 4), g.thread)
	return tensorCores{g, m, place[0].Times(int64(t.Height)), place[1].Times(int64(t.Width)), place[2], place[3]}
}

func (w tensorCores) multiplier(first, second *stages) *multiplier {
	return &multiplier{first: first, second: second, newSums: w.newSums, multiply: func(s sums, firstStage, secondStage dim.Expr) {
		w.multiply(s, func(k int) [][]*kernel.Value { return w.fragments(first, firstStage, w.top, w.Tile.Height, k, false) }, second, secondStage)
	}}
}

// rows is how many rows an invocation has sums of, and row returns the place in the tile of the i'th.
func (w tensorCores) rows() int { return w.Tile.Height / 8 }

func (w tensorCores) row(i dim.Expr) dim.Expr { return w.top.Add(i.Times(8)).Add(w.quad) }

// newSums returns zeros, row by row.
func (w tensorCores) newSums() sums {
	zeros := slices.Repeat([]*kernel.Value{w.B.Bits(loops.ScalarOf(w.Instruction.Sum), 0)}, w.Tile.Height*w.Tile.Width/kernel.WarpSize)
	return w.inVectors(w.NewVariables(zeros), 2, w.member)
}

// inVectors describes sums of which each member of a quad has a vector, in the given order, and then each a further one.
func (w tensorCores) inVectors(all loops.Variables, vector int, order dim.Expr) sums {
	return sums{all, vector, func(i dim.Expr) (row, column dim.Expr) {
		index := dim.Static(w.rows(), w.Tile.Width/(4*vector)).Unflatten(i)
		return w.row(index[0]), w.left.Add(index[1].Times(4).Add(order).Times(int64(vector)))
	}}
}

// regroup trades sums within each quad until the invocations have vectors of a given length. Each round doubles them: of two
// neighbouring vectors, one of two partners ends with both halves of the first, and the other with those of the second.
func (w tensorCores) regroup(s sums, vector int) sums {
	for s.vector < vector {
		distance, values := s.vector/2, s.Get()
		isSecond := w.Test([]dim.Expr{w.member.Div(dim.Const(distance)).Mod(dim.Const(2)).Plus(-1)})
		for pair := range slices.Chunk(values, 2*s.vector) {
			for i, x := range pair[:s.vector] {
				y := pair[s.vector+i]
				received := isSecond.Select(x, y).Butterfly(distance)
				pair[i], pair[s.vector+i] = isSecond.Select(received, x), isSecond.Select(y, received)
			}
		}
		order := w.member
		if distance == 1 {
			order = w.member.Mod(dim.Const(2)).Times(2).Add(w.member.Div(dim.Const(2)))
		}
		s.Set(values)
		s = w.inVectors(s.Variables, 2*s.vector, order)
	}
	return s
}

// multiply adds to the sums the product of a stage of the second factor and the fragments that first gives for each depth.
func (w tensorCores) multiply(s sums, first func(k int) [][]*kernel.Value, second *stages, stage dim.Expr) {
	totals, perRow := s.Get(), len(s.Variables)/w.rows()
	for k := 0; k < w.Tile.K; k += fragmentBytes / second.Type.Size() {
		xs, ys := first(k), w.fragments(second, stage, w.left, w.Tile.Width, k, true)
		for i, x := range xs {
			for j := 0; j < perRow; j += 2 {
				upper, lower := totals[2*i*perRow+j:][:2], totals[(2*i+1)*perRow+j:][:2]
				z := w.multiplyFragment(x, ys[j/4][j%4:][:2], w.B.Assemble(slices.Concat(upper, lower)))
				upper[0], upper[1], lower[0], lower[1] = z.Extract(0, 1), z.Extract(1, 1), z.Extract(2, 1), z.Extract(3, 1)
			}
		}
	}
	s.Set(totals)
}

// multiplyFragment adds to z the product of four words by two: at once, or in two halves of the depth.
func (w tensorCores) multiplyFragment(x, y []*kernel.Value, z *kernel.Value) *kernel.Value {
	d, b := w.Instruction, w.B
	if d.K*d.Left.Size() == fragmentBytes {
		return b.MatrixMulAdd(d.Left, d.Right, b.Assemble(x), b.Assemble(y), z)
	}
	return b.MatrixMulAdd(d.Left, d.Right, b.Assemble(x[2:]), y[1], b.MatrixMulAdd(d.Left, d.Right, b.Assemble(x[:2]), y[0], z))
}

// roundToTF32 adds half of TF32's last place to the bits of an F32, since tensor cores truncate.
func roundToTF32(n *kernel.Value) *kernel.Value {
	const half, mostThatRounds = 1 << 12, 0x1.ffcp127
	x := n.Bitcast(dtype.F32)
	return x.Abs().Le(x.Float(mostThatRounds)).Select(n.Add(n.Int(half)), n)
}

// fragments reads from a stage the fragments that cover so many rows or columns from a start, at depth k. The four words of
// each come in the order of the instruction's registers, which for the second factor has both halves of the depth together.
func (w tensorCores) fragments(f *stages, stage, start dim.Expr, count, k int, second bool) (fragments [][]*kernel.Value) {
	lane := dim.Static(4, 8).Unflatten(w.thread.Mod(dim.Const(kernel.WarpSize)))
	for first := 0; first < count; first += fragmentSpan {
		corner := func(quarter dim.Expr) (i, depth dim.Expr) {
			index := dim.Static(2, 2).Unflatten(quarter)
			if !second {
				slices.Reverse(index)
			}
			return start.Plus(int64(first)).Add(index[0].Times(8)), index[1].Times(int64(accessBytes / f.Type.Size())).Plus(int64(k))
		}
		words := make([]*kernel.Value, 4)
		if f.Type == dtype.F32 && !f.DepthInner {
			for j := range words {
				i, depth := corner(dim.Const(j))
				words[j] = w.Load(f.memory, w.stagePosition(f, stage, i.Add(w.quad), depth.Add(w.member)), nil).Bitcast(dtype.U32)
			}
		} else {
			// Each eight invocations name the lines of one matrix, which run along a stage's inner axis.
			i, depth := corner(lane[0])
			if f.DepthInner {
				i = i.Add(lane[1])
			} else {
				depth = depth.Add(lane[1])
			}
			matrices := w.B.LoadMatrices(f.memory, w.Index(w.stagePosition(f, stage, i, depth)), !f.DepthInner)
			for j := range words {
				words[j] = matrices.Extract(j, 1)
			}
		}
		for j, word := range words {
			if f.Type == dtype.F32 {
				words[j] = roundToTF32(word)
			}
		}
		fragments = append(fragments, words)
	}
	return fragments
}
