//go:build !unix

package mem

import (
	"errors"
	"os"
)

// Map returns size bytes of zeros.
func Map(int) ([]byte, error) { return nil, errors.ErrUnsupported }

// Unmap frees the whole of what Map returned.
func Unmap([]byte) error { return errors.ErrUnsupported }

// Protect sets the access to whole pages of a mapping.
func Protect([]byte, Access) error { return errors.ErrUnsupported }

// MapFile returns the content of a file, which must not be written, and a function that frees it.
func MapFile(path string) (data []byte, free func() error, err error) {
	data, err = os.ReadFile(path)
	return data, func() error { return nil }, err
}

// Evict says that b will not be read again soon.
func Evict([]byte) {}
