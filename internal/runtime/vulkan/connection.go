package vulkan

import (
	"fmt"
	"sync"

	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/gpu"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
	"github.com/tenon/tenon/internal/runtime/vulkan/vk"
)

// vectorBytes is the widest access that a kernel makes. Buffers start and end on multiples of it.
const vectorBytes = 16

// The least sizes of blocks. A device need allow only 4,096 allocations.
const (
	deviceBlock  = 16 << 20
	stagingBlock = 1 << 20
)

// A connection is an open device, which all of its executables and tensors share.
type connection struct {
	*vk.Device
	alignment int // of every buffer
	heap      *gpu.Heap

	transferring sync.Mutex
	transfers    *stream // for copies outside any call
}

func connect(p *vk.PhysicalDevice) (*connection, error) {
	d, err := p.Open()
	if err != nil {
		return nil, err
	}
	c := &connection{Device: d, alignment: max(p.Alignment, 64)}
	c.heap = gpu.NewHeap(c.source(false))
	c.transfers = c.newStream()
	return c, nil
}

// source makes blocks of the device's memory or of staging memory in the host's.
func (c *connection) source(host bool) gpu.Source {
	s := gpu.Source{Align: c.alignment, MinBlock: deviceBlock, Delete: func(block any) { block.(*vk.Block).Close() }}
	if host {
		s.MinBlock = stagingBlock
	}
	s.New = func(size int) (any, []byte, error) {
		block, err := c.NewBlock(size, host)
		if err != nil && host { // On an integrated GPU the two kinds are one memory.
			c.heap.Trim()
			block, err = c.NewBlock(size, host)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("cannot allocate %d bytes for %s: %w", size, c.Name, err)
		}
		return block, block.Host, nil
	}
	return s
}

func (c *connection) alive() error {
	if c.Lost() {
		return c.explain(vk.ErrDeviceLost)
	}
	return nil
}

// explain adds the remedy to an error that came of losing the device.
func (c *connection) explain(err error) error {
	if err != nil && c.Lost() {
		return errkind.Errorf(errkind.ErrDeviceLost,
			"%w: %s was reset or removed, or a kernel ran too long; close its modules, release its tensors and load again", err, c.Name)
	}
	return err
}

// transfer does some copies, and waits for them.
func (c *connection) transfer(copies func(*stream) error) error {
	c.transferring.Lock()
	defer c.transferring.Unlock()
	defer c.transfers.reset()
	if err := copies(c.transfers); err != nil {
		return err
	}
	return c.transfers.Wait()
}

// extent returns the memory that a kernel may touch through a buffer.
func extent(b *hal.Buffer) vk.Range {
	return vk.Range{Block: b.Memory.(*vk.Block), Offset: b.Offset, Size: mem.RoundUp(max(b.Size, 1), vectorBytes)}
}

// from returns the part of a buffer from an offset on, of some size.
func from(b *hal.Buffer, offset, size int) *hal.Buffer {
	return &hal.Buffer{Size: size, Block: b.Block, Offset: b.Offset + offset, Memory: b.Memory}
}
