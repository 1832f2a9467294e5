// Package vulkan is the back end for Vulkan. Importing it registers it. It needs no tools.
package vulkan

import (
	"context"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/target"
)

func init() { target.Register("vulkan", start) }

func start(opts target.Options) (target.Compilation, error) {
	return func(m *hlo.Module) (kinds []target.Lowering) {
		if multipliesHalves(m) {
			kinds = forFamilies("vulkan-cooperative", opts, Cooperative)(m)
		}
		return append(kinds, forFamilies("vulkan", opts, Families)(m)...)
	}, nil
}

func forFamilies(name string, opts target.Options, families []Family) target.Compilation {
	machines := make([]machine.GPU, len(families))
	for i, f := range families {
		machines[i] = machine.GPU{
			Name: f.Name, Threads: f.Threads, SharedBytes: f.SharedBytes, PairedThreads: f.Threads, PairedBytes: f.SharedBytes, Features: f.Features(),
		}
		if f.Cooperative {
			machines[i].Dots = machine.Dots{machine.CooperativeMatrix}
		}
	}
	return target.ForGPUs(name, opts, machines, func(ctx context.Context, kernels []*target.Kernel) ([]format.Variant, error) {
		return build(ctx, opts, families, kernels)
	})
}

// multipliesHalves reports whether the factors of some product are F16, or may be rounded to that.
func multipliesHalves(m *hlo.Module) bool {
	for _, f := range m.Funcs {
		for v := range f.Body.All() {
			if attr, ok := v.Attr.(hlo.DotAttr); ok && v.DType == dtype.F32 &&
				(attr.Narrow == dtype.F16 || v.Args[0].DType == dtype.F16 && v.Args[1].DType == dtype.F16) {
				return true
			}
		}
	}
	return false
}

func build(ctx context.Context, opts target.Options, families []Family, kernels []*target.Kernel) (variants []format.Variant, err error) {
	for m, family := range families {
		shaders, adjusted := make([]*Shader, len(kernels)), make([]*kernel.Func, len(kernels))
		for i, k := range kernels {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			if shaders[i], err = family.Compile(k.Emit(m), estimateBytes(k.Interface(k.Region), opts.Sizes)); err != nil {
				return nil, err
			}
			adjusted[i] = shaders[i].Adjusted
			opts.Progress(m*len(kernels)+i+1, len(families)*len(kernels))
		}
		if err := opts.Inspect(family.Name, adjusted); err != nil {
			return nil, err
		}
		variants = append(variants, family.Variant(shaders))
	}
	return variants, nil
}

// estimateBytes returns the likely size of each of a kernel's buffers.
func estimateBytes(iface *formula.Interface, sizes dim.Estimates) (bytes []float64) {
	for _, t := range iface.Buffers {
		bytes = append(bytes, float64(t.DType.Size())*float64(sizes.Of(t.Shape.Count())))
	}
	return bytes
}
