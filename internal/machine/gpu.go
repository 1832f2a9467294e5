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
	Dots        Dots // of its tensor cores
}

// Ampere is the first compute capability whose tensor cores take BF16 and TF32.
const Ampere = 80

// NVIDIA describes the chips of a compute capability, such as 75. With tf32, products of F32 may use tensor cores.
func NVIDIA(capability int, tf32 bool) GPU {
	m := GPU{
		Name:    fmt.Sprint("sm_", capability),
		Threads: 1024, SharedBytes: 48 << 10, // what a block has on every chip without asking for more
		Features: kernel.Features{FMA: true, LooseFMA: true, Rounding: true, Half: true, Subgroups: true},
	}
	for _, row := range nvidiaDots {
		if capability >= row.capability && (row.Left != f32 || tf32) {
			m.Dots = m.Dots.with(row.Dot)
		}
	}
	return m
}
