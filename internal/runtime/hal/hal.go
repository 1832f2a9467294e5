// Package hal is what the VM asks of a device: memory, copies and dispatches. It also keeps the drivers, and chooses
// among their devices.
package hal

import (
	"context"
	"time"

	"github.com/tenon/tenon/internal/format"
)

// Device is a CPU or one GPU. It is safe for concurrent use, and is never closed: a driver takes what is costly when
// it is first needed. Devices are compared with ==.
type Device interface {
	// Info describes the device, without opening it.
	Info() Info
	// Choose returns the first of variants that the device can run, or an error that says what it lacks.
	Choose(variants []format.Variant) (*format.Variant, error)
	// Load readies a program. Of the module's constants, those that the program does not use are nil. The others
	// outlive the Executable.
	Load(program *format.Program, constants [][]byte, options Options) (Executable, error)

	// Allocate makes b a buffer with any content that outlives calls and executables. Any stream of the device may use
	// it, and sees what other streams wrote before their Wait.
	Allocate(b *Buffer, size int) error
	// Release gives back what Allocate made. Every stream that used it has ended.
	Release(b *Buffer)
	// Upload copies host to the start of an allocated buffer, and returns when that is done.
	Upload(dst *Buffer, host []byte) error
	// Download fills host from the start of an allocated buffer.
	Download(host []byte, src *Buffer) error
}

// Paged is a Device whose buffers are host memory, of which a page is not taken until it is written.
type Paged interface {
	// AllocateZeros is Allocate for a buffer of zeros.
	AllocateZeros(b *Buffer, size int) error
}

// Options are the user's wishes for a device.
type Options struct {
	Threads int // the most that one call uses, or 0 for all
}

// Executable is a program's kernels and constants on a device. It is safe for concurrent use.
type Executable interface {
	// Constant returns the buffer of one of the constants that the program uses.
	Constant(ordinal int) Buffer
	// Reserve returns a buffer of each size, with any content, for weights that kernels will derive. They last until Close.
	// It is called at most once.
	Reserve(sizes []int) ([]Buffer, error)
	// Begin returns a stream for one call.
	Begin() (Stream, error)
	// Close frees everything. Every stream must have ended.
	Close() error
}

// Buffer is a range of a device's memory. Only the device changes its fields, and a copy of them is the same range.
type Buffer struct {
	Size          int
	Host          []byte // the memory itself, if the host can address it
	Block, Offset int    // where the device put it
	Memory        any    // the driver's handle for the block
}

// Stream does one call's work. The work may be queued until Wait, but takes effect in order. A stream keeps none of
// the pointers and slices that it is given, except where a method says so.
type Stream interface {
	// Alloc makes b a temporary with any content.
	Alloc(b *Buffer, size int) error
	// Input makes b a buffer with the content of host, which is never written and stays as it is until End.
	Input(b *Buffer, host []byte) error
	// Output makes b a buffer with any content that will be Read into host, and so may be host itself.
	Output(b *Buffer, host []byte) error
	// Free gives back what Alloc, Input or Output made, for the work that follows to reuse.
	Free(b *Buffer)
	// SetBudget says how many bytes of memory the stream should hold for temporaries, counting what they have freed.
	// To stay within that, it gives freed memory back to the system. A budget never makes Alloc fail, and lasts until End.
	SetBudget(bytes int64)

	// StopCopiesWith lets Copy, Read and Write give up half done, with ctx's error, if ctx ends. It lasts until End.
	StopCopiesWith(ctx context.Context)
	// Copy copies as much of the start of src as dst holds.
	Copy(dst, src *Buffer) error
	// Read fills host from the start of src, by the time that the next Wait returns.
	Read(host []byte, src *Buffer) error
	// Write copies host to the start of dst.
	Write(dst *Buffer, host []byte) error

	// Dispatch runs a kernel, as format.OpDispatch describes. It gives up early if ctx ends.
	Dispatch(ctx context.Context, kernel int, buffers []*Buffer, sizes []int64, work int64) error
	// Time is Dispatch and Wait, and returns how long the kernel ran by the device's own clock.
	Time(ctx context.Context, kernel int, buffers []*Buffer, sizes []int64, work int64) (time.Duration, error)

	// Wait returns when all the work so far is done, with any error that it met. A call that succeeds ends with one.
	Wait() error
	// End drops the work that has not started, waits for the rest, and frees every buffer that is left. The stream is
	// not used again.
	End()
}
