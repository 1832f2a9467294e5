package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/ir/literal"
)

// unify lets plans that differ only in the values of small constants share a kernel, as the layers of a quantised
// model do. The constants that differ move out of the code, into buffers.
func unify(plans []*Plan) {
	families := map[string][]*Plan{}
	for _, p := range plans {
		key := p.key(false)
		families[key] = append(families[key], p)
	}
	for _, family := range families {
		constants := make([][]*formula.Node, len(family))
		for i, p := range family {
			constants[i] = p.constants()
		}
		for j, model := range constants[0] {
			if slices.ContainsFunc(constants, func(others []*formula.Node) bool { return valueOf(others[j]) != valueOf(model) }) {
				for i, p := range family {
					p.moveOut(constants[i][j])
				}
			}
		}
		for _, p := range family {
			p.settleInterface()
		}
	}
}

// constants lists the nodes whose values are in the code.
func (p *Plan) constants() []*formula.Node {
	return slices.DeleteFunc(slices.Collect(p.region.Nodes()), func(n *formula.Node) bool {
		return n.Kind != formula.Const && (n.Kind != formula.Load || !slices.Contains(p.tables, n.Tensor))
	})
}

func valueOf(n *formula.Node) any {
	if n.Kind == formula.Const {
		return n.Bits
	}
	return string(n.Tensor.Literal.Data)
}

func (p *Plan) moveOut(n *formula.Node) {
	if n.Kind == formula.Const {
		x := literal.New(kernel.Storage(n.DType))
		x.SetBits(0, n.Bits)
		n.Kind, n.Bits, n.Exprs = formula.Load, 0, []dim.Expr{dim.Zero}
		n.Tensor = constant(x)
	}
	p.outside = append(p.outside, n.Tensor)
}
