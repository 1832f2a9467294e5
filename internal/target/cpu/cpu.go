// Package cpu is the back end for CPUs. Importing it registers it.
package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/cpu"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/passes/lower"
	"github.com/tenon/tenon/internal/passes/pack"
	"github.com/tenon/tenon/internal/passes/partition"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/target/toolchain"
)

func init() { target.Register("cpu", start) }

// A compilation is the making of one program, for CPUs of one kind.
type compilation struct {
	target.Options
	tools *toolchain.Toolchain // nil with SourceOnly, where only levels can be named
	cpus  []machine.CPU
}

func start(opts target.Options) (target.Compilation, error) {
	var tools *toolchain.Toolchain
	if !opts.SourceOnly {
		var err error
		if tools, err = toolchain.Find(); err != nil {
			return nil, err
		}
		tools.Cache = opts.Objects
	}
	cpus, err := choose(tools, opts.CPUs)
	if err != nil {
		return nil, err
	}
	for i, c := range cpus {
		if opts.Precision == machine.F32 { // Instructions for BF16 flush subnormals, and round sums in their own ways.
			cpus[i].Dots = slices.DeleteFunc(slices.Clone(c.Dots), func(d machine.Dot) bool { return d.Sum.Is(dtype.Float) })
		}
	}
	return func(m *hlo.Module) (all []target.Lowering) {
		kinds := kindsOf(cpus, m, opts.Precision)
		for _, kind := range kinds {
			l := (&compilation{opts, tools, kind}).lowering()
			if len(kinds) > 1 {
				l.Name += "-" + kind[0].Name
			}
			all = append(all, l)
		}
		return all
	}, nil
}

func (c *compilation) lowering() target.Lowering {
	m, rounds := c.cpus[0], c.Precision == machine.BF16
	passes := []target.Pass{{Name: "tabulate", Run: lower.Tabulate}, {Name: "multiply-blocks", Run: lower.MultiplyBlocks(m.Dots)}}
	passes = append(passes, target.Pass{Name: "forests", Run: lower.Forests(lower.ForestPolicy{Trees: 10, Rows: 32, Sweeps: true})})
	passes = append(passes, target.Pass{Name: "split-batches", Run: lower.SplitBatches(c.Sizes)})
	passes = append(passes, target.Pass{Name: "fold-filters", Run: lower.FoldFilters})
	passes = append(passes, target.Pass{Name: "convolve-before-upsampling", Run: lower.ConvolveBeforeUpsampling})
	if !c.NoWinograd {
		passes = append(passes, target.Pass{Name: "winograd", Run: lower.Winograd(m, c.Sizes)})
	}
	passes = append(passes, target.Pass{Name: "separate-taps", Run: lower.SeparateTaps(c.Sizes)})
	if rounds {
		passes = append(passes, target.Pass{Name: "round-factors", Run: lower.RoundFactors(m.Dots)})
	}
	return target.Lowering{
		Name:   "cpu",
		Passes: append(passes, target.Pass{Name: "select-dots", Run: lower.ForVectorUnits(m, c.Sizes)}),
		Partition: partition.Policy{
			Dots: m.Dots, RoundsAttention: rounds, StoresNestedReductions: true, SelectsMany: true, JoinsInPlace: true,
			SkipsZeros: true, Prefetches: true, Bands: true, Sizes: c.Sizes,
		},
		Pack:     pack.Policy{PanelWidth: machine.PanelWidth, Dots: m.Dots},
		Schedule: c.schedule, Build: c.build,
	}
}

func (c *compilation) schedule(kernels []*target.Kernel) []string {
	c.cpus = worthwhile(c.cpus, kernels)
	for _, k := range kernels {
		for _, m := range c.cpus {
			k.Schedules = append(k.Schedules, cpu.Choose(k.Region, m, c.Sizes, c.Tuning.Wanted(m.Name, k.Region)))
		}
		k.Emit = func(m int) *kernel.Func { return cpu.Emit(k.Name, k.Region, k.Schedules[m].(*cpu.Schedule)) }
		k.Interface = cpu.Interface
	}
	return c.names()
}

func (c *compilation) names() (names []string) {
	for _, m := range c.cpus {
		names = append(names, m.Name)
	}
	return names
}
