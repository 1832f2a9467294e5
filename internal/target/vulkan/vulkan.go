// Package vulkan is the back end for Vulkan. Importing it registers it. It needs no tools.
package vulkan

import (
	"context"
	"strings"

	"github.com/tenon/tenon/internal/codegen/schedule"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/target"
)

func init() {
	target.Register("vulkan", func(opts target.Options) (target.Compilation, error) { return compilation{opts}, nil })
}

type compilation struct{ target.Options }

func (compilation) Prepare(regions []*formula.Region) []target.Kernel {
	var machines []schedule.GPU
	for _, f := range Families {
		machines = append(machines, schedule.GPU{Threads: f.Threads, SharedBytes: f.SharedBytes, Features: f.Features()})
	}
	var kernels []target.Kernel
	for _, plan := range schedule.PrepareGPU(regions, machines) {
		kernels = append(kernels, plan)
	}
	return kernels
}

func (c compilation) Build(ctx context.Context, kernels []target.Kernel, names []string) ([]format.Variant, error) {
	var variants []format.Variant
	for machine, family := range Families {
		shaders := make([]*Shader, len(kernels))
		for i, k := range kernels {
			err := ctx.Err()
			if err == nil {
				shaders[i], err = family.Compile(k.(*schedule.GPUPlan).Kernel(names[i], machine), estimateBytes(k.Interface()))
			}
			if err != nil {
				return nil, err
			}
			c.Progress(machine*len(kernels)+i+1, len(Families)*len(kernels))
		}
		if err := c.dump(family, shaders); err != nil {
			return nil, err
		}
		variants = append(variants, family.Variant(shaders))
	}
	return variants, nil
}

func (c compilation) dump(family Family, shaders []*Shader) error {
	if c.Dump == nil {
		return nil
	}
	var text strings.Builder
	for _, s := range shaders {
		text.WriteString(s.Adjusted.String())
	}
	return c.Dump(family.Name+".kernels", text.String())
}

// estimateBytes guesses the size of each of a kernel's buffers.
func estimateBytes(face *formula.Interface) (sizes []float64) {
	const unknownAxis = 256
	for _, t := range face.Buffers {
		size := float64(t.DType.Size())
		for _, extent := range t.Shape {
			n, known := extent.Value()
			if !known {
				n = unknownAxis
			}
			size *= float64(n)
		}
		sizes = append(sizes, size)
	}
	return sizes
}
