package sequencer

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/passes/partition"
)

// nested writes a block that may not run, so that the sizes it computes are forgotten afterwards.
func (f *function) nested(b *partition.Block, owned []*formula.Tensor, finish func(held map[*formula.Tensor]bool)) {
	loc := f.loc
	f.sizes = append(f.sizes, map[dim.Expr]register{})
	f.steps(b, owned, func(held map[*formula.Tensor]bool) {
		f.loc = loc
		finish(held)
	})
	f.sizes = f.sizes[:len(f.sizes)-1]
}

// land makes the jump at a position continue with the next instruction to be written.
func (f *function) land(jump int) { f.Code[jump].Imm = int64(len(f.Code)) }

// bindSizes gives a register to each symbol that a step binds.
func (f *function) bindSizes(step *partition.Step) {
	for _, symbol := range step.Value.Binds() {
		f.sizes[len(f.sizes)-1][symbol] = f.newInt()
	}
}

// yield puts tensors, all at once, into the registers of a step's results, with the sizes that the step binds.
func (f *function) yield(step *partition.Step, tensors []*formula.Tensor, given func(i int) bool) {
	var ints, buffers []assignment
	copyInt := func(to, from register) {
		if to != from {
			ints = append(ints, assignment{format.OpCopy, to, from})
		}
	}
	for i, t := range tensors {
		out := step.Out[i]
		for axis, size := range t.Shape {
			if step.Value.BindsSize(i, axis) {
				copyInt(f.size(out.Shape[axis]), f.size(size))
			}
		}
		if out.Host {
			copyInt(f.homes[out], f.scalar(t))
			continue
		}
		owned := given(i)
		if home, ok := f.homes[t]; !owned || !ok || home != f.homes[out] {
			buffers = append(buffers, f.transfer(f.homes[out], t, owned))
		}
	}
	f.assignAtOnce(ints, format.OpCopy, f.newInt)
	f.assignAtOnce(buffers, format.OpMove, f.newBuffer)
}

// An assignment is an OpCopy, an OpMove or an OpShare.
type assignment struct {
	op       format.Opcode
	to, from register
}

func (f *function) assign(a assignment) {
	if a.op == format.OpCopy {
		f.emit(a.op, 0, regs(a.to, a.from), nil)
	} else {
		f.emit(a.op, 0, nil, regs(a.to, a.from))
	}
}

// assignAtOnce writes assignments to registers of one kind. One that would overwrite what a later one reads goes
// through a fresh register.
func (f *function) assignAtOnce(all []assignment, move format.Opcode, fresh func() register) {
	var second []assignment
	for i, a := range all {
		if slices.ContainsFunc(all[i+1:], func(later assignment) bool { return later.from == a.to }) {
			through := fresh()
			a.to, second = through, append(second, assignment{move, a.to, through})
		}
		f.assign(a)
	}
	for _, a := range second {
		f.assign(a)
	}
}

// yieldResults ends a loop's body or a branch.
func (f *function) yieldResults(step *partition.Step, b *partition.Block, held map[*formula.Tensor]bool) {
	var read []register
	for i, t := range b.Results {
		if step.Out[i].Host && held[t] {
			read = append(read, f.homes[t])
		}
	}
	f.yield(step, b.Results, func(i int) bool { return held[b.Results[i]] && !slices.Contains(b.Results[i+1:], b.Results[i]) })
	f.release(read)
}

// loop keeps the carried values in the registers of the loop's results.
func (f *function) loop(step *partition.Step, give giver) {
	test, body := step.Blocks[0], step.Blocks[1]
	f.bindSizes(step)
	f.yield(step, step.In, func(i int) bool { return give(step.In[i], 1) })
	for i, out := range step.Out {
		f.homes[test.Params[i]], f.homes[body.Params[i]] = f.homes[out], f.homes[out]
	}
	top, exit := len(f.Code), 0
	f.nested(test, nil, func(held map[*formula.Tensor]bool) {
		condition := f.scalar(test.Results[0])
		if held[test.Results[0]] {
			f.release(regs(f.homes[test.Results[0]]))
		}
		exit = f.emit(format.OpJumpIfZero, 0, regs(condition), nil)
	})
	f.nested(body, body.Params, func(held map[*formula.Tensor]bool) { f.yieldResults(step, body, held) })
	f.emit(format.OpJump, top, nil, nil)
	f.land(exit)
}

// branch lets each branch own the tensors that die with the step, so that it can update them in place.
func (f *function) branch(step *partition.Step, give giver) {
	index := f.scalar(step.In[0])
	uses := f.uses(step)
	owned := slices.DeleteFunc(slices.Clone(uses), func(t *formula.Tensor) bool { return !give(t, len(uses)) })
	f.bindSizes(step)
	var exits []int
	for i, b := range step.Blocks {
		next := -1
		if i < len(step.Blocks)-1 {
			next = f.emit(format.OpJumpIfZero, 0, regs(f.compute(format.OpEq, dtype.I64, index, f.integer(int64(i)))), nil)
		}
		f.nested(b, owned, func(held map[*formula.Tensor]bool) { f.yieldResults(step, b, held) })
		if next >= 0 {
			exits = append(exits, f.emit(format.OpJump, 0, nil, nil))
			f.land(next)
		}
	}
	for _, exit := range exits {
		f.land(exit)
	}
}

func (f *function) call(op format.Opcode, ordinal int, step *partition.Step) {
	ints, buffers := f.passed(step.In)
	f.bindSizes(step)
	for _, t := range step.Out {
		for _, size := range t.Shape {
			if size.IsConst() {
				ints = append(ints, f.newInt())
			} else {
				ints = append(ints, f.size(size))
			}
		}
		buffers = append(buffers, f.homes[t])
	}
	f.emit(op, ordinal, ints, buffers)
}
