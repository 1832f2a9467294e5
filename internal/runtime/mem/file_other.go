//go:build !unix

package mem

import "os"

// MapFile returns the content of a file, which must not be written, and a function that frees it. It reads the file:
// Windows would let nobody replace or remove one that is mapped.
func MapFile(path string) (data []byte, free func() error, err error) {
	data, err = os.ReadFile(path)
	return data, func() error { return nil }, err
}

// Evict says that b will not be read again soon.
func Evict([]byte) {}
