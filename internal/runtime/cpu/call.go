//go:build (linux && (amd64 || arm64 || arm)) || ((darwin || windows) && (amd64 || arm64))

package cpu

const canCall = true

// callKernel calls entry(buffers, sizes, part, parts) on another stack, through the code at switcher.
//
// Kernels follow their architecture's ELF convention on every system. It keeps all the registers that Go, macOS and
// Windows care about, so each architecture needs only one way in.
//
//go:noescape
func callKernel(entry uintptr, buffers *uintptr, sizes *int64, part, parts int64, top stack)

// pause tells the processor that the caller is spinning.
func pause()
