package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
)

// One step of a contraction multiplies a scalar of Left by a vector of Right. Where the instruction takes K steps of depth at
// once, their K narrow elements travel together as one lane of 32 or 64 bits.

// laneType is the type of a lane of Right.
func (c *contraction) laneType() dtype.Type {
	if c.K > 1 {
		return dtype.Of(dtype.Signed, int(c.K)*c.Right.DType.Bits())
	}
	return kernel.Storage(c.Right.DType)
}

// mulAdd does one step of one sum.
func (c *contraction) mulAdd(x, y *kernel.Value, sum kernel.Variable) {
	d := c.Instruction
	if d != nil && c.Region.Block != nil && d.Left != d.Right {
		x, y = y, x // See machine.Dot.BlockFactors.
	}
	sum.Set(c.dot(d, x, y, sum.Get()))
}

// dot applies an instruction of one row to lanes that each hold its K factors. With none, it is a plain multiply-add.
func (g *emitter) dot(d *machine.Dot, x, y, sum *kernel.Value) *kernel.Value {
	if d == nil {
		return x.MulAdd(y, sum)
	}
	operand := func(v *kernel.Value, t dtype.Type) *kernel.Value { return v.Splat(g.Lanes).Join(kernel.Storage(t)) }
	return operand(x, d.Left).Dot(d.Name, operand(y, d.Right), sum)
}

// mulAddTile does one step of a tile, given Left for each row and Right for each vector of columns.
//
// An instruction of two rows takes half of a vector's columns. The two sums that would be the rows' then each hold both rows, for
// one half of the columns: see regroup.
func (c *contraction) mulAddTile(scalar func(row int) *kernel.Value, vectors []*kernel.Value, sums []kernel.Variable) {
	for r := 0; r < len(sums)/c.vectors; r += c.instructionRows() {
		x := scalar(r)
		if c.instructionRows() == 1 {
			for j, y := range vectors {
				c.mulAdd(x, y, sums[r*c.vectors+j])
			}
			continue
		}
		d := c.Instruction
		x = c.B.Assemble([]*kernel.Value{x, scalar(r + 1)}).Join(kernel.Storage(d.Left))
		for j, y := range vectors {
			for half := range 2 {
				sum := sums[(r+half)*c.vectors+j]
				sum.Set(x.Dot(d.Name, y.Splat(c.Lanes).Extract(half*d.N, d.N).Join(kernel.Storage(d.Right)), sum.Get()))
			}
		}
	}
}

// narrowSumType is that of the sums of 16 bits that Widen takes.
func (c *contraction) narrowSumType() kernel.Type {
	return kernel.Type{Elem: c.Widen.Left, Lanes: c.Widen.K * c.Lanes}
}

func (c *contraction) addWidened(narrow, sum *kernel.Value) *kernel.Value {
	return narrow.Dot(c.Widen.Name, narrow.Int(1), sum)
}

// narrowSteps does two steps of a chunk from the i'th on. It adds their products in 16 bits, and widens once.
//
// It is a software pipeline over the tile's sums, so that no instruction waits in the core's queue for the one before. The weights are
// read again for each row, which leaves their registers to the results that are under way.
func (c *contraction) narrowSteps(k chunk, rows, columns []loops.Point, i dim.Expr, sums []kernel.Variable) {
	multiply := func(n int, step int64) *kernel.Value {
		x, y := c.scalar(k, rows[n/c.vectors], i.Plus(step)), c.vectorsAt(k, columns, i.Plus(step))[n%c.vectors]
		return c.dot(c.Instruction, x, y.Reloaded(), c.B.Int(c.narrowSumType(), 0))
	}
	first, second := make([]*kernel.Value, len(sums)), make([]*kernel.Value, len(sums))
	stages := []struct {
		lag int
		run func(n int)
	}{
		{0, func(n int) { first[n] = multiply(n, 0) }},
		{3, func(n int) { sums[n].Set(sums[n].Get().Add(first[n])) }},
		{2, func(n int) { first[n] = c.addWidened(first[n], c.zero()) }},
		{1, func(n int) { first[n] = first[n].Add(second[n]) }},
		{0, func(n int) { second[n] = multiply(n, 1) }},
	}
	for slot := range len(sums) + 3 {
		for _, stage := range stages {
			if n := slot - stage.lag; 0 <= n && n < len(sums) {
				stage.run(n)
			}
		}
	}
}

