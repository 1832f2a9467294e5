package machine

import (
	"fmt"

	"github.com/tenon/tenon/internal/ir/kernel"
)

// GPU is a family of GPUs that run the same code.
type GPU struct {
	Name        string
	Threads     int // the most invocations in a workgroup, at least 128
	SharedBytes int // the most shared memory for a workgroup, at least 16 KiB
	Features    kernel.Features
}

// Ampere is the first compute capability whose tensor cores take BF16 and TF32.
const Ampere = 80

// NVIDIA describes the chips of a compute capability, such as 75. With tf32, products of F32 may use tensor cores.
func NVIDIA(capability int, tf32 bool) GPU {
	matrix := kernel.Matrix{HalfDepth: 8}
	if capability >= Ampere {
		matrix = kernel.Matrix{HalfDepth: 16, BF16: true, TF32: tf32}
	}
	return GPU{
		Name:    fmt.Sprint("sm_", capability),
		Threads: 1024, SharedBytes: 48 << 10, // what a block has on every chip without asking for more
		Features: kernel.Features{FMA: true, LooseFMA: true, Rounding: true, Half: true, Subgroups: true, Matrix: matrix},
	}
}
