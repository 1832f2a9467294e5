//go:build !((linux || darwin || windows) && (amd64 || arm64))

package vk

import (
	"fmt"
	"runtime"
)

func findSymbol(string, string) (uintptr, error) {
	return 0, fmt.Errorf("this system is %s/%s, and the driver needs Linux, macOS or Windows on amd64 or arm64", runtime.GOOS, runtime.GOARCH)
}

func callC(uintptr, ...uintptr) uintptr { panic("vk: no library is loaded") }
