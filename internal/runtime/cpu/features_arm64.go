package cpu

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

func detect() map[string]bool {
	arm := &cpu.ARM64
	// Package cpu learns nothing of halves from Windows, but the chips that run it had them before the dot product.
	halves := arm.HasFPHP && arm.HasASIMDHP || runtime.GOOS == "windows" && arm.HasASIMDDP
	return map[string]bool{"neon": arm.HasASIMD, "dotprod": arm.HasASIMDDP, "fullfp16": halves, "i8mm": arm.HasI8MM, "bf16": hasBF16()}
}
