package spirv

import (
	"math/bits"
	"slices"

	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// access writes an op on memory, and returns any result.
func (f *function) access(v *kernel.Value, args []id) id {
	t := word // of atomic ops, which are on integers
	switch v.Op {
	case kernel.Load:
		t = v.Type
	case kernel.Store:
		t = v.Args[1].Type
	}
	pointer, hints := f.element(v.Memory, args[0], t)
	switch v.Op {
	case kernel.Load:
		return f.let(spv.OpLoad, f.typeOf(t), append([]uint32{pointer}, hints...)...)
	case kernel.Store:
		f.code.add(spv.OpStore, append([]uint32{pointer, args[1]}, hints...)...)
		return 0
	}
	scope, relaxed := f.word(spv.ScopeDevice), f.word(spv.SemanticsRelaxed)
	if v.Memory.Shared {
		scope = f.word(spv.ScopeWorkgroup)
	}
	if v.Op == kernel.StoreBits {
		f.let(spv.OpAtomicAnd, f.typeOf(t), pointer, scope, relaxed, f.let(spv.OpNot, f.typeOf(t), args[2]))
		f.let(spv.OpAtomicOr, f.typeOf(t), pointer, scope, relaxed, args[1])
		return 0
	}
	expected, x := f.bitcast(args[1], t, v.Type), f.bitcast(args[2], t, v.Type)
	return f.bitcast(f.let(spv.OpAtomicCompareExchange, f.typeOf(t), pointer, scope, relaxed, relaxed, x, expected), v.Type, t)
}

// element returns a pointer to the t at a position, and the operands that a load or a store through it must add.
func (f *function) element(m *kernel.Memory, position id, t kernel.Type) (pointer id, hints []uint32) {
	o, isBuffer := f.operands[m]
	if !isBuffer {
		variable, class := f.local(m)
		if m.Shared && f.vulkanModel {
			hints = []uint32{spv.AccessNonPrivate}
		}
		return f.let(spv.OpAccessChain, f.pointerTo(class, f.typeOf(t)), variable, position), hints
	}
	// A buffer is seen as an array of each type that it is accessed by.
	size, index := t.Elem.Size()*t.Lanes, f.over(&f.code, position, t.Lanes)
	if f.Addressed && o.IsBuffer() {
		const class = spv.ClassPhysicalStorageBuffer
		f.require(spv.CapPhysicalStorageBufferAddresses, "SPV_KHR_physical_storage_buffer")
		array := f.once(func() id {
			pointer, address := f.pointerTo(class, f.arrayBlock(t, m.ReadOnly)), f.wideArgument(o)
			if size >= 4 {
				return f.letIn(&f.derived, spv.OpBitcast, pointer, address)
			}
			// Nothing that has to do with narrow types may be the result of a bit cast.
			return f.letIn(&f.derived, spv.OpConvertUToPtr, pointer, f.letIn(&f.derived, spv.OpBitcast, f.typeOf(kernel.Index), address))
		}, "address", o, f.typeOf(t))
		return f.let(spv.OpAccessChain, f.pointerTo(class, f.typeOf(t)), array, f.word(0), index), []uint32{spv.AccessAligned, uint32(size)}
	}
	if o.Role == spv.In && slices.Contains(f.Gathered, o.Index) {
		start := f.once(func() id { return f.over(&f.derived, f.argument(o), size) }, "start", o, size)
		o, index = spv.Operand{Role: spv.Gathered}, f.let(spv.OpIAdd, f.typeOf(word), start, index)
	}
	const class = spv.ClassStorageBuffer
	array := f.once(func() id {
		variable := f.global(spv.OpVariable, f.pointerTo(class, f.arrayBlock(t, m.ReadOnly)), class)
		if f.bind(variable, o); !m.ReadOnly && f.accessedAsSeveralTypes(m) {
			f.decorate(variable, spv.DecorationAliased)
		}
		return variable
	}, "binding", o, f.typeOf(t))
	return f.let(spv.OpAccessChain, f.pointerTo(class, f.typeOf(t)), array, f.word(0), index), nil
}

// over divides x by a power of two.
func (f *function) over(s *section, x id, divisor int) id {
	if divisor == 1 {
		return x
	}
	return f.letIn(s, spv.OpShiftRightLogical, f.typeOf(word), x, f.word(bits.TrailingZeros(uint(divisor))))
}

func (f *function) accessedAsSeveralTypes(m *kernel.Memory) bool {
	for v := range f.kernel.Body.All() {
		if v.Memory == m && (v.Op == kernel.CompareSwap || v.Type.Lanes > 1 || v.Op == kernel.Store && v.Args[1].Type.Lanes > 1) {
			return true
		}
	}
	return false
}

// arrayBlock returns the type of a buffer of any number of t.
func (m *module) arrayBlock(t kernel.Type, readOnly bool) id {
	return m.once(func() id {
		array := m.newType(spv.OpTypeRuntimeArray, m.typeOf(t))
		m.decorate(array, spv.DecorationArrayStride, uint32(t.Elem.Size()*t.Lanes))
		block := m.newType(spv.OpTypeStruct, array)
		m.decorate(block, spv.DecorationBlock)
		if m.decorations.add(spv.OpMemberDecorate, block, 0, spv.DecorationOffset, 0); readOnly {
			m.decorations.add(spv.OpMemberDecorate, block, 0, spv.DecorationNonWritable)
		}
		return block
	}, "block", m.typeOf(t), readOnly)
}

// local returns the variable of a local array, and its storage class.
func (f *function) local(m *kernel.Memory) (variable id, class uint32) {
	switch class = spv.ClassFunction; {
	case m.Shared:
		class = spv.ClassWorkgroup
	case m.ReadOnly:
		class = spv.ClassPrivate
	}
	return f.once(func() id {
		elem := kernel.Type{Elem: m.Elem, Lanes: 1}
		array := f.plainType(spv.OpTypeArray, f.typeOf(elem), f.word(max(m.Len, 1)))
		if class == spv.ClassFunction {
			return f.variable(array)
		}
		if len(m.Table) == 0 {
			return f.global(spv.OpVariable, f.pointerTo(class, array), class)
		}
		entries := make([]id, len(m.Table))
		for i, entry := range m.Table {
			entries[i] = f.constant(elem, entry)
		}
		return f.global(spv.OpVariable, f.pointerTo(class, array), class, f.global(spv.OpConstantComposite, array, entries...))
	}, "local", m.Name), class
}
