package cpu

import (
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// With an Instruction, one step of an attention's products takes two features or two keys, as a pair of BF16 in each lane.

// perStep is the features or keys in one step.
func (a *attention) perStep() int {
	if a.Instruction == nil {
		return 1
	}
	return a.Instruction.K
}

func (a *attention) steps(depth dim.Expr) dim.Expr { return depth.CeilDiv(dim.Const(a.perStep())) }

// rounded returns a factor in the type that it is multiplied in.
func (a *attention) rounded(x *kernel.Value) *kernel.Value {
	if a.Instruction == nil {
		return x
	}
	return maths.Apply(hlo.Convert, a.Instruction.Left, x.Type.Elem, x)
}

func pair(first, second *kernel.Value) *kernel.Value {
	second = second.Convert(dtype.U32)
	return first.Convert(dtype.U32).Or(second.Shl(second.Int(16)))
}

// atStep returns the lanes of a step, given the factor at each depth.
func (a *attention) atStep(step dim.Expr, factor func(depth dim.Expr) *kernel.Value) *kernel.Value {
	if a.Instruction == nil {
		return factor(step)
	}
	return pair(a.rounded(factor(step.Times(2))), a.rounded(factor(step.Times(2).Plus(1))))
}

// keysOfStep returns where in a chunk the keys of a step are. An odd last key is paired with itself, which gets no weight.
func (a *attention) keysOfStep(step, length dim.Expr) []dim.Expr {
	if a.Instruction == nil {
		return []dim.Expr{step}
	}
	return []dim.Expr{step.Times(2), dim.Min(step.Times(2).Plus(1), length.Plus(-1))}
}

// storePairs rounds and stores the weights of one step, which are the vectors of its first key and then those of any second.
// A NaN needs no care here, since it is in the sum of the weights too.
func (a *attention) storePairs(firstKey dim.Expr, weights []*kernel.Value) {
	rounded := func(i int) *kernel.Value {
		bits := weights[i].Bitcast(dtype.U32)
		return bits.Add(bits.Int(1 << 15))
	}
	for j := 0; a.Instruction != nil && j < a.vectors; j++ {
		x := rounded(j)
		if x = x.Shr(x.Int(16)); len(weights) > a.vectors {
			x = x.Or(rounded(a.vectors + j).And(x.Int(0xffff0000)))
		}
		a.Store(a.pairs, a.slot(firstKey.Div(dim.Const(2)), j), x, nil)
	}
}
