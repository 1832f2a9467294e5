package cpu

import (
	"fmt"

	"github.com/tenon/tenon/internal/runtime/mem"
)

const (
	alignment = 64 // a cache line, and the widest vector
	hugePage  = 2 << 20
	// minBlock is generous because address space is free: only the pages below the peak are ever touched.
	minBlock = 64 << 20
)

// An arena places the temporaries of one call at a time.
//
// It is one block of memory. A call that outgrows the block gets more, and afterwards they are exchanged for one
// as large as all, so the arena settles at the peak of what calls need, whatever their sizes and order.
type arena struct {
	blocks [][]byte
	holes  []hole // in order of block and offset, and never adjacent
	clock  int    // counts frees
	next   int    // the least size of the next block
}

type hole struct {
	block, offset, size int
	freed               int // when
}

// alloc takes the smallest hole that is large enough, which leaves untouched memory for last. Among equals it takes
// the one freed most recently, which is the likeliest to be in cache.
func (a *arena) alloc(size int) (block, offset int, err error) {
	size = mem.RoundUp(size, alignment)
	best := -1
	for i := range a.holes {
		if h := &a.holes[i]; h.size >= size && (best < 0 || h.betterThan(&a.holes[best])) {
			best = i
		}
	}
	if best < 0 {
		if err := a.grow(size); err != nil {
			return 0, 0, err
		}
		best = len(a.holes) - 1
	}
	h := &a.holes[best]
	block, offset = h.block, h.offset
	h.offset += size
	if h.size -= size; h.size == 0 {
		a.remove(best)
	}
	return block, offset, nil
}

func (h *hole) betterThan(other *hole) bool {
	return h.size < other.size || h.size == other.size && h.freed > other.freed
}

func (h *hole) touches(next *hole) bool {
	return h.block == next.block && h.offset+h.size == next.offset
}

func (a *arena) free(block, offset, size int) {
	a.clock++
	h := hole{block, offset, mem.RoundUp(size, alignment), a.clock}
	from := 0
	for from < len(a.holes) && (a.holes[from].block < block || a.holes[from].block == block && a.holes[from].offset < offset) {
		from++
	}
	to := from
	if to < len(a.holes) && h.touches(&a.holes[to]) {
		h.size += a.holes[to].size
		to++
	}
	if from > 0 && a.holes[from-1].touches(&h) {
		from--
		h.offset, h.size = a.holes[from].offset, h.size+a.holes[from].size
	}
	// There are few holes, and slices.Replace takes longer to decide how to move them than these loops to do it.
	switch to - from {
	case 0:
		a.holes = append(a.holes, h)
		for i := len(a.holes) - 1; i > from; i-- {
			a.holes[i] = a.holes[i-1]
		}
	case 2:
		a.remove(from)
	}
	a.holes[from] = h
}

func (a *arena) remove(i int) {
	for ; i+1 < len(a.holes); i++ {
		a.holes[i] = a.holes[i+1]
	}
	a.holes = a.holes[:i]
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
		return fmt.Errorf("out of memory: cannot get %d bytes for a tensor: %w", size, err)
	}
	mem.PreferHugePages(block)
	a.holes = append(a.holes, hole{block: len(a.blocks), size: len(block)})
	a.blocks = append(a.blocks, block)
	return nil
}

// reset frees every temporary.
func (a *arena) reset() {
	if len(a.blocks) == 1 {
		a.holes = append(a.holes[:0], hole{size: len(a.blocks[0])})
	} else if len(a.blocks) > 1 {
		a.next = a.capacity()
		a.unmap()
	}
}

func (a *arena) unmap() {
	for _, block := range a.blocks {
		_ = mem.Unmap(block) // It fails only for what was never mapped.
	}
	a.blocks, a.holes = nil, a.holes[:0]
}
