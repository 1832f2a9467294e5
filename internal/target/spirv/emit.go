// Package spirv translates a GPU's kernel, after package widths has adjusted it, into a SPIR-V binary for Vulkan 1.1.
package spirv

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Options say how a kernel reaches its buffers. By default each has a binding.
type Options struct {
	Addressed bool  // by their device addresses
	Gathered  []int // these, which are only read, share one binding
}

// A shader is a module with the variables that its functions share.
type shader struct {
	module
	Options
	inputs   []id          // the built-in variables
	bindings []spv.Operand // by number
	// vulkanModel says that it has Vulkan's own memory model, as cooperative matrices require. Shared memory must then be marked as such.
	vulkanModel bool
}

// Emit returns a shader with two entry points: the kernel's name, and that with spv.WatchSuffix.
func Emit(k *kernel.Func, options Options) (*spv.Module, error) {
	s := &shader{module: module{declared: map[string]id{}, types: map[kernel.Type]id{}}, Options: options}
	s.glsl, s.vulkanModel = s.newID(), slices.ContainsFunc(k.Locals, func(m *kernel.Memory) bool { return m.Matrices })
	s.require(spv.CapShader)

	f := s.newFunction(k)
	f.block(k.Body)
	if size := 4 * len(f.words); size > spv.MaxArguments {
		return nil, fmt.Errorf("kernel %s has %d bytes of arguments, and Vulkan promises room for only %d", k.Name, size, spv.MaxArguments)
	}
	body := f.finish()

	// An entry point cannot be called, so both call the body.
	plain, watched := s.newFunction(&kernel.Func{}), s.newFunction(watch())
	plain.let(spv.OpFunctionCall, s.plainType(spv.OpTypeVoid), body)
	watched.let(spv.OpFunctionCall, s.plainType(spv.OpTypeVoid), body)
	watched.operands[watched.kernel.Buffers[0]] = spv.Operand{Role: spv.Overrun}
	watched.block(watched.kernel.Body)
	s.entryPoint(plain.finish(), k.Name, k.Threads, s.inputs)
	s.entryPoint(watched.finish(), k.Name+spv.WatchSuffix, k.Threads, s.inputs)
	return s.finish(), nil
}

// watch returns code that sets its buffer's word if loops no longer work. Mesa's software driver lets an invocation
// have 65,535 iterations in all, and then ends each loop after one, without a word.
func watch() *kernel.Func {
	b := kernel.NewGPUBuilder("watch", kernel.Features{}, 1)
	overrun, zero := b.Buffer(dtype.I32, false), b.Index(0)
	wanted, done := b.Load(overrun, zero, 1, nil).Add(b.Index(2)), b.Variable(zero)
	b.For(zero, wanted, 1, func(*kernel.Value) { done.Set(done.Get().Add(b.Index(1))) })
	b.If(done.Get().Ne(wanted), func() { b.Store(overrun, zero, b.Index(1), nil) }, nil)
	return b.Finish()
}

// A function is the translation of one kernel.
type function struct {
	*shader
	kernel   *kernel.Func
	ids      []id // by the kernel's value
	operands map[*kernel.Memory]spv.Operand
	words    []argument

	// Its first block has the variables, then the loads of arguments, and then what is derived from them.
	variables, derived, code section
}

func (s *shader) newFunction(k *kernel.Func) *function {
	f := &function{shader: s, kernel: k, ids: make([]id, k.NumValues()), operands: map[*kernel.Memory]spv.Operand{}}
	for i, m := range k.Buffers {
		if f.operands[m] = (spv.Operand{Role: spv.Out, Index: i}); m.ReadOnly {
			f.operands[m] = spv.Operand{Role: spv.In, Index: i}
		}
	}
	return f
}

func (f *function) finish() id {
	void, result := f.plainType(spv.OpTypeVoid), f.newID()
	f.functions.add(spv.OpFunction, void, result, spv.ControlNone, f.plainType(spv.OpTypeFunction, void))
	f.functions.add(spv.OpLabel, f.newID())
	f.functions = slices.Concat(f.functions, f.variables, f.loadArguments(), f.derived, f.code)
	f.functions.add(spv.OpReturn)
	f.functions.add(spv.OpFunctionEnd)
	return result
}

// letIn adds an instruction that has a type and a result to a section.
func (f *function) letIn(s *section, op spv.Op, t id, operands ...uint32) id {
	result := f.newID()
	s.add(op, append([]uint32{t, result}, operands...)...)
	return result
}

