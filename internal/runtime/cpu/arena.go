package cpu

import (
	"math"

	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
)

const (
	alignment = 64 // a cache line, and the widest vector
	hugePage  = 2 << 20
	// minBlock is generous where address space is free: only the pages below the peak are ever touched.
	minBlock = min(64<<20, math.MaxInt>>9+1)
	// minRelease is the smallest hole that is worth a system call.
	minRelease = 256 << 10
)

// An arena places the temporaries of one call at a time.
//
// It is one block of memory. A call that outgrows the block gets more, and afterwards they are exchanged for one
// as large as all, so the arena settles at the peak of what calls need, whatever their sizes and order.
//
// The holes between temporaries stay resident, and can come to several times the temporaries themselves, as when a
// loop's state outgrows each hole that it leaves. Whenever that would exceed the budget, their pages are released.
type arena struct {
	blocks []block
	unused mem.FreeList
	next   int // the least size of the next block

	budget     int
	live, peak int  // the bytes in temporaries: now, and at most in this call
	touched    int  // the sum of the blocks' reaches
	resident   int  // an upper bound on the bytes in memory
	unchecked  int  // how much resident has grown since the system was last asked for room
	pressed    bool // the system had none, so this call keeps no holes, and the arena goes after it
}

type block struct {
	memory []byte
	reach  int // the end of the furthest temporary that it has held
}

func (a *arena) alloc(size int) (block, offset int, err error) {
	size = mem.RoundUp(size, alignment)
	block, offset, ok := a.unused.Take(size)
	if !ok {
		if err := a.grow(size); err != nil {
			return 0, 0, hal.NoRoom(size, err)
		}
		block, offset, _ = a.unused.Take(size)
	}
	a.live += size
	a.peak = max(a.peak, a.live)
	if b := &a.blocks[block]; offset+size > b.reach {
		a.touched, b.reach = a.touched+offset+size-b.reach, offset+size
	}
	if growth := min(size, a.touched-a.resident); growth > 0 {
		err = a.admit(size, growth)
	}
	return block, offset, err
}

// admit makes room for a temporary that may add growth bytes to those in memory. It refuses one that the system would
// end the process for touching.
func (a *arena) admit(size, growth int) error {
	if a.resident += growth; a.resident > a.budget || a.pressed {
		a.release()
	}
	if a.unchecked += growth; a.unchecked < mem.Large {
		return nil
	}
	growth, a.unchecked = a.unchecked, 0
	if mem.CheckResident(growth) == nil {
		return nil
	}
	a.pressed = true
	a.release()
	if err := mem.CheckResident(size); err != nil {
		return hal.NoRoom(size, err)
	}
	return nil
}

func (a *arena) free(block, offset, size int) {
	size = mem.RoundUp(size, alignment)
	a.live -= size
	a.unused.Give(block, offset, size)
}

func (a *arena) setBudget(bytes int) {
	if a.budget = bytes; a.resident > bytes {
		a.release()
	}
}

// release gives the pages of the holes back to the system.
func (a *arena) release() {
	a.unused.All(func(block, offset, size int) {
		b := &a.blocks[block]
		from, to := mem.RoundUp(offset, mem.PageSize), min(offset+size, b.reach)&^(mem.PageSize-1)
		if to-from >= minRelease {
			mem.Release(b.memory[from:to])
		}
	})
	a.resident = a.live
}

func (a *arena) capacity() (size int) {
	for _, b := range a.blocks {
		size += len(b.memory)
	}
	return size
}

func (a *arena) grow(size int) error {
	memory, err := mem.MapSparingly(mem.RoundUp(max(size, minBlock, a.next, a.capacity()), hugePage))
	if err != nil { // Where address space is limited, the size itself may still be had.
		memory, err = mem.MapSparingly(mem.RoundUp(size, hugePage))
	}
	if err != nil {
		return err
	}
	mem.PreferHugePages(memory)
	a.unused.Give(len(a.blocks), 0, len(memory))
	a.blocks = append(a.blocks, block{memory: memory})
	return nil
}

// reset frees every temporary.
func (a *arena) reset() {
	a.live, a.peak = 0, 0
	switch {
	case a.pressed:
		a.unmap()
	case len(a.blocks) == 1:
		a.unused.Clear()
		a.unused.Give(0, 0, len(a.blocks[0].memory))
	case len(a.blocks) > 1:
		a.next = a.capacity()
		a.unmap()
	}
}

func (a *arena) unmap() {
	for _, b := range a.blocks {
		_ = mem.Unmap(b.memory) // It fails only for what was never mapped.
	}
	a.blocks, a.touched, a.resident, a.unchecked, a.pressed = nil, 0, 0, 0, false
	a.unused.Clear()
}