// regroup changes a tile's sums from one row in each vector to the layout of an instruction of two rows, or back.
func (c *contraction) regroup(sums []kernel.Variable) {
	for i, upper := range sums {
		if c.instructionRows() > 1 && i/c.vectors%2 == 0 {
			x, y := upper.Get().Shuffle(sums[i+c.vectors].Get(), c.Instruction.N)
			upper.Set(x)
			sums[i+c.vectors].Set(y)
		}
	}
}

// atStep binds the innermost axis of depth, to one of the K products in a step.
func (c *contraction) atStep(p loops.Point, step dim.Expr, which int64) loops.Point {
	return p.With(c.Depth[len(c.Depth)-1].Vars, step.Times(c.K).Plus(which))
}

// scalar returns Left at the i'th step of a chunk. By element, it is a lane of a vector, if all of that is in the chunk.
func (c *contraction) scalar(k chunk, p loops.Point, i dim.Expr) *kernel.Value {
	_, offset := i.Split()
	lane := offset % int64(c.Lanes)
	start := i.Plus(-lane)
	if c.UnrollDepth || c.Region.RolledDepth {
		c.splitPosition(c.atStep(p, k.start.Add(i), 0))
	}
	byElement := c.ByElement && start.Plus(int64(c.Lanes)).AtMost(k.length)
	switch {
	case byElement && c.K > 1:
		return c.loadSteps(c.atStep(p, k.start.Add(start), 0), c.Lanes).Extract(int(lane), 1)
	case byElement:
		return c.Eval(c.Left, c.atStep(p, k.start.Add(start).Add(c.Lane), 0)).Splat(c.Lanes).Extract(int(lane), 1)
	case c.K > 1:
		return c.loadSteps(c.atStep(p, k.start.Add(i), 0), 1)
	}
	return c.Eval(c.Left, c.atStep(p, k.start.Add(i), 0))
}

// splitPosition computes where Left is at p as the sum of a row's position and a step's offset, if the offset depends on sizes.
// The rows of an unrolled tile then share the offset. Otherwise each row would have a pointer of its own for each step.
func (c *contraction) splitPosition(p loops.Point) {
	load := c.Left.Unconverted()
	if load.Kind != formula.Load || c.K > 1 {
		return
	}
	row, _ := c.Exprs(load, p.With(c.Region.Depth(), dim.Zero))[0].Split()
	offset, rest := c.Exprs(load, p)[0].Sub(row).Split()
	if offset.Mentions(c.Interface.Symbols...) {
		position := c.Index(row).Add(c.Index(offset))
		c.Define(load, p, c.B.Load(c.Memory[load.Tensor], position.Add(position.Int(rest)), 1, nil))
	}
}

// loadSteps loads so many consecutive steps of Left, one in each lane.
func (c *contraction) loadSteps(p loops.Point, steps int) *kernel.Value {
	return c.B.Load(c.Memory[c.Left.Tensor], c.Index(c.Exprs(c.Left, p)[0]), steps*int(c.K), nil).Join(c.laneType())
}

// vector returns Right at a step.
func (c *contraction) vector(p loops.Point, step dim.Expr) *kernel.Value {
	if c.K == 1 {
		return c.Eval(c.Right, c.atStep(p, step, 0))
	}
	if load := c.Region.Weights(); load != nil && load.Interleave == int(c.K) {
		return c.interleaved(c.Right, c.atStep(p, step, 0)).Join(c.laneType())
	}
	lanes, bits := c.B.Int(kernel.Type{Elem: c.laneType(), Lanes: 1}, 0), c.Right.DType.Bits()
	for which := range c.K {
		x := c.Eval(c.Right, c.atStep(p, step, which)).Bitcast(dtype.Of(dtype.Unsigned, bits)).Convert(c.laneType())
		lanes = lanes.Or(x.Shl(x.Int(which * int64(bits))))
	}
	return lanes
}

// interleaved is Eval for a node on the way from packed weights to Right, with K elements in the place of each lane.
func (c *contraction) interleaved(n *formula.Node, p loops.Point) *kernel.Value {
	switch load := c.Region.Weights(); {
	case n == load:
		first, _, _ := c.LaneStride(c.Exprs(n, p)[0])
		return c.B.Load(c.Memory[n.Tensor], c.Index(first), c.Lanes*int(c.K), nil)
	case !slices.Contains(formula.Loads(n), load):
		return c.Eval(n, p)
	}
	args := make([]*kernel.Value, len(n.Args))
	for i, arg := range n.Args {
		args[i] = c.interleaved(arg, p)
	}
	return maths.Apply(n.Op, n.DType, n.Args[len(args)-1].DType, args...)
}
