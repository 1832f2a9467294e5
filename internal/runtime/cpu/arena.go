package cpu

import (
	"math"

	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/mem"
)

const (
	alignment = 64 // a cache line, and the widest vector
	hugePage  = 2 << 20
	// minBlock is generous where address space is free: only the pages below the peak are ever touched.
	minBlock = min(64<<20, math.MaxInt>>9+1)
)

// An arena places the temporaries of one call at a time.
//
// It is one block of memory. A call that outgrows the block gets more, and afterwards they are exchanged for one
// as large as all, so the arena settles at the peak of what calls need, whatever their sizes and order.
type arena struct {
	blocks [][]byte
	unused mem.FreeList
	next   int // the least size of the next block
}

func (a *arena) alloc(size int) (block, offset int, err error) {
	size = mem.RoundUp(size, alignment)
	block, offset, ok := a.unused.Take(size)
	if !ok {
		if err := a.grow(size); err != nil {
			return 0, 0, err
		}
		block, offset, _ = a.unused.Take(size)
	}
	return block, offset, nil
}

func (a *arena) free(block, offset, size int) {
	a.unused.Give(block, offset, mem.RoundUp(size, alignment))
}

func (a *arena) capacity() (size int) {
	for _, block := range a.blocks {
		size += len(block)
	}
	return size
}

func (a *arena) grow(size int) error {
	block, err := mem.Map(mem.RoundUp(max(size, minBlock, a.next, a.capacity()), hugePage))
	if err != nil { // Where address space is limited, the size itself may still be had.
		block, err = mem.Map(mem.RoundUp(size, hugePage))
	}
	if err != nil {
		return errkind.Errorf(errkind.ErrOutOfMemory, "out of memory: cannot get %d bytes for a tensor: %w", size, err)
	}
	mem.PreferHugePages(block)
	a.unused.Give(len(a.blocks), 0, len(block))
	a.blocks = append(a.blocks, block)
	return nil
}

// reset frees every temporary.
func (a *arena) reset() {
	if len(a.blocks) == 1 {
		a.unused.Clear()
		a.unused.Give(0, 0, len(a.blocks[0]))
	} else if len(a.blocks) > 1 {
		a.next = a.capacity()
		a.unmap()
	}
}

func (a *arena) unmap() {
	for _, block := range a.blocks {
		_ = mem.Unmap(block) // It fails only for what was never mapped.
	}
	a.blocks = nil
	a.unused.Clear()
}
