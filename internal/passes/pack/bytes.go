package pack

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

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
func packQuads(r *formula.Region) {
	product := r.Product
	factors, last := product.Args[0].Args, product.Vars[len(product.Vars)-1]
	q := &formula.Corrections{Activations: loadOf(factors[0], dtype.U8), Panels: cmp.Or(loadOf(factors[1], dtype.I8), loadOf(factors[1], dtype.I16))}
	if product.DType != dtype.I32 || q.Activations == nil || q.Panels == nil || !q.Panels.InPanels || !q.Panels.DependsOn(last) ||
		!q.Activations.UnitStride(last) || last.Extent().Mod(dim.Const(4)) != dim.Zero {
		return
	}
	source := q.Panels.Tensor.Literal.Narrowed(dtype.I8) // Small weights have been folded into I16.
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
	q.Starts, q.Steps = constant(literal.Ints(dtype.I32, starts, len(starts))), constant(literal.Ints(dtype.I32, steps, len(steps)))
	q.Weights = constant(&literal.Tensor{DType: dtype.I32, Shape: []int{len(steps), panelWidth}, Data: rest})
	q.Excess = constant(literal.Ints(dtype.I32, excess, len(excess)))

	// A position in bytes is (panel*depth + step)*panelWidth + column, where the step is a multiple of four.
	step := formula.Extents(product.Vars).Flatten(product.Vars)
	first := q.Panels.Exprs[0].Sub(step.Times(panelWidth))
	column := formula.Extents(r.ColumnLoops()).Flatten(r.ColumnLoops()).Mod(dim.Const(panelWidth))
	position := first.Sub(column).Div(dim.Const(4)).Add(step.Div(dim.Const(4)).Times(panelWidth)).Add(column)
	q.Panels.Tensor, q.Panels.DType, q.Panels.Exprs = constant(packed), dtype.I32, []dim.Expr{position}
	r.Corrections = q
}
