package cpu

const canCall = true

// hasAVX tells callKernel that VZEROUPPER exists.
var hasAVX = features["avx"] //nolint:unused // It is read by assembly.

// callKernel calls entry(buffers, sizes, part, parts), with the C convention, on another stack.
//
//go:noescape
func callKernel(entry uintptr, buffers *uintptr, sizes *int64, part, parts int64, top stack)

// pause tells the processor that the caller is spinning.
func pause()
