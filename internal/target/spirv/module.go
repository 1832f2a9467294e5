package spirv

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// An id names a type, a value, a variable or a label.
type id = uint32

// A section is a run of instructions.
type section []spv.Instruction

func (s *section) add(op spv.Op, operands ...uint32) {
	*s = append(*s, spv.Instruction{Op: op, Operands: operands})
}

// A module collects the sections of a shader, whose order is fixed, and declares each type and constant once.
type module struct {
	capabilities []uint32
	extensions   []string
	floatWidths  []uint32
	glsl         id // the set of extended instructions

	entries, modes, names, decorations, globals, functions section

	last     id
	declared map[string]id
	types    map[kernel.Type]id
}

func (m *module) newID() id {
	m.last++
	return m.last
}

func appendNew[T comparable](list []T, more ...T) []T {
	for _, x := range more {
		if !slices.Contains(list, x) {
			list = append(list, x)
		}
	}
	return list
}

func (m *module) require(capability uint32, extensions ...string) {
	m.capabilities, m.extensions = appendNew(m.capabilities, capability), appendNew(m.extensions, extensions...)
}

func (m *module) decorate(target id, decoration ...uint32) {
	m.decorations.add(spv.OpDecorate, append([]uint32{target}, decoration...)...)
}

// once returns what create returned when it was first called for the key.
func (m *module) once(create func() id, key ...any) id {
	text := fmt.Sprintln(key...)
	if m.declared[text] == 0 {
		m.declared[text] = create()
	}
	return m.declared[text]
}

// newType declares a type that differs from all others, as one with decorations must.
func (m *module) newType(op spv.Op, operands ...uint32) id {
	result := m.newID()
	m.globals.add(op, append([]uint32{result}, operands...)...)
	return result
}

func (m *module) plainType(op spv.Op, operands ...uint32) id {
	return m.once(func() id { return m.newType(op, operands...) }, op, operands)
}

var (
	word           = kernel.Type{Elem: dtype.U32, Lanes: 1}
	half, halfPair = kernel.Type{Elem: dtype.F16, Lanes: 1}, kernel.Type{Elem: dtype.F16, Lanes: 2}
)

// typeOf returns an unsigned type for any integer: in SPIR-V it is the instruction that says what is signed.
func (m *module) typeOf(t kernel.Type) id {
	if m.types[t] == 0 {
		m.types[t] = m.declareType(t)
	}
	return m.types[t]
}

func (m *module) declareType(t kernel.Type) id {
	bits := uint32(t.Elem.Bits())
	switch {
	case t.Lanes > 1:
		return m.plainType(spv.OpTypeVector, m.typeOf(kernel.Type{Elem: t.Elem, Lanes: 1}), uint32(t.Lanes))
	case t.Elem == dtype.Bool:
		return m.plainType(spv.OpTypeBool)
	case t.Elem.Is(dtype.Float):
		if m.floatWidths = appendNew(m.floatWidths, bits); bits == 64 {
			m.require(spv.CapFloat64)
		} else if bits == 16 {
			m.require(spv.CapFloat16)
		}
		return m.plainType(spv.OpTypeFloat, bits)
	case bits == 8:
		m.require(spv.CapStorageBuffer8BitAccess, "SPV_KHR_8bit_storage")
	case bits == 16:
		m.require(spv.CapStorageBuffer16BitAccess)
	case bits == 64:
		m.require(spv.CapInt64)
	}
	return m.plainType(spv.OpTypeInt, bits, 0)
}

func (m *module) pointerTo(class uint32, t id) id { return m.plainType(spv.OpTypePointer, class, t) }

// global adds an instruction with a type and a result outside any function.
func (m *module) global(op spv.Op, t id, operands ...uint32) id {
	result := m.newID()
	m.globals.add(op, append([]uint32{t, result}, operands...)...)
	return result
}

// constant returns the scalar with the given bits.
func (m *module) constant(t kernel.Type, bits uint64) id {
	typ := m.typeOf(t)
	return m.once(func() id {
		switch {
		case t.Elem == dtype.Bool && bits == 0:
			return m.global(spv.OpConstantFalse, typ)
		case t.Elem == dtype.Bool:
			return m.global(spv.OpConstantTrue, typ)
		case t.Elem.Bits() == 64:
			return m.global(spv.OpConstant, typ, uint32(bits), uint32(bits>>32))
		case t.Elem.Bits() == 32, t == half:
			return m.global(spv.OpConstant, typ, uint32(bits))
		}
		// Narrow storage has no constants.
		panic(fmt.Sprintf("spirv: a constant of %v", t))
	}, "constant", typ, bits)
}

func (m *module) word(n int) id { return m.constant(word, uint64(n)) }

// entryPoint makes a function one, for workgroups of so many threads, with floats as IEEE 754 has them.
func (m *module) entryPoint(function id, name string, threads int, inputs []id) {
	m.entries.add(spv.OpEntryPoint, slices.Concat([]uint32{spv.ModelCompute, function}, spv.Text(name), inputs)...)
	m.modes.add(spv.OpExecutionMode, function, spv.ModeLocalSize, uint32(threads), 1, 1)
	for _, bits := range m.floatWidths {
		for _, f := range spv.FloatModes {
			m.require(f.Capability, spv.FloatControls)
			m.modes.add(spv.OpExecutionMode, function, f.Mode, bits)
		}
	}
}

func (m *module) finish() *spv.Module {
	var head section
	for _, capability := range m.capabilities {
		head.add(spv.OpCapability, capability)
	}
	for _, extension := range m.extensions {
		head.add(spv.OpExtension, spv.Text(extension)...)
	}
	head.add(spv.OpExtInstImport, append([]uint32{m.glsl}, spv.Text("GLSL.std.450")...)...)
	var addressing, model uint32 = spv.AddressingLogical, spv.MemoryModelGLSL
	if slices.Contains(m.capabilities, spv.CapPhysicalStorageBufferAddresses) {
		addressing = spv.AddressingPhysical
	}
	if slices.Contains(m.capabilities, spv.CapVulkanMemoryModel) {
		model = spv.MemoryModelVulkan
	}
	head.add(spv.OpMemoryModel, addressing, model)
	return &spv.Module{Bound: m.last + 1, Instructions: slices.Concat(head, m.entries, m.modes, m.names, m.decorations, m.globals, m.functions)}
}
