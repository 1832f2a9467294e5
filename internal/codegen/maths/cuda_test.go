package maths_test

import (
	"testing"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/runtime/cuda"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/target/llvm"
	"github.com/tenon/tenon/internal/target/toolchain"
	"github.com/tenon/tenon/internal/testing/cudatest"
)

// onCUDA compiles the operations to PTX, which the stand-in for the driver runs.
func onCUDA(t *testing.T, tools *toolchain.Toolchain, operations []operation) runner {
	t.Helper()
	cudatest.UseStandIn(t)
	program := &format.Program{Target: "cuda"}
	var kernels []*kernel.Func
	var sizes []int
	for _, o := range operations {
		kernels, sizes = append(kernels, o.gpuKernel()), append(sizes, 1)
		program.Kernels = append(program.Kernels, format.Kernel{Name: o.String(), Buffers: 1 + o.op.Arity(), Sizes: 1})
	}
	ptx, err := tools.CompilePTX(t.Context(), llvm.EmitNVVM(kernels, sizes), "sm_75", "")
	must(t, err)
	program.Variants = []format.Variant{{Arch: "sm_75", Executables: format.Holding([]byte(ptx), len(kernels))}}
	devices, err := cuda.Devices()
	must(t, err)
	executable, err := devices[0].Load(program, nil, hal.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, executable.Close()) })
	return func(i int, args ...*literal.Tensor) *literal.Tensor {
		stream, err := executable.Begin()
		must(t, err)
		defer stream.End()
		result := literal.New(operations[i].to, args[0].Len())
		var buffers []*hal.Buffer
		for j, x := range append([]*literal.Tensor{result}, args...) {
			buffers = append(buffers, new(hal.Buffer))
			must(t, stream.Input(buffers[j], x.Data))
		}
		must(t, stream.Dispatch(t.Context(), i, buffers, []int64{int64(result.Len())}, 1))
		must(t, stream.Read(result.Data, buffers[0]))
		must(t, stream.Wait())
		return result
	}
}

// gpuKernel applies o with one workgroup.
func (o operation) gpuKernel() *kernel.Func {
	b := kernel.NewGPUBuilder(o.String(), kernel.Features{FMA: true, LooseFMA: true, Rounding: true, Half: true}, kernel.WarpSize)
	result := b.Buffer(kernel.Storage(o.to), false)
	b.For(b.Builtin(kernel.Thread), b.Size(0), kernel.WarpSize, func(i *kernel.Value) {
		args := make([]*kernel.Value, o.op.Arity())
		for k := range args {
			args[k] = b.Load(b.Buffer(kernel.Storage(o.from), true), i, 1, nil)
		}
		b.Store(result, i, maths.Apply(o.op, o.to, o.from, args...), nil)
	})
	return b.Finish()
}
