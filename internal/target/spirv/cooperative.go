package spirv

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// specialised returns one of the constants that spv.MatrixShape lists. The driver gives them their values.
func (f *function) specialised(i int) id {
	return f.once(func() id {
		usual := spv.MatrixShape{kernel.MaxMatrixSide, kernel.MaxMatrixSide, kernel.MaxMatrixSide, kernel.WarpSize}
		constant := f.global(spv.OpSpecConstant, f.typeOf(word), usual[i])
		f.decorate(constant, spv.DecorationSpecID, uint32(i))
		return constant
	}, "specialised", i)
}

// matrixCount returns how many matrices each subgroup has, where a workgroup has so many sums.
func (f *function) matrixCount(sums int) id {
	return f.once(func() id {
		apply := func(op spv.Op, x, y id) id { return f.global(spv.OpSpecConstantOp, f.typeOf(word), uint32(op), x, y) }
		ofSubgroup := apply(spv.OpIMul, f.word(sums/f.kernel.Threads), f.specialised(spv.SubgroupSize))
		return apply(spv.OpUDiv, ofSubgroup, apply(spv.OpIMul, f.specialised(spv.MatrixM), f.specialised(spv.MatrixN)))
	}, "matrices", sums)
}

// matrixType returns the type of the first factor, of the second, or of the sums.
func (f *function) matrixType(use int) id {
	f.require(spv.CapCooperativeMatrix, "SPV_KHR_cooperative_matrix")
	f.require(spv.CapVulkanMemoryModel, "SPV_KHR_vulkan_memory_model")
	elem, sides := half, [...][2]int{{spv.MatrixM, spv.MatrixK}, {spv.MatrixK, spv.MatrixN}, {spv.MatrixM, spv.MatrixN}}[use]
	if use == spv.UseAccumulator {
		elem = word.Of(dtype.F32)
	}
	return f.plainType(spv.OpTypeCooperativeMatrix, f.typeOf(elem), f.word(spv.ScopeSubgroup),
		f.specialised(sides[0]), f.specialised(sides[1]), f.word(use))
}

// accumulator returns a pointer to the i'th matrix of some Accumulators.
func (f *function) accumulator(m *kernel.Memory, i id) id {
	t := f.matrixType(spv.UseAccumulator)
	array := f.once(func() id { return f.variable(f.plainType(spv.OpTypeArray, t, f.matrixCount(m.Len))) }, "local", m.Name)
	return f.let(spv.OpAccessChain, f.pointerTo(spv.ClassFunction, t), array, i)
}

// cooperative writes an op of cooperative matrices, and returns any result.
func (f *function) cooperative(v *kernel.Value, args []id) id {
	switch v.Op {
	case kernel.MatrixSide:
		return f.specialised(int(v.Imm))
	case kernel.MatrixCount:
		return f.matrixCount(int(v.Imm))
	case kernel.LoadFactor:
		pointer, hints := f.element(v.Memory, args[0], word)
		use, layout := int(v.Imm&kernel.SecondFactor), f.word(int(v.Imm/kernel.ColumnMajor))
		return f.let(spv.OpCooperativeMatrixLoad, f.matrixType(use), append([]uint32{pointer, layout, args[1]}, hints...)...)
	case kernel.Accumulate:
		t, pointer := f.matrixType(spv.UseAccumulator), f.accumulator(v.Memory, args[0])
		sums := f.once(func() id { return f.global(spv.OpConstantComposite, t, f.constant(word.Of(dtype.F32), 0)) }, "zeros")
		if len(args) > 1 {
			sums = f.let(spv.OpCooperativeMatrixMulAdd, t, args[1], args[2], f.let(spv.OpLoad, t, pointer))
		}
		f.code.add(spv.OpStore, pointer, sums)
	case kernel.StoreSums:
		sums := f.let(spv.OpLoad, f.matrixType(spv.UseAccumulator), f.accumulator(v.Args[2].Memory, args[3]))
		pointer, hints := f.element(v.Memory, args[0], word.Of(dtype.F32))
		f.code.add(spv.OpCooperativeMatrixStore, append([]uint32{pointer, sums, f.word(spv.RowMajor), args[1]}, hints...)...)
	}
	return 0
}
