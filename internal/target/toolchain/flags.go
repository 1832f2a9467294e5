package toolchain

import (
	"slices"

	"github.com/tenon/tenon/internal/machine"
)

var triples = map[string]string{
	"amd64": "x86_64-unknown-none-elf", "arm64": "aarch64-unknown-none-elf", "arm": "armv7a-unknown-none-eabihf",
}

// Flags tells clang, for any language, which instructions and registers the code may use.
func Flags(c machine.CPU) []string {
	flags, given := []string{"--target=" + triples[c.Arch]}, []string{"neon", "vfp3d16"}
	switch {
	case c.Has(machine.X86V4...):
		flags, given = append(flags, "-march=x86-64-v4"), machine.X86V4
	case c.Has(machine.X86V3...):
		flags, given = append(flags, "-march=x86-64-v3"), machine.X86V3
	case c.Arch == "arm64":
		// Go's signal handlers find the goroutine in x28, and macOS and Windows keep x18 for themselves.
		flags = append(flags, "-munaligned-access", "-ffixed-x28", "-ffixed-x18")
	case c.Arch == "arm" && c.Has("neon"):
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
