package sequencer

import (
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/passes/partition"
)

type register = int32

// A function is one function of a program as it is being written.
type function struct {
	*program
	format.Function
	loc int32

	homes    map[*formula.Tensor]register // of the kind that the tensor's Host says
	returned map[*formula.Tensor]bool
	sizes    []map[dim.Expr]register // what is computed in each open block, innermost last
}

func (p *program) newFunction(name string) *function {
	return &function{
		program: p, Function: format.Function{Name: name}, loc: format.NoLoc,
		homes: map[*formula.Tensor]register{}, returned: map[*formula.Tensor]bool{}, sizes: []map[dim.Expr]register{{}},
	}
}

func (p *program) function(source *partition.Func) format.Function {
	f := p.newFunction(source.Source.Name)
	body := source.Body
	for _, t := range body.Params {
		f.homes[t] = f.newBuffer()
		for _, size := range t.Shape {
			if r := f.newInt(); !size.IsConst() {
				f.sizes[0][size] = r
			}
		}
	}
	for _, c := range source.Source.Caches {
		if r := f.newInt(); !c.Length.IsConst() {
			f.sizes[0][c.Length] = r
		}
		f.sizes[0][c.InPlace] = f.newInt()
	}
	f.IntArgs, f.BufferArgs = f.Ints, f.Buffers
	if source.Source.Signature != nil {
		for _, t := range body.Results {
			f.returned[t] = true
		}
		markSources(body, f.returned)
	}
	f.steps(body, body.Params, func(map[*formula.Tensor]bool) {
		ints, buffers := f.passed(body.Results)
		for _, c := range source.Source.Caches {
			ints = append(ints, f.size(c.NewLength))
		}
		f.emit(format.OpReturn, 0, ints, buffers)
	})
	return f.Function
}

// markSources marks the tensors whose buffers become those of marked ones: through an update, a branch, or a loop
// that updates what it carries.
func markSources(b *partition.Block, marked map[*formula.Tensor]bool) {
	for _, step := range slices.Backward(b.Steps) {
		for i, out := range step.Out {
			switch {
			case !marked[out] || out.Host:
			case step.Base != nil:
				marked[step.Base] = true
			case step.Region != nil:
			case step.Value.Op == hlo.Case:
				for _, branch := range step.Blocks {
					marked[branch.Results[i]] = true
					markSources(branch, marked)
				}
			case step.Value.Op == hlo.While:
				body := step.Blocks[1]
				carried := map[*formula.Tensor]bool{body.Results[i]: true}
				if markSources(body, carried); carried[body.Params[i]] {
					marked[step.In[i]] = true
				}
			}
		}
	}
}

func (f *function) newInt() register    { f.Ints++; return register(f.Ints - 1) }
func (f *function) newBuffer() register { f.Buffers++; return register(f.Buffers - 1) }

// emit adds an instruction and returns its position.
func (f *function) emit(op format.Opcode, imm int, ints, buffers []register) int {
	f.Code = append(f.Code, format.Instr{Op: op, Imm: int64(imm), I: ints, B: buffers, Loc: f.loc})
	return len(f.Code) - 1
}

func regs(registers ...register) []register { return registers }

// steps writes a block's steps, and then calls finish. The block holds a reference to each tensor in owned and each that
// it makes, until that tensor's last use; finish is told which it still holds.
func (f *function) steps(b *partition.Block, owned []*formula.Tensor, finish func(held map[*formula.Tensor]bool)) {
	lastUse := map[*formula.Tensor]int{}
	for i, step := range b.Steps {
		for _, t := range f.uses(step) {
			lastUse[t] = i + 1
		}
	}
	for _, t := range b.Results {
		lastUse[t] = len(b.Steps) + 1
	}
	held := map[*formula.Tensor]bool{}
	// retire takes charge of new tensors, and lets go of those that no step after the first done uses.
	retire := func(done int, made, used []*formula.Tensor) {
		for _, t := range made {
			held[t] = !t.Host
		}
		var dead []register
		for _, t := range slices.Concat(used, made) {
			if held[t] && lastUse[t] <= done {
				held[t], dead = false, append(dead, f.homes[t])
			}
		}
		f.release(dead)
	}
	retire(0, owned, nil)
	for i, step := range b.Steps {
		if f.loc = format.NoLoc; step.Value.Loc != nil {
			f.loc = int32(intern(f.locs, &f.out.Locs, *step.Value.Loc, step.Value.Loc))
		}
		uses := f.uses(step)
		// give hands over the block's reference to t, if this is the one place left that needs it.
		give := func(t *formula.Tensor, mentions int) bool {
			if !held[t] || lastUse[t] != i+1 || count(uses, t) > mentions {
				return false
			}
			held[t] = false
			return true
		}
		f.step(step, give)
		retire(i+1, step.Out, uses)
	}
	finish(held)
}

