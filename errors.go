package tenon

import (
	"errors"

	"github.com/tenon/tenon/internal/format/errkind"
)

// The errors that a program can tell apart with errors.Is. An error that wraps one has a message of its own.
var (
	// ErrInvalidInput means that the caller's tensors are at fault: they do not fit the signature, or the model
	// refuses their sizes or values, as it does an index that is out of range. The module is still usable.
	ErrInvalidInput = errkind.ErrInvalidInput

	// ErrOutOfMemory means that a call is over its memory limit, or that the system or the device had no memory to
	// give. The module is still usable.
	ErrOutOfMemory = errkind.ErrOutOfMemory

	// ErrCacheFull means that a call would make a cache longer than its capacity. The cache is as it was. Such an error is also
	// an ErrInvalidInput.
	ErrCacheFull = errkind.ErrCacheFull

	// ErrDamaged means that what Load or Open was given is not a module as the compiler wrote it.
	ErrDamaged = errkind.ErrDamaged

	// ErrDeviceLost means that a GPU was reset or removed, or that a fault has made it unusable. A Vulkan device can
	// be used again once its modules are closed and its tensors released; CUDA needs a new process.
	ErrDeviceLost = errkind.ErrDeviceLost

	// ErrClosed is returned by calls to a module that has been closed.
	ErrClosed = errors.New("the module is closed")
)
