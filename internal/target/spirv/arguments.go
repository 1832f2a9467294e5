package spirv

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// An argument is a word that the driver passes, and the value that it is loaded into.
type argument struct {
	spv.Operand
	value id
}

// argument returns a word's value. Only the words that a kernel uses are passed.
func (f *function) argument(o spv.Operand) id {
	return f.once(func() id {
		f.words = append(f.words, argument{o, f.newID()})
		return f.last
	}, "argument", o)
}

// wideArgument returns both halves of a number, as kernel.Halves.
func (f *function) wideArgument(o spv.Operand) id {
	high := spv.Operand{Role: o.Role, Index: o.Index, High: true}
	return f.letIn(&f.derived, spv.OpCompositeConstruct, f.typeOf(kernel.Halves), f.argument(o), f.argument(high))
}

func (f *function) size(index int, t kernel.Type) id {
	o := spv.Operand{Role: spv.Size, Index: index}
	if t.Elem.Bits()*t.Lanes == 32 {
		return f.argument(o)
	}
	return f.bitcast(f.wideArgument(o), t, kernel.Halves)
}

// loadArguments declares the block of words, once it is known whether they fit in the push constants.
func (f *function) loadArguments() (loads section) {
	if len(f.words) == 0 {
		return nil
	}
	t := f.typeOf(word)
	block := f.newType(spv.OpTypeStruct, slices.Repeat([]id{t}, len(f.words))...)
	f.decorate(block, spv.DecorationBlock)
	var class uint32 = spv.ClassPushConstant
	if 4*len(f.words) > spv.MaxPushed {
		class = spv.ClassUniform
	}
	variable := f.global(spv.OpVariable, f.pointerTo(class, block), class)
	if class == spv.ClassUniform {
		f.bind(variable, spv.Operand{Role: spv.Arguments})
	}
	for i, w := range f.words {
		f.names.add(spv.OpMemberName, append([]uint32{block, uint32(i)}, spv.Text(w.String())...)...)
		f.decorations.add(spv.OpMemberDecorate, block, uint32(i), spv.DecorationOffset, uint32(4*i))
		pointer := f.letIn(&loads, spv.OpAccessChain, f.pointerTo(class, t), variable, f.word(i))
		loads.add(spv.OpLoad, t, w.value, pointer)
	}
	return loads
}

// bind gives a variable the binding of an operand. Variables of several types may have the same.
func (s *shader) bind(variable id, o spv.Operand) {
	s.bindings = appendNew(s.bindings, o)
	s.names.add(spv.OpName, append([]uint32{variable}, spv.Text(o.String())...)...)
	s.decorate(variable, spv.DecorationDescriptorSet, 0)
	s.decorate(variable, spv.DecorationBinding, uint32(slices.Index(s.bindings, o)))
}

var builtIns = map[kernel.Op]struct {
	number uint32
	lanes  int
}{
	kernel.Part:      {spv.BuiltInWorkgroupID, 3},
	kernel.Parts:     {spv.BuiltInNumWorkgroups, 3},
	kernel.Thread:    {spv.BuiltInLocalInvocationID, 3},
	kernel.Subgroup:  {spv.BuiltInSubgroupID, 1},
	kernel.Subgroups: {spv.BuiltInNumSubgroups, 1},
}

func (f *function) builtIn(op kernel.Op) id {
	b := builtIns[op]
	t := f.typeOf(kernel.Type{Elem: dtype.U32, Lanes: b.lanes})
	variable := f.once(func() id {
		variable := f.global(spv.OpVariable, f.pointerTo(spv.ClassInput, t), spv.ClassInput)
		f.decorate(variable, spv.DecorationBuiltIn, b.number)
		f.inputs = append(f.inputs, variable)
		return variable
	}, "built-in", op)
	if b.lanes == 1 {
		f.require(spv.CapGroupNonUniform)
		return f.let(spv.OpLoad, t, variable)
	}
	return f.let(spv.OpCompositeExtract, f.typeOf(word), f.let(spv.OpLoad, t, variable), 0)
}
