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
	// Two workgroups still run on one multiprocessor if each has up to PairedBytes of shared memory, and up to PairedThreads
	// invocations with however many registers.
	PairedBytes, PairedThreads int
	Features                   kernel.Features
	Dots                       Dots // of its tensor cores
}

// Ampere is the first compute capability whose tensor cores take BF16 and TF32, and which copies asynchronously.
const Ampere = 80

// NVIDIA describes the chips of a compute capability, such as 75. With tf32, products of F32 may use tensor cores.
func NVIDIA(capability int, tf32 bool) GPU {
	m := GPU{
		Name:    fmt.Sprint("sm_", capability),
		Threads: 1024, SharedBytes: 48 << 10, PairedBytes: 32 << 10, PairedThreads: 128,
		Features: kernel.Features{FMA: true, LooseFMA: true, Rounding: true, Half: true, Warps: true, OwnGrid: true},
	}
	if capability >= Ampere {
		// A chip's PTX also runs on all newer ones, of which the smallest allow 99 KiB. The driver adds 1 KiB to each block.
		m.SharedBytes, m.PairedBytes, m.Features.AsyncCopies, m.Features.RoundPair = 99<<10, 81<<10, true, true
		if capability == 86 || capability == 89 {
			m.PairedBytes = 49 << 10
		}
	}
	for _, row := range nvidiaDots {
		if capability >= row.capability && (row.Left != f32 || tf32) {
			m.Dots = m.Dots.with(row.Dot)
		}
	}
	return m
}
