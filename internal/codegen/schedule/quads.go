package schedule

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/ir/literal"
)

// quads is a contraction of unsigned bytes with weights that are signed bytes, four steps of depth at a time.
//
// kernel.QuadMulAdd is exact only where neither pair of weights adds up to more than 128 in magnitude. So the second
// weight of each pair that does is taken out of its panel, and each panel has a short list of the steps to do again
// with what was taken out.
type quads struct {
	activations, weights *formula.Node // the loads; each I32 of the second holds four weights
	// The entries of a panel are from starts[panel] up to starts[panel+1]. Each has a step and a row of weights.
	starts, steps, rest *formula.Tensor
	// excess is 128 times the sum of each column's weights: what a sum lacks if 128 is taken from each activation.
	excess *formula.Tensor
}

// loadOf returns the load that n only converts from a type, or nil.
func loadOf(n *formula.Node, t dtype.Type) *formula.Node {
	for n.Kind == formula.Apply && n.Op == hlo.Convert && n.DType.Is(dtype.Signed) && n.DType.Bits() > 8 {
		n = n.Args[0]
	}
	if n.Kind != formula.Load || n.DType != t {
		return nil
	}
	return n
}

// packQuads rearranges weights that are in panels already, if the contraction suits.
func (p *Plan) packQuads() {
	product := p.region.Product
	factors, last := product.Args[0].Args, product.Vars[len(product.Vars)-1]
	q := &quads{activations: loadOf(factors[0], dtype.U8), weights: cmp.Or(loadOf(factors[1], dtype.I8), loadOf(factors[1], dtype.I16))}
	if product.DType != dtype.I32 || q.activations == nil || !p.packed[q.weights] || !q.weights.DependsOn(last) ||
		!consecutive(q.activations, last) || last.Extent().Mod(dim.Const(4)) != dim.Zero {
		return
	}
	source := q.weights.Tensor.Literal.Narrowed(dtype.I8) // Small weights have been folded into I16.
	if source == nil {
		return
	}
	depth := source.Shape[2] / 4
	packed := literal.New(dtype.I32, source.Shape[0], source.Shape[1], depth, panelWidth)
	starts, steps, rest := []int64{0}, []int64{}, []byte{}
	excess := make([]int64, source.Shape[0]*source.Shape[1]*panelWidth)
	const rowBytes = 4 * panelWidth
	for row := range len(packed.Data) / rowBytes {
		from, to, taken := source.Data[row*rowBytes:], packed.Data[row*rowBytes:], make([]byte, rowBytes)
		for i := range rowBytes {
			to[i] = from[i%4*panelWidth+i/4]
			excess[row/depth*panelWidth+i/4] += 128 * int64(int8(to[i]))
			if sum := int(int8(to[i])) + int(int8(to[i&^1])); i%2 == 1 && max(sum, -sum) > 128 {
				to[i], taken[i] = 0, to[i]
			}
		}
		if slices.Max(taken) != 0 {
			steps, rest = append(steps, int64(row%depth)), append(rest, taken...)
		}
		if row%depth == depth-1 {
			starts = append(starts, int64(len(steps)))
		}
	}
	q.starts, q.steps = constant(literal.Ints(dtype.I32, starts, len(starts))), constant(literal.Ints(dtype.I32, steps, len(steps)))
	q.rest = constant(&literal.Tensor{DType: dtype.I32, Shape: []int{len(steps), panelWidth}, Data: rest})
	q.excess = constant(literal.Ints(dtype.I32, excess, len(excess)))

	// A position in bytes is (panel*depth + step)*panelWidth + column, where the step is a multiple of four.
	step := formula.Extents(product.Vars).Flatten(product.Vars)
	first := q.weights.Exprs[0].Sub(step.Times(panelWidth))
	column := formula.Extents(p.columns()).Flatten(p.columns()).Mod(dim.Const(panelWidth))
	position := first.Sub(column).Div(dim.Const(4)).Add(step.Div(dim.Const(4)).Times(panelWidth)).Add(column)
	q.weights.Tensor, q.weights.DType, q.weights.Exprs = constant(packed), dtype.I32, []dim.Expr{position}
	p.quads = q
}

func (p *Plan) columns() []dim.Expr { return p.region.Loops[len(p.region.Loops)-p.region.Columns:] }

// correctQuads does the listed steps of each vector's panel again, and makes up for activations that were made signed.
func (c *contraction) correctQuads(sums []kernel.Variable, rows, columns []point) {
	q, depth := c.quads, newAxis(c.region.Product.Vars...)
	steps, entries := depth.extent.Div(dim.Const(4)), dim.Const(int64(dim.MaxSize))
	read := func(t *formula.Tensor, i, extent dim.Expr) dim.Expr {
		return c.name(c.load(c.memory[t], i, nil).Convert(dtype.I64), dim.Zero, extent.Plus(-1))
	}
	for j, p := range columns {
		column := c.column.position(p).Mod(dim.Const(panelWidth))
		panel := c.exprs(q.weights, p.with(depth.vars, dim.Zero))[0].Sub(column).Div(steps.Times(panelWidth))
		c.loop(read(q.starts, panel, entries), read(q.starts, panel.Plus(1), entries), entries, func(entry dim.Expr) {
			weights := c.load(c.memory[q.rest], entry.Times(panelWidth).Add(column), nil)
			for r, row := range depth.bind(rows, read(q.steps, entry, steps).Times(4)) {
				c.mulAdd(c.joined(q.activations, row, 1), weights, sums[r*c.vectors+j])
			}
		})
		if c.machine.Features.SignedQuads {
			excess := c.load(c.memory[q.excess], panel.Times(panelWidth).Add(column), nil)
			for r := range rows {
				sum := sums[r*c.vectors+j]
				sum.Set(sum.Get().Add(excess))
			}
		}
	}
}
