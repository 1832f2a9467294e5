package mem

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32              = windows.NewLazySystemDLL("kernel32.dll")
	flushInstructionCache = kernel32.NewProc("FlushInstructionCache")
)

// Map returns size bytes of zeros, which take no memory until they are touched, but count as committed at once.
func Map(size int) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, os.NewSyscallError("VirtualAlloc", err)
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), size), nil
}

// Unmap frees the whole of what Map returned.
func Unmap(b []byte) error {
	return os.NewSyscallError("VirtualFree", windows.VirtualFree(Address(b), 0, windows.MEM_RELEASE))
}

// Protect sets the access to whole pages of a mapping.
func Protect(b []byte, access Access) error {
	var before uint32
	err := windows.VirtualProtect(Address(b), uintptr(len(b)), [...]uint32{
		None:        windows.PAGE_NOACCESS,
		Read:        windows.PAGE_READONLY,
		ReadWrite:   windows.PAGE_READWRITE,
		ReadExecute: windows.PAGE_EXECUTE_READ,
	}[access], &before)
	if err != nil || access != ReadExecute {
		return os.NewSyscallError("VirtualProtect", err)
	}
	if done, _, err := flushInstructionCache.Call(uintptr(windows.CurrentProcess()), Address(b), uintptr(len(b))); done == 0 {
		return os.NewSyscallError("FlushInstructionCache", err)
	}
	return nil
}