func (f *function) let(op spv.Op, t id, operands ...uint32) id {
	return f.letIn(&f.code, op, t, operands...)
}

func (f *function) variable(t id) id {
	return f.letIn(&f.variables, spv.OpVariable, f.pointerTo(spv.ClassFunction, t), spv.ClassFunction)
}

func (f *function) args(v *kernel.Value) []id {
	args := make([]id, len(v.Args))
	for i, arg := range v.Args {
		args[i] = f.ids[arg.ID]
	}
	return args
}

func (f *function) block(block *kernel.Block) {
	for _, v := range block.Values {
		f.ids[v.ID] = f.operation(v, f.args(v))
	}
}

func (f *function) operation(v *kernel.Value, args []id) id {
	switch v.Op {
	case kernel.Declare:
		return f.variable(f.typeOf(v.Type))
	case kernel.Get:
		return f.let(spv.OpLoad, f.typeOf(v.Type), args[0])
	case kernel.Set:
		f.code.add(spv.OpStore, args...)
	case kernel.Load, kernel.Store, kernel.StoreBits, kernel.CompareSwap:
		return f.access(v, args)
	case kernel.Barrier:
		workgroup, semantics := f.word(spv.ScopeWorkgroup), spv.SemanticsAcquireRelease|spv.SemanticsWorkgroupMemory
		if f.vulkanModel {
			semantics |= spv.SemanticsMakeAvailable | spv.SemanticsMakeVisible
		}
		f.code.add(spv.OpControlBarrier, workgroup, workgroup, f.word(semantics))
	case kernel.Address:
	case kernel.MatrixSide, kernel.MatrixCount, kernel.LoadFactor, kernel.Accumulate, kernel.StoreSums:
		return f.cooperative(v, args)
	case kernel.For:
		f.count(v, args[0], args[1], args[2])
	case kernel.While:
		f.loop(spv.ControlNone, func() id {
			f.block(v.Blocks[0])
			return f.ids[v.Args[0].ID]
		}, func() { f.block(v.Blocks[1]) })
	case kernel.If:
		f.branch(args[0], v.Blocks)
	default:
		return f.arithmetic(v, args)
	}
	return 0
}

// enter ends a block with a jump to a label, which starts the next.
func (f *function) enter(label id) {
	f.code.add(spv.OpBranch, label)
	f.code.add(spv.OpLabel, label)
}

func (f *function) branch(condition id, blocks []*kernel.Block) {
	yes, no, after := f.newID(), f.newID(), f.newID()
	f.code.add(spv.OpSelectionMerge, after, spv.ControlNone)
	f.code.add(spv.OpBranchConditional, condition, yes, no)
	f.code.add(spv.OpLabel, yes)
	f.block(blocks[0])
	f.code.add(spv.OpBranch, after)
	f.code.add(spv.OpLabel, no)
	f.block(blocks[1])
	f.enter(after)
}

func (f *function) loop(control uint32, condition func() id, body func()) {
	header, inside, again, after := f.newID(), f.newID(), f.newID(), f.newID()
	f.enter(header)
	f.code.add(spv.OpLoopMerge, after, again, control)
	f.enter(f.newID())
	holds := condition()
	f.code.add(spv.OpBranchConditional, holds, inside, after)
	f.code.add(spv.OpLabel, inside)
	body()
	f.enter(again)
	f.code.add(spv.OpBranch, header)
	f.code.add(spv.OpLabel, after)
}

func (f *function) count(v *kernel.Value, from, to, step id) {
	t := f.typeOf(v.Type)
	counter := f.variable(t)
	f.code.add(spv.OpStore, counter, from)
	control := uint32(spv.ControlNone)
	if v.Args[1].Op == kernel.MatrixCount { // or the matrices could not stay in registers
		control = spv.ControlUnroll
	}
	f.loop(control, func() id {
		f.ids[v.ID] = f.let(spv.OpLoad, t, counter)
		return f.let(spv.OpSLessThan, f.typeOf(v.Type.Of(dtype.Bool)), f.ids[v.ID], to)
	}, func() {
		f.block(v.Blocks[0])
		next := f.let(spv.OpIAdd, t, f.ids[v.ID], step)
		f.code.add(spv.OpStore, counter, next)
	})
}
