package pack

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/ir/literal"
)

// maxInlineBytes is the size up to which a constant moves into a kernel's code.
const maxInlineBytes = 32

func inlineSmallConstants(r *formula.Region) {
	if r.Kind == formula.Custom {
		return
	}
	for n := range r.Nodes() {
		t := n.Tensor
		if n.Kind == formula.Load && t.Literal != nil && !t.BitPacked && len(t.Literal.Data) > 0 && len(t.Literal.Data) <= maxInlineBytes &&
			!slices.Contains(r.Inline, t) {
			r.Inline = append(r.Inline, t)
		}
	}
}

// shareKernels lets regions that differ only in the values of small constants share a kernel, as the layers of a quantised
// model do. The constants that differ move out of the code, into buffers.
func shareKernels(regions []*formula.Region) {
	families := map[string][]*formula.Region{}
	for _, r := range regions {
		key := r.Skeleton()
		families[key] = append(families[key], r)
	}
	for _, family := range families {
		constants := make([][]*formula.Node, len(family))
		for i, r := range family {
			constants[i] = constantsInCode(r)
		}
		for j, first := range constants[0] {
			if slices.ContainsFunc(constants, func(others []*formula.Node) bool { return others[j].Value() != first.Value() }) {
				for i, r := range family {
					moveToBuffer(r, constants[i][j])
				}
			}
		}
	}
}

func constantsInCode(r *formula.Region) (constants []*formula.Node) {
	for _, part := range r.Parts() {
		for n := range part.Nodes() {
			if n.Kind == formula.Const || n.Kind == formula.Load && slices.Contains(part.Inline, n.Tensor) {
				constants = append(constants, n)
			}
		}
	}
	return constants
}

func moveToBuffer(r *formula.Region, n *formula.Node) {
	if n.Kind == formula.Const {
		x := literal.New(kernel.Storage(n.DType))
		x.SetBits(0, n.Bits)
		n.Kind, n.Bits, n.Exprs, n.Tensor = formula.Load, 0, []dim.Expr{dim.Zero}, constant(x)
	}
	for _, part := range r.Parts() {
		part.Inline = slices.DeleteFunc(part.Inline, func(t *formula.Tensor) bool { return t == n.Tensor })
	}
}
