// Package mem gets memory from the operating system, outside Go's heap.
package mem

import (
	"os"
	"unsafe"
)

// Access is what may be done with mapped memory. Nothing is both writable and executable.
type Access int

// The kinds of access.
const (
	None Access = iota
	Read
	ReadWrite
	ReadExecute
)

// PageSize is the unit of Protect.
var PageSize = os.Getpagesize()

// RoundUp returns the least multiple of unit, a power of two, that is at least n.
func RoundUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }

// Address returns where b starts. Only b itself keeps that memory alive.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Overlap reports whether a and b have a byte in common.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 && Address(a) < Address(b)+uintptr(len(b)) && Address(b) < Address(a)+uintptr(len(a))
}
