// Package cuda is the back end for NVIDIA's GPUs. Its executables are PTX, which the driver assembles for the chip at hand.
// Importing it registers it.
package cuda

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/target/llvm"
	"github.com/tenon/tenon/internal/target/toolchain"
)

// kernelsPerBatch is how many kernels one run of clang compiles. It does not depend on the machine, so neither does the module.
const kernelsPerBatch = 12

func init() { target.Register("cuda", start) }

type compilation struct {
	target.Options
	tools     *toolchain.Toolchain
	chips     []chip
	libdevice string // a path, or empty
}

func start(opts target.Options) (_ target.Compilation, err error) {
	c := &compilation{Options: opts}
	if c.chips, err = choose(opts.CUDA.Archs); err != nil {
		return nil, err
	}
	if c.libdevice, err = findLibdevice(opts.CUDA.Libdevice); err != nil {
		return nil, err
	}
	if c.tools, err = toolchain.Find(); err != nil {
		return nil, err
	}
	var machines []machine.GPU
	for _, chip := range c.chips {
		m := machine.NVIDIA(int(chip), opts.CUDA.TF32)
		m.Features.Library = c.libdevice != ""
		machines = append(machines, m)
	}
	return target.ForGPUs("cuda", opts, machines, c.build), nil
}

func (c *compilation) build(ctx context.Context, kernels []*target.Kernel) ([]format.Variant, error) {
	var names []string
	for _, chip := range c.chips {
		names = append(names, chip.String())
	}
	variants, err := target.LLVM{
		Translate: translate,
		Compile: func(ctx context.Context, b *target.Batch) ([]byte, error) {
			ptx, err := c.tools.CompilePTX(ctx, b.Source, names[b.Machine], c.libdevice)
			return []byte(ptx), err
		},
	}.Build(ctx, c.Options, names, kernels, slices.Collect(slices.Chunk(hlo.Range(len(kernels)), kernelsPerBatch)))
	for i := range variants {
		variants[i].Arch = names[i]
	}
	return variants, err
}

func translate(b *target.Batch) (string, error) {
	var sizes []int
	for _, k := range b.Kernels {
		iface := k.Interface(k.Region)
		if n := len(iface.Buffers) + iface.Sizes(); n > format.MaxCUDAParams {
			return "", fmt.Errorf("the kernel %s takes %d tensors and sizes, and CUDA allows %d: use the target cpu", k.Name, n, format.MaxCUDAParams)
		}
		sizes = append(sizes, iface.Sizes())
	}
	return llvm.EmitNVVM(b.Funcs, sizes), nil
}
