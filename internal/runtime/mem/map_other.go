//go:build !unix && !windows

package mem

import "errors"

// Map returns size bytes of zeros.
func Map(int) ([]byte, error) { return nil, errors.ErrUnsupported }

// Unmap frees the whole of what Map returned.
func Unmap([]byte) error { return errors.ErrUnsupported }

// Protect sets the access to whole pages of a mapping.
func Protect([]byte, Access) error { return errors.ErrUnsupported }
