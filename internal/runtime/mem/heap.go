package mem

import (
	"strings"
	"unsafe"
)

// Uncleared returns n bytes of Go's heap with any content, aligned for every element type.
func Uncleared(n int) []byte {
	const cacheLine, worthNotClearing = 64, 32 << 10
	switch {
	case n <= cacheLine:
		return make([]byte, RoundUp(n, 16))[:n:n]
	case n <= worthNotClearing:
		return make([]byte, RoundUp(n, cacheLine))[:n:n]
	}
	// Clearing an output costs as much as a kernel that fills it. Builder.Grow is the one way that the standard
	// library offers to skip it, and the string is never looked at again.
	var b strings.Builder
	b.Grow(n)
	b.WriteByte(0)
	return unsafe.Slice(unsafe.StringData(b.String()), n)
}

// Clone returns a copy of data that is aligned for every element type.
func Clone(data []byte) []byte {
	clone := Uncleared(len(data))
	CopyAll(clone, data)
	return clone
}

// Bytes returns the memory of values, whose type must hold no pointers.
func Bytes[T any](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}

// Values is the inverse of Bytes. The data must be aligned for T.
func Values[T any](data []byte) []T {
	if len(data) == 0 {
		return []T{}
	}
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(zero)))
}

// MaxAlignment is the most that Go asks of any element type.
const MaxAlignment = int(unsafe.Alignof(complex128(0)))
