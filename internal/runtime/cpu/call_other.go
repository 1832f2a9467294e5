//go:build !((linux && (amd64 || arm64 || arm)) || ((darwin || windows) && (amd64 || arm64)))

package cpu

const (
	canCall    = false
	switchCode = ""
)

func callKernel(uintptr, *uintptr, *int64, int64, int64, stack) { panic(Available()) }

func pause() {}
