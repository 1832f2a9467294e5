package cuda

import (
	"errors"
	"fmt"
	"os"

	"github.com/tenon/tenon/internal/runtime/gpu"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
)

func addressOf(b *hal.Buffer) address {
	block, _ := b.Memory.(address) // An empty constant has none.
	return block + address(b.Offset)
}

// memory is the source of the device's pools. Buffers start on a line of the cache, so that a warp's loads span the
// fewest, and a block is at least the page that the driver maps.
func (d *device) memory() gpu.Source {
	return gpu.Source{
		Align: 128, MinBlock: 2 << 20,
		New: func(size int) (any, []byte, error) {
			block, err := d.alloc(size)
			return block, nil, err
		},
		Delete: func(block any) { d.free(block.(address)) },
	}
}

func (d *device) alloc(size int) (block address, err error) {
	err = d.do(func() error {
		r := cu.MemAlloc_v2(&block, uintptr(size))
		var free, total uintptr
		if r == errorOutOfMemory && cu.MemGetInfo_v2(&free, &total) == 0 {
			return r.check(fmt.Sprintf("%v has no room for %d bytes, with %d free of %d", d, size, free, total))
		}
		return r.check("allocating memory on a CUDA device")
	})
	return block, err
}

func (d *device) free(block address) { d.destroy(func() { cu.MemFree_v2(block) }) }

func outOfMemory(err error) bool {
	failure, ok := errors.AsType[*driverError](err)
	return ok && failure.code == errorOutOfMemory
}

// A pool is a gpu.Pool, or something that stands in for one.
type pool interface {
	Alloc(b *hal.Buffer, size int) error
	Free(b *hal.Buffer)
	Reset()
	Close()
}

func (d *device) newPool() pool {
	if os.Getenv("TENON_CUDA_POOL") == "0" {
		return &unpooled{device: d}
	}
	return &gpu.Pool{Source: d.memory()}
}

// unpooled gives each buffer an allocation of its own, so that a memory checker sees a kernel overrun it.
type unpooled struct {
	*device
	blocks []address
}

func (u *unpooled) Alloc(b *hal.Buffer, size int) error {
	block, err := u.alloc(mem.RoundUp(max(size, 1), 4))
	if err == nil {
		*b, u.blocks = hal.Buffer{Size: size, Block: int(block), Memory: block}, append(u.blocks, block)
	}
	return err
}

// Free does nothing, since queued work may still use the buffer.
func (*unpooled) Free(*hal.Buffer) {}

func (u *unpooled) Reset() {
	for _, block := range u.blocks {
		u.free(block)
	}
	u.blocks = nil
}

func (u *unpooled) Close() { u.Reset() }
