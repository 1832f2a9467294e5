package cuda

import (
	"fmt"
	"os"

	"github.com/tenon/tenon/internal/runtime/gpu"
	"github.com/tenon/tenon/internal/runtime/hal"
)

func addressOf(b *hal.Buffer) address { return b.Memory.(address) + address(b.Offset) }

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

// callMemory is the source for constants and temporaries, which TENON_CUDA_POOL=0 keeps apart for a memory checker.
func (d *device) callMemory() gpu.Source {
	source := d.memory()
	if os.Getenv("TENON_CUDA_POOL") == "0" {
		source.Align, source.Separate = 4, true
	}
	return source
}
