package gpu

import (
	"errors"
	"time"

	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/idle"
)

// weightsBlock is the size of the blocks that constants share, unless fewer are left. A Vulkan device need allow only
// 4,096 allocations.
const weightsBlock = 256 << 20

// Executable is the part of a hal.Executable that is the same on every GPU: its constants, and its idle streams.
// A driver embeds it, and adds the kernels.
type Executable struct {
	source    Source
	heap      *Heap
	newStream func() (idle.Stream, error)

	weights   Pool
	constants []hal.Buffer
	idle      idle.List
}

// NewExecutable returns an executable whose memory comes from source, on the device that has heap.
func NewExecutable(source Source, heap *Heap, newStream func() (idle.Stream, error)) *Executable {
	return &Executable{
		source: source, heap: heap, newStream: newStream, weights: Pool{Source: source},
		// A new stream needs pinned memory and has nothing to replay, so an old one is kept longer than on a CPU.
		idle: idle.List{Calls: 256, Period: 15 * time.Second},
	}
}

// LoadConstants gives each constant a buffer, and has write fill it.
func (e *Executable) LoadConstants(constants [][]byte, write func(dst *hal.Buffer, host []byte) error) (err error) {
	sizes := make([]int, len(constants))
	for i, data := range constants {
		sizes[i] = len(data)
	}
	if e.constants, err = e.Reserve(sizes); err != nil {
		return err
	}
	for i, data := range constants {
		if err := write(&e.constants[i], data); err != nil {
			return err
		}
	}
	return nil
}

// Reserve implements hal.Executable.
func (e *Executable) Reserve(sizes []int) ([]hal.Buffer, error) {
	var left int64
	for _, size := range sizes {
		left += int64(e.source.extent(size))
	}
	buffers := make([]hal.Buffer, len(sizes))
	for i, size := range sizes {
		e.weights.MinBlock, left = int(min(left, weightsBlock)), left-int64(e.source.extent(size))
		if err := e.alloc(&e.weights, &buffers[i], size); err != nil {
			return nil, err
		}
	}
	return buffers, nil
}

// alloc allocates from a pool. If the device is full, it frees the memory that is only kept for reuse, and tries again.
func (e *Executable) alloc(p *Pool, b *hal.Buffer, size int) error {
	if err := p.Alloc(b, size); !errors.Is(err, errkind.ErrOutOfMemory) {
		return err
	}
	e.trim()
	return p.Alloc(b, size)
}

func (e *Executable) trim() {
	e.idle.Clear()
	e.heap.Trim()
}

// Constant implements hal.Executable.
func (e *Executable) Constant(ordinal int) hal.Buffer { return e.constants[ordinal] }

// Begin implements hal.Executable.
func (e *Executable) Begin() (hal.Stream, error) {
	if s := e.idle.Take(); s != nil {
		return s, nil
	}
	return e.newStream()
}

// Close frees the streams and the constants.
func (e *Executable) Close() {
	e.trim()
	e.weights.Close()
}
