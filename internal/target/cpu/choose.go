package cpu

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/passes/lower"
	"github.com/tenon/tenon/internal/target/toolchain"

	host "github.com/tenon/tenon/internal/runtime/cpu"
	"github.com/tenon/tenon/internal/target"
)

// choose resolves the names of CPUs, and puts the best of each architecture first. With no names, it takes every
// level of this machine's architecture.
func choose(tools *toolchain.Toolchain, names []string) ([]machine.CPU, error) {
	if len(names) == 0 {
		names = []string{host.ArchName(runtime.GOARCH)}
	}
	var cpus []machine.CPU
	for _, name := range names {
		found, err := resolve(tools, name)
		if err != nil {
			return nil, err
		}
		cpus = append(cpus, found...)
	}
	slices.SortFunc(cpus, func(a, b machine.CPU) int {
		return cmp.Or(strings.Compare(a.Arch, b.Arch), b.Lanes-a.Lanes, len(b.Requires)-len(a.Requires), strings.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(cpus, func(a, b machine.CPU) bool { return a.Name == b.Name }), nil
}

// resolve takes "host", an architecture, a level, or LLVM's name for a chip.
func resolve(tools *toolchain.Toolchain, name string) ([]machine.CPU, error) {
	var found []machine.CPU
	var architectures, levels []string
	for _, c := range machine.CPUs {
		if name == "host" && c.Arch == runtime.GOARCH && host.Supports(c.Requires) {
			return []machine.CPU{c}, nil
		}
		if name == c.Name || name == host.ArchName(c.Arch) {
			found = append(found, c)
		}
		architectures, levels = append(architectures, host.ArchName(c.Arch)), append(levels, c.Name)
	}
	if len(found) > 0 {
		return found, nil
	}
	choices := fmt.Sprintf("name an architecture (%s), one of their levels (%s), or a chip as LLVM does, such as znver4 or cortex-a76",
		strings.Join(slices.Compact(architectures), ", "), strings.Join(levels, ", "))
	if name == "host" || name == runtime.GOARCH {
		return nil, fmt.Errorf("there is no code generator for the CPU %q: %s", name, choices)
	}
	chip, known, err := tools.Chip(context.Background(), name)
	if err == nil && !known {
		err = fmt.Errorf("unknown CPU %q: %s", name, choices)
	}
	return []machine.CPU{chip}, err
}

// kindsOf groups CPUs that can share one lowering of a module: the dot instructions that its products could use have the same
// types, depths and saturation on each. A module with no narrow products has one kind.
//
// The runtime takes the first program that has a variant for it, so the kinds are in the order of their least capable CPUs.
func kindsOf(cpus []machine.CPU, m *hlo.Module, precision machine.Precision) (kinds [][]machine.CPU) {
	var products []*hlo.Value
	for _, f := range m.Funcs {
		for v := range f.Body.All() {
			if v.Op == hlo.Dot {
				products = append(products, v)
			}
		}
	}
	signature := func(c machine.CPU) (text string) {
		for _, d := range c.Dots {
			if d.Left == dtype.BF16 && precision == machine.BF16 || slices.ContainsFunc(products, func(v *hlo.Value) bool { return lower.Serves(&d, v) }) {
				text += fmt.Sprintln(d.Left, d.Right, d.Sum, d.M, d.K, d.Is(machine.Saturates))
			}
		}
		return text
	}
	for _, c := range cpus {
		kind := []machine.CPU{c}
		if i := slices.IndexFunc(kinds, func(kind []machine.CPU) bool { return signature(kind[0]) == signature(c) }); i >= 0 {
			kind = append(kinds[i], c)
			kinds = slices.Delete(kinds, i, i+1)
		}
		kinds = append(kinds, kind)
	}
	return kinds
}

// worthwhile leaves out each level whose code would be that of another in the list, which it extends.
func worthwhile(cpus []machine.CPU, kernels []*target.Kernel) []machine.CPU {
	return slices.DeleteFunc(slices.Clone(cpus), func(c machine.CPU) bool {
		base := slices.IndexFunc(cpus, func(base machine.CPU) bool { return base.Name == c.Extends })
		return base >= 0 && !slices.ContainsFunc(kernels, func(k *target.Kernel) bool {
			return instruction(c, k.Region) != instruction(cpus[base], k.Region) || c.Has("fullfp16") && !cpus[base].Has("fullfp16") && makesHalves(k.Region)
		})
	})
}

// instruction returns the name of the dot instruction that a CPU has for a region's types, or "".
func instruction(c machine.CPU, r *formula.Region) string {
	if d := c.Dots.For(r); d != nil {
		return d.Name
	}
	return ""
}

// makesHalves reports whether a region rounds anything to F16, as arithmetic in that type does.
func makesHalves(r *formula.Region) bool {
	for _, part := range r.Parts() {
		for n := range part.Nodes() {
			if n.Kind == formula.Apply && n.DType == dtype.F16 {
				return true
			}
		}
	}
	return false
}
