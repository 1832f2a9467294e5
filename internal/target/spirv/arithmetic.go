package spirv

import (
	"fmt"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A spelling is an instruction for floats, signed integers, unsigned integers and Bool, or 0 where there is none.
type spelling struct{ float, signed, unsigned, boolean spv.Op }

func (s spelling) of(t dtype.Type) spv.Op {
	switch {
	case t.Is(dtype.Float):
		return s.float
	case t.Is(dtype.Signed):
		return s.signed
	case t.Is(dtype.Unsigned):
		return s.unsigned
	}
	return s.boolean
}

var instructions = map[kernel.Op]spelling{
	kernel.Neg:      {spv.OpFNegate, spv.OpSNegate, spv.OpSNegate, 0},
	kernel.Popcount: {0, spv.OpBitCount, spv.OpBitCount, 0},
	kernel.Add:      {spv.OpFAdd, spv.OpIAdd, spv.OpIAdd, 0},
	kernel.Sub:      {spv.OpFSub, spv.OpISub, spv.OpISub, 0},
	kernel.Mul:      {spv.OpFMul, spv.OpIMul, spv.OpIMul, 0},
	kernel.Div:      {spv.OpFDiv, spv.OpSDiv, spv.OpUDiv, 0},
	kernel.Rem:      {0, 0, spv.OpUMod, 0},
	kernel.And:      {0, spv.OpBitwiseAnd, spv.OpBitwiseAnd, spv.OpLogicalAnd},
	kernel.Or:       {0, spv.OpBitwiseOr, spv.OpBitwiseOr, spv.OpLogicalOr},
	kernel.Xor:      {0, spv.OpBitwiseXor, spv.OpBitwiseXor, spv.OpLogicalNotEqual},
	kernel.Shl:      {0, spv.OpShiftLeftLogical, spv.OpShiftLeftLogical, 0},
	kernel.Shr:      {0, spv.OpShiftRightArithmetic, spv.OpShiftRightLogical, 0},
	kernel.Eq:       {spv.OpFOrdEqual, spv.OpIEqual, spv.OpIEqual, spv.OpLogicalEqual},
	kernel.Ne:       {spv.OpFUnordNotEqual, spv.OpINotEqual, spv.OpINotEqual, spv.OpLogicalNotEqual},
	kernel.Lt:       {spv.OpFOrdLessThan, spv.OpSLessThan, spv.OpULessThan, 0},
	kernel.Le:       {spv.OpFOrdLessThanEqual, spv.OpSLessThanEqual, spv.OpULessThanEqual, 0},
}

// extended are in the set GLSL.std.450. Its minimum and maximum of floats are open about NaN, and so are not here.
var extended = map[kernel.Op]spelling{
	kernel.Abs:         {float: spv.GLSLFAbs},
	kernel.Sqrt:        {float: spv.GLSLSqrt},
	kernel.LooseMulAdd: {float: spv.GLSLFma},
	kernel.Min:         {signed: spv.GLSLSMin, unsigned: spv.GLSLUMin},
	kernel.Max:         {signed: spv.GLSLSMax, unsigned: spv.GLSLUMax},
}

var folds = map[kernel.Op]spelling{
	kernel.Add: {spv.OpGroupNonUniformFAdd, spv.OpGroupNonUniformIAdd, spv.OpGroupNonUniformIAdd, 0},
	kernel.Min: {0, spv.OpGroupNonUniformSMin, spv.OpGroupNonUniformUMin, 0},
	kernel.Max: {0, spv.OpGroupNonUniformSMax, spv.OpGroupNonUniformUMax, 0},
}

// arithmetic writes an op that has a result and no effect, and returns the result.
func (f *function) arithmetic(v *kernel.Value, args []id) id {
	t, from := f.typeOf(v.Type), v.Type.Elem
	if len(args) > 0 {
		from = v.Args[0].Type.Elem
	}
	if op := instructions[v.Op].of(from); op != 0 {
		result := f.let(op, t, args...)
		if v.Type.Elem.Is(dtype.Float) {
			// The maths library relies on each rounding, and a device may otherwise reorder or fuse as it likes.
			f.decorate(result, spv.DecorationNoContraction)
		}
		return result
	}
	if op := extended[v.Op].of(from); op != 0 {
		return f.let(spv.OpExtInst, t, append([]uint32{f.glsl, uint32(op)}, args...)...)
	}
	switch v.Op {
	case kernel.Const:
		return f.constant(v.Type, v.Imm)
	case kernel.Size:
		return f.size(int(v.Imm), v.Type)
	case kernel.Part, kernel.Parts, kernel.Thread, kernel.Subgroup, kernel.Subgroups:
		return f.builtIn(v.Op)
	case kernel.Elect:
		f.require(spv.CapGroupNonUniform)
		return f.let(spv.OpGroupNonUniformElect, t, f.word(spv.ScopeSubgroup))
	case kernel.SubgroupFold:
		if op := folds[kernel.Op(v.Imm)].of(from); op != 0 {
			f.require(spv.CapGroupNonUniformArithmetic)
			return f.let(op, t, f.word(spv.ScopeSubgroup), spv.GroupReduce, args[0])
		}
	case kernel.Rem: // Vulkan leaves OpSRem of negative numbers undefined.
		return f.let(spv.OpISub, t, args[0], f.let(spv.OpIMul, t, f.let(spv.OpSDiv, t, args...), args[1]))
	case kernel.LeadingZeros: // The top bit of 0 is -1.
		return f.let(spv.OpISub, t, f.word(31), f.let(spv.OpExtInst, t, f.glsl, spv.GLSLFindUMsb, args[0]))
	case kernel.Min:
		return f.let(spv.OpSelect, t, f.let(spv.OpFOrdLessThan, f.typeOf(v.Type.Of(dtype.Bool)), args[0], args[1]), args[0], args[1])
	case kernel.Max:
		return f.let(spv.OpSelect, t, f.let(spv.OpFOrdLessThan, f.typeOf(v.Type.Of(dtype.Bool)), args[1], args[0]), args[0], args[1])
	case kernel.Select:
		return f.let(spv.OpSelect, t, args...)
	case kernel.Convert:
		return f.convert(args[0], v.Type, from)
	case kernel.FromHalf: // Its bits are the low half of a word, as are those that ToHalf gives.
		return f.let(spv.OpFConvert, t, f.let(spv.OpCompositeExtract, f.typeOf(half), f.bitcast(args[0], halfPair, word), 0))
	case kernel.ToHalf:
		pair := f.let(spv.OpCompositeConstruct, f.typeOf(halfPair), f.let(spv.OpFConvert, f.typeOf(half), args[0]), f.constant(half, 0))
		return f.bitcast(pair, word, halfPair)
	case kernel.Bitcast, kernel.Join, kernel.Split:
		return f.bitcast(args[0], v.Type, v.Args[0].Type)
	case kernel.Assemble:
		return f.let(spv.OpCompositeConstruct, t, args...)
	case kernel.Extract:
		return f.let(spv.OpCompositeExtract, t, args[0], uint32(v.Imm))
	}
	panic(fmt.Sprintf("spirv: no translation of %v of %v", v.Op, from))
}

func (f *function) bitcast(x id, to, from kernel.Type) id {
	if f.typeOf(to) == f.typeOf(from) {
		return x
	}
	return f.let(spv.OpBitcast, f.typeOf(to), x)
}

func (f *function) convert(x id, t kernel.Type, from dtype.Type) id {
	switch to := t.Elem; {
	case from == dtype.Bool && to.Is(dtype.Float):
		return f.let(spv.OpSelect, f.typeOf(t), x, f.constant(t, to.Encode(1)), f.constant(t, 0))
	case from == dtype.Bool:
		return f.let(spv.OpSelect, f.typeOf(t), x, f.constant(t, 1), f.constant(t, 0))
	case from.Is(dtype.Float):
		return f.let(spelling{spv.OpFConvert, spv.OpConvertFToS, spv.OpConvertFToU, 0}.of(to), f.typeOf(t), x)
	case to.Is(dtype.Float):
		return f.let(spelling{0, spv.OpConvertSToF, spv.OpConvertUToF, 0}.of(from), f.typeOf(t), x)
	case to.Bits() != from.Bits():
		return f.let(spelling{0, spv.OpSConvert, spv.OpUConvert, 0}.of(from), f.typeOf(t), x)
	}
	return x
}
