//go:build amd64 || arm64

package vk

import (
	"syscall"

	"golang.org/x/sys/windows"
)

func findSymbol(library, name string) (uintptr, error) {
	symbol := windows.NewLazySystemDLL(library).NewProc(name)
	if err := symbol.Find(); err != nil {
		return 0, err
	}
	return symbol.Addr(), nil
}

//go:uintptrescapes
func callC(function uintptr, args ...uintptr) uintptr {
	result, _, _ := syscall.SyscallN(function, args...)
	return result
}
