package hal

import (
	"fmt"

	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// HostMemory returns size bytes of Go's heap, with any content. It is for tensors whose size a model or a client chose,
// where Go's own answer to a lack of memory would be to end the process.
func HostMemory(size int) ([]byte, error) {
	data, err := mem.TryUncleared(size)
	if err != nil {
		return nil, NoRoom(size, err)
	}
	return data, nil
}

// NoRoom returns the error for a tensor that the system has no memory for.
func NoRoom(size int, reason error) error {
	return fmt.Errorf("%w: cannot get %d bytes for a tensor: %w", errkind.ErrOutOfMemory, size, reason)
}
