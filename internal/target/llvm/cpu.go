package llvm

import (
	"slices"

	"github.com/tenon/tenon/internal/kernel"
)

// CPU is a family of chips that run the same code.
type CPU struct {
	Name     string // LLVM's
	Arch     string // Go's
	Triple   string
	Requires []string // features, by LLVM's names
	Features kernel.Features
	// Lanes is the number of F32 in a vector register, and Registers the number of those.
	Lanes, Registers int
}

const x86Triple = "x86_64-unknown-none-elf"

var (
	x86V3Requires = []string{"sse4.2", "avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"}
	x86V4Requires = slices.Concat(x86V3Requires, []string{"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"})
)

// CPUs lists the families that code is generated for, the best of each architecture first.
var CPUs = []CPU{
	{"x86-64-v4", "amd64", x86Triple, x86V4Requires, kernel.Features{FMA: true, Rounding: true, Half: true, PairLanes: 16, Quads: true}, 16, 32},
	{"x86-64-v3", "amd64", x86Triple, x86V3Requires, kernel.Features{FMA: true, Rounding: true, Half: true, PairLanes: 8, Quads: true}, 8, 16},
	{"x86-64", "amd64", x86Triple, nil, kernel.Features{PairLanes: 4}, 4, 16},
}