func (f *function) release(buffers []register) {
	if len(buffers) > 0 {
		f.emit(format.OpRelease, 0, nil, buffers)
	}
}

func count(tensors []*formula.Tensor, t *formula.Tensor) int {
	return len(tensors) - len(slices.DeleteFunc(slices.Clone(tensors), func(other *formula.Tensor) bool { return other == t }))
}

// uses lists each mention of a tensor by a step, or by the steps inside it.
func (f *function) uses(step *partition.Step) []*formula.Tensor {
	uses := slices.Clone(step.In)
	if step.Base != nil {
		uses = append(uses, step.Base)
	}
	if step.Region != nil {
		uses = slices.Concat(uses, f.dispatches[step.Region].Buffers)
	}
	for _, b := range step.Blocks {
		for _, inner := range b.Steps {
			uses = append(uses, f.uses(inner)...)
		}
		uses = append(uses, b.Results...)
	}
	return uses
}

// A giver hands over a block's reference to a tensor, unless the tensor is needed after this step, or this step
// mentions it more often than is said.
type giver func(t *formula.Tensor, mentions int) bool

func (f *function) step(step *partition.Step, give giver) {
	for _, t := range step.Out {
		if t.Host {
			f.homes[t] = f.newInt()
		} else {
			f.homes[t] = f.newBuffer()
		}
	}
	switch v := step.Value; {
	case step.Region != nil || step.Base != nil:
		f.dispatch(step, give)
	case v.Op == hlo.While:
		f.loop(step, give)
	case v.Op == hlo.Case:
		f.branch(step, give)
	case v.Op == hlo.Call:
		name := v.Attr.(string)
		f.call(format.OpCall, slices.IndexFunc(f.funcs, func(g *partition.Func) bool { return g.Source.Name == name }), step)
	case v.Op == hlo.Import:
		f.call(format.OpImport, f.importOrdinal(v.Attr.(*format.Import)), step)
	case v.Op == hlo.Read:
		f.read(v.Attr.(dim.Expr), step.In[0])
	case v.Op == hlo.Check:
		message := v.Attr.(string)
		f.emit(format.OpCheck, intern(f.messages, &f.out.Messages, message, message), f.scalars(step.In), nil)
	default:
		f.homes[step.Out[0]] = f.arithmetic(v, step.In)
	}
}

// buffer returns a register that holds t.
func (f *function) buffer(t *formula.Tensor) register {
	if r, ok := f.homes[t]; ok && !t.Host {
		return r
	}
	r := f.newBuffer()
	if t.Literal != nil {
		f.emit(format.OpConstant, f.constant(t), nil, regs(r))
	} else if t.Derived != nil {
		f.emit(format.OpDerived, f.derivedOrdinal(t), nil, regs(r))
	} else {
		f.allocate(t, r)
		f.emit(format.OpStore, int(t.DType), regs(f.homes[t]), regs(r))
	}
	return r
}

func (f *function) buffers(tensors []*formula.Tensor) []register {
	registers := make([]register, len(tensors))
	for i, t := range tensors {
		registers[i] = f.buffer(t)
	}
	return registers
}

// transfer returns what puts a reference to t in a register: the block's own, if that is given, and otherwise a new one.
func (f *function) transfer(to register, t *formula.Tensor, given bool) assignment {
	op := format.OpShare
	if given || t.IsWeights() || t.Host {
		op = format.OpMove
	}
	return assignment{op, to, f.buffer(t)}
}

// passed returns the registers that carry tensors to or from a function.
func (f *function) passed(tensors []*formula.Tensor) (ints, buffers []register) {
	for _, t := range tensors {
		ints = append(ints, f.sizesOf(t.Shape)...)
	}
	return ints, f.buffers(tensors)
}
