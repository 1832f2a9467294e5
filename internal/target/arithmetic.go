package target

import (
	"cmp"
	"fmt"

	"github.com/tenon/tenon/internal/codegen/cpu"
	"github.com/tenon/tenon/internal/codegen/gpu"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
)

// Arithmetic says how a kernel multiplies on one machine, and why if that is wider than a user may expect. It is "" for a kernel
// with no product.
func (k *Kernel) Arithmetic(m int) string {
	r := k.Region
	var instruction *machine.Dot
	var notes []string
	switch s := k.Schedules[m].(type) {
	case *cpu.Schedule:
		if c := s.Contraction; c != nil {
			instruction, notes = c.Instruction, []string{c.Fallback}
		} else if s.Attention != nil {
			instruction = s.Attention.Instruction
		}
	case *gpu.Schedule:
		if s.Contraction != nil {
			instruction = cmp.Or(s.Contraction.Instruction, s.Contraction.Cooperative)
		} else if s.Attention != nil {
			instruction = s.Attention.Scoring.Instruction
		}
	}
	sum := cmp.Or(r.Block, r.Product)
	if r.Kind != formula.Contraction && r.Kind != formula.Attention {
		if sum = sumOfProducts(r); sum == nil {
			return ""
		}
		notes = []string{"depthwise, or of one column"}
	}
	left, right := sum.DType, sum.DType
	if r.Kind != formula.Attention {
		left, right = storedType(sum.Args[0].Args[0]), storedType(sum.Args[0].Args[1])
	} else if instruction != nil {
		left, right = instruction.Left, instruction.Right
	}
	text := fmt.Sprintf("%v × %v", left, right)
	if r.Block != nil {
		text += fmt.Sprint(" in blocks of ", r.Block.Length())
	}
	if instruction != nil {
		text += " by " + instruction.Name
	} else {
		text += fmt.Sprintf(" by %v multiply-adds", sum.DType)
	}
	if why := cmp.Or(append(notes, r.Remark)...); why != "" {
		text += ": " + why
	}
	return text
}

// sumOfProducts returns a reduction of a map that multiplies by weights, or nil.
func sumOfProducts(r *formula.Region) *formula.Node {
	for n := range r.Nodes() {
		if n.Kind == formula.Reduce && n.Op == hlo.Add && n.Args[0].Applies(hlo.Mul) {
			if w := n.Args[0].Args[1].Unconverted(); w.Kind == formula.Load && w.Tensor.IsWeights() {
				return n
			}
		}
	}
	return nil
}

// storedType returns the narrowest type that a factor passes through on its way from memory.
func storedType(n *formula.Node) dtype.Type {
	if n.Applies(hlo.Convert) {
		if t := storedType(n.Args[0]); t.Bits() < n.DType.Bits() {
			return t
		}
	}
	return n.DType
}
