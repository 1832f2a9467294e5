package format

import (
	"strconv"
	"strings"
)

// ComputeCapability returns the number in the name of an NVIDIA chip: 75 of "sm_75". PTX for one chip runs on every
// chip with a greater number.
func ComputeCapability(arch string) (n int, ok bool) {
	digits, ok := strings.CutPrefix(arch, "sm_")
	n, err := strconv.Atoi(digits)
	return n, ok && err == nil
}

// OldestComputeCapability is that of Turing.
const OldestComputeCapability = 75

// MaxCUDAParams is the most buffers and sizes, together, that a CUDA kernel takes: eight bytes each, in 4 KiB.
const MaxCUDAParams = 512
