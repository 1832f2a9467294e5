package mem

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// installed returns the limit on committed memory.
func installed() uint64 {
	var status struct { // MEMORYSTATUSEX
		length, _                       uint32
		_, _, totalPageFile, _, _, _, _ uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	_, _, _ = kernel32.NewProc("GlobalMemoryStatusEx").Call(uintptr(unsafe.Pointer(&status))) // A failure leaves zeros.
	return status.totalPageFile
}

// Release gives whole pages of a mapping back to the system. They stay usable, with any content.
func Release(b []byte) {
	_, _ = windows.VirtualAlloc(Address(b), uintptr(len(b)), windows.MEM_RESET, windows.PAGE_READWRITE)
}
