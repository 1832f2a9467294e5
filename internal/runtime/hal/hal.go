// Package hal is what the VM asks of a device: memory, copies and dispatches.
package hal

import (
	"context"
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/format"
)

// Driver loads a program for its kind of device. The constants outlive the Executable.
type Driver func(program *format.Program, constants [][]byte, options Options) (Executable, error)

// Options are the user's wishes for a device.
type Options struct {
	Threads int // the most that one call uses, or 0 for all
}

var drivers = map[string]Driver{}

// Register makes a driver serve the programs of one target. It is for init functions.
func Register(target string, d Driver) { drivers[target] = d }

// Lookup returns the driver for a target, or nil.
func Lookup(target string) Driver { return drivers[target] }

// Targets lists the targets that have a driver.
func Targets() []string { return slices.Sorted(maps.Keys(drivers)) }

// Executable is a program's kernels and constants on a device. It is safe for concurrent use.
type Executable interface {
	// Constant returns the buffer of one of the module's constants.
	Constant(ordinal int) Buffer
	// Begin returns a stream for one call.
	Begin() (Stream, error)
	// Close frees everything. Every stream must have ended.
	Close() error
}

// Buffer is a range of a device's memory. Only the device changes its fields.
type Buffer struct {
	Size          int
	Host          []byte // the memory itself, if the host can address it
	Block, Offset int    // where the device put it
}

// Stream does one call's work. The work may be queued, but takes effect in order, and Read waits for it.
type Stream interface {
	// Alloc makes b a temporary with any content.
	Alloc(b *Buffer, size int) error
	// Input makes b a buffer with the content of host, which is never written.
	Input(b *Buffer, host []byte) error
	// Output makes b a buffer with any content that will be Read into host, and so may be host itself.
	Output(b *Buffer, host []byte) error
	// Free gives back what Alloc, Input or Output made.
	Free(b *Buffer)

	// Copy copies the whole of src to dst, which is as large.
	Copy(dst, src *Buffer) error
	// Read fills host from the start of src.
	Read(host []byte, src *Buffer) error
	// Write copies host to the start of dst.
	Write(dst *Buffer, host []byte) error

	// Dispatch runs a kernel, as format.OpDispatch describes. It gives up early if ctx ends.
	Dispatch(ctx context.Context, kernel int, buffers []*Buffer, sizes []int64, work int64) error

	// End frees every buffer that is left. The stream is not used again.
	End()
}
