package llvm

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/kernel"
)

// CPU is a family of chips that run the same code.
type CPU struct {
	Name     string
	Arch     string   // Go's
	Requires []string // features, by LLVM's names: all that the code may use, and what the runtime looks for
	// Extends names the level that differs from this one only in products of integers or in arithmetic on halves.
	Extends string

	// What follows from the features.
	Features kernel.Features
	// Lanes is the number of F32 in a vector register, and Registers the number of those.
	Lanes, Registers int
	ByElement        bool // a multiply-add can take one factor from any lane of a register
	Dot              bool // a multiply-add of pairs or of quads is one instruction

	tune string // LLVM's name for the chip whose timings to assume, if any
}

var (
	x86V3 = []string{"sse4.2", "avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"}
	x86V4 = slices.Concat(x86V3, []string{"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"})
)

// CPUs lists the levels of each architecture, the best first.
var CPUs = []CPU{
	newCPU("x86-64-v4-vnni", "amd64", slices.Concat(x86V4, []string{"avx512vnni"}), "x86-64-v4"),
	newCPU("x86-64-v4", "amd64", x86V4, ""),
	newCPU("x86-64-v3-vnni", "amd64", slices.Concat(x86V3, []string{"avxvnni"}), "x86-64-v3"),
	newCPU("x86-64-v3", "amd64", x86V3, ""),
	newCPU("x86-64", "amd64", nil, ""),
	newCPU("arm64-dotprod", "arm64", []string{"neon", "dotprod", "fullfp16"}, "arm64-neon"),
	newCPU("arm64-neon", "arm64", []string{"neon"}, ""),
	newCPU("armv7-neon", "arm", []string{"vfp3d16", "neon"}, ""),
	newCPU("armv7-vfp", "arm", []string{"vfp3d16"}, ""),
}

func newCPU(name, arch string, requires []string, extends string) CPU {
	c := CPU{Name: name, Arch: arch, Requires: requires, Extends: extends, Lanes: 4, Registers: 16}
	switch arch {
	case "amd64":
		if c.has(x86V4...) {
			c.Lanes, c.Registers, c.Dot = 16, 32, c.has("avx512vnni")
		} else if c.has("avx2") {
			c.Lanes, c.Dot = 8, c.has("avxvnni")
		}
		c.Features = kernel.Features{FMA: c.has("fma"), Rounding: c.has("sse4.2"), Half: c.has("f16c"), PairLanes: c.Lanes, Quads: c.has("avx2")}
	case "arm64":
		c.Registers, c.ByElement, c.Dot = 32, true, c.has("dotprod")
		c.Features = kernel.Features{FMA: true, Rounding: true, Half: true, SignedQuads: true}
	case "arm":
		// VFPv4's fused multiply-add has no form by element, and so is the slower.
		c.Features = kernel.Features{SignedQuads: true}
		if c.ByElement = c.has("neon"); !c.ByElement {
			c.Registers = 8 // of four scalars each
		}
	}
	return c
}

func (c CPU) has(features ...string) bool {
	return !slices.ContainsFunc(features, func(f string) bool { return !slices.Contains(c.Requires, f) })
}

var triples = map[string]string{
	"amd64": "x86_64-unknown-none-elf", "arm64": "aarch64-unknown-none-elf", "arm": "armv7a-unknown-none-eabihf",
}

// Flags tells clang, for any language, which instructions and registers the code may use.
func (c CPU) Flags() []string {
	flags, given := []string{"--target=" + triples[c.Arch]}, []string{"neon", "vfp3d16"}
	switch {
	case c.has(x86V4...):
		flags, given = append(flags, "-march=x86-64-v4"), x86V4
	case c.has(x86V3...):
		flags, given = append(flags, "-march=x86-64-v3"), x86V3
	case c.Arch == "arm64":
		// Go's signal handlers find the goroutine in x28, and macOS and Windows keep x18 for themselves.
		flags = append(flags, "-munaligned-access", "-ffixed-x28", "-ffixed-x18")
	case c.Arch == "arm" && c.has("neon"):
		flags = append(flags, "-munaligned-access", "-marm", "-mfpu=neon")
	case c.Arch == "arm":
		flags = append(flags, "-munaligned-access", "-marm", "-mfpu=vfpv3-d16")
	}
	for _, feature := range c.Requires {
		if !slices.Contains(given, feature) {
			flags = append(flags, "-Xclang", "-target-feature", "-Xclang", "+"+feature)
		}
	}
	return flags
}
