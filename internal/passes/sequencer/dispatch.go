package sequencer

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/passes/partition"
)

func (f *function) dispatch(step *partition.Step, give giver) {
	out := step.Out[0]
	if step.Base == nil {
		for _, t := range step.Out {
			f.allocate(t, f.homes[t])
		}
	} else {
		f.assign(f.transfer(f.homes[out], step.Base, give(step.Base, 1)))
	}
	if step.Region == nil {
		return
	}
	if step.Base != nil {
		f.emit(format.OpOwn, 0, nil, regs(f.homes[out]))
	}
	var scratch []register
	if t := f.dispatches[step.Region].Scratch; t != nil {
		f.homes[t] = f.newBuffer()
		f.allocate(t, f.homes[t])
		scratch = regs(f.homes[t])
	}
	f.launch(f.dispatches[step.Region])
	f.release(scratch)
}

// launch writes the dispatch of a kernel, in a loop if it takes several passes.
func (f *function) launch(d Dispatch) {
	if most := dim.Const(formula.MaxReach); !d.Reach.AtMost(most) {
		const message = "the tensors are too large for a GPU, whose kernels count in 32 bits: positions may reach {}"
		fits := f.compute(format.OpLt, dtype.I64, f.size(d.Reach), f.size(most.Plus(1)))
		f.emit(format.OpCheck, intern(f.messages, &f.out.Messages, message, message), regs(fits, f.size(d.Reach)), nil)
	}
	var pass register
	if d.Passes != dim.Zero {
		pass = f.integer(0)
		f.sizes[len(f.sizes)-1][d.Symbols[len(d.Symbols)-1]] = pass
	}
	ints := slices.Concat(regs(f.size(d.Work)), f.sizesOf(d.Symbols), f.scalars(d.Scalars), f.sizesOf(d.Derived))
	top := f.emit(format.OpDispatch, d.Kernel, ints, f.buffers(d.Buffers))
	if d.Passes != dim.Zero {
		f.emit(format.OpAddSize, 0, regs(pass, pass, f.size(dim.One)), nil)
		f.emit(format.OpJumpIfZero, top, regs(f.compute(format.OpEq, dtype.I64, pass, f.size(d.Passes))), nil)
	}
}

func (f *function) allocate(t *formula.Tensor, r register) {
	op, bytes, shape := format.OpAlloc, t.DType.Size(), t.Extent()
	if f.returned[t] {
		op = format.OpOutput
	}
	var factors []register
	for _, size := range shape {
		if n, static := size.Value(); static {
			bytes *= int(n)
		} else {
			factors = append(factors, f.size(size))
		}
	}
	f.emit(op, bytes, factors, regs(r))
}
