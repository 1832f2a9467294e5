//go:build !linux || !amd64

package cpu

const canCall = false

func callKernel(uintptr, *uintptr, *int64, int64, int64, stack) { panic(Available()) }

func pause() {}
