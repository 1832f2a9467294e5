package loops

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

const (
	// MaxPlainSum is the most terms that one register adds up with no blocks, and so in the source's order. That order matters
	// to a variance that is computed as E[x²] - E[x]², where a peer's result depends on how the sums round.
	MaxPlainSum = 512
	// SumBlock is the terms in each block of a longer sum.
	SumBlock = 128
)

// Blocks says how the nest of loops of a long sum of floats is cut. Each block is added plainly, and the totals of blocks
// with compensation, so the error is that of one block however long the sum is. The zero value cuts nothing.
type Blocks struct {
	Loop  int   // the loop that is cut. Those inside it are short
	Steps int64 // its iterations in a block
}

// IsSumOfFloats reports whether a reduction's error grows with its length.
func IsSumOfFloats(op hlo.Op, t dtype.Type) bool { return op == hlo.Add && t.Is(dtype.Float) }

// SumBlocks returns the Blocks for a reduction whose loops have the given counts, and add one term in each iteration.
func SumBlocks(op hlo.Op, t dtype.Type, counts ...dim.Expr) Blocks {
	if !IsSumOfFloats(op, t) || dim.Shape(counts).Count().AtMost(dim.Const(MaxPlainSum)) {
		return Blocks{}
	}
	return CutLoops(counts, SumBlock)
}

// CutLoops returns Blocks of at most so many iterations of a nest of loops.
func CutLoops(counts dim.Shape, most int64) Blocks {
	loop := len(counts) - 1
	for ; loop > 0; loop-- {
		n, static := counts[loop].Value()
		if !static || n > most {
			break
		}
		most /= max(n, 1)
	}
	return Blocks{loop, most}
}

// ForBlocks writes the loops down to the one that is cut, and that loop's blocks. The caller's body does the iterations of one
// block, at an index in the outer loops. Between blocks, it runs carry.
func (g *Generator) ForBlocks(counts dim.Shape, b Blocks, carry func(), body func(outer []dim.Expr, from, to dim.Expr)) {
	count, steps := counts[b.Loop], dim.Const(b.Steps)
	g.forEach(append(slices.Clone(counts[:b.Loop]), count.CeilDiv(steps)), nil, func(index []dim.Expr) {
		isLater := dim.Const(-1)
		for _, i := range index {
			isLater = isLater.Add(i)
		}
		g.If([]dim.Expr{isLater}, carry, nil)
		from := index[b.Loop].Mul(steps)
		body(index[:b.Loop], from, from.Add(dim.Min(steps, count.Sub(from))))
	})
}

// NestInBlocks writes a nest of loops with the given counts, and runs carry between its blocks, if it has any.
func (g *Generator) NestInBlocks(counts dim.Shape, b Blocks, carry func(), body func(index []dim.Expr)) {
	if b.Steps == 0 {
		g.forEach(counts, nil, body)
		return
	}
	g.ForBlocks(counts, b, carry, func(outer []dim.Expr, from, to dim.Expr) {
		g.ForRange(from, to, counts[b.Loop], func(i dim.Expr) { g.forEach(counts, append(slices.Clip(outer), i), body) })
	})
}

// forEach writes the loops of a nest that index does not cover yet.
func (g *Generator) forEach(counts dim.Shape, index []dim.Expr, body func(index []dim.Expr)) {
	if len(index) == len(counts) {
		body(index)
		return
	}
	g.For(counts[len(index)], func(i dim.Expr) { g.forEach(counts, append(slices.Clip(index), i), body) })
}

// Totals are the registers of some reductions that run side by side. Terms go into Running.
type Totals struct {
	Running Variables
	carried Variables // the sums of earlier blocks, or nil if there are no blocks
}

// NewTotals returns Totals that start from the given values.
func (g *Generator) NewTotals(b Blocks, initial []*kernel.Value) Totals {
	t := Totals{Running: g.NewVariables(initial)}
	if b.Steps > 0 {
		t.carried = g.NewVariables(initial)
	}
	return t
}

// All returns every register, for a kernel that saves them and resumes later.
func (t Totals) All() Variables { return slices.Concat(t.Running, t.carried) }

// Carry ends a block.
func (t Totals) Carry() {
	for i, carried := range t.carried {
		sum, residue := TwoSum(carried.Get(), t.Running[i].Get())
		carried.Set(sum)
		t.Running[i].Set(residue)
	}
}

// Get returns the totals so far.
func (t Totals) Get() []*kernel.Value {
	totals := t.Running.Get()
	for i, carried := range t.carried {
		totals[i] = carried.Get().Add(totals[i])
	}
	return totals
}

// TwoSum returns x + y and what rounding took from that, after Knuth. The residue is 0 if any step overflows.
func TwoSum(x, y *kernel.Value) (sum, residue *kernel.Value) {
	sum = x.Add(y)
	yPart := sum.Sub(x)
	residue = x.Sub(sum.Sub(yPart)).Add(y.Sub(yPart))
	return sum, residue.Abs().Lt(residue.Float(math.Inf(1))).Select(residue, residue.Float(0))
}
