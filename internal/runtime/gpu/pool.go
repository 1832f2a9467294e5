// Package gpu is what the GPU drivers share: pools of device memory, the constants of an executable and the temporaries
// of a stream, and records of runs of work by which a driver knows that it can replay a command buffer or a graph.
package gpu

import (
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// Source is where a pool gets its blocks: device memory, or staging memory that the host can address.
type Source struct {
	Align    int // of every buffer's offset and extent: a power of two
	MinBlock int // smaller buffers share blocks of this size
	// Separate gives each buffer a new block of its own size, so that a memory checker sees a kernel overrun it.
	Separate bool
	// New makes a block. Its handle and its mapping, if it has one, become each buffer's Memory and Host.
	New    func(size int) (handle any, host []byte, err error)
	Delete func(handle any)
}

// extent is how much of a block a buffer takes. An empty one takes some, so that it too can be bound.
func (s *Source) extent(size int) int { return mem.RoundUp(max(size, 1), s.Align) }

// blockNumbers tells blocks apart across pools and for all time, so that no Run matches one whose memory has gone.
var blockNumbers atomic.Int32

type block struct {
	handle any
	host   []byte
	size   int
	used   bool // since the last Reset
}

// A Pool cuts buffers from blocks for one stream, or for an executable's constants. It is not safe for concurrent use.
//
// After Reset, the same calls put buffers in the same places, so that the runs that use them can be replayed.
type Pool struct {
	Source
	blocks map[int]*block
	order  []int // the blocks' numbers, ascending
	unused mem.FreeList
	size   int64 // of all blocks
	grew   bool  // since the last Reset
}

// Alloc makes b a buffer with any content.
func (p *Pool) Alloc(b *hal.Buffer, size int) error {
	if p.take(b, size) {
		return nil
	}
	if p.grow(p.generous(size)) != nil {
		p.drop(func(b *block) bool { return !b.used }) // Queued work may still need the others, even if they are free.
		if err := p.grow(p.extent(size)); err != nil {
			return err
		}
	}
	p.take(b, size)
	return nil
}

func (p *Pool) take(b *hal.Buffer, size int) bool {
	number, offset, ok := p.unused.Take(p.extent(size))
	if !ok {
		return false
	}
	from := p.blocks[number]
	from.used, *b = true, hal.Buffer{Size: size, Block: number, Offset: offset, Memory: from.handle}
	if from.host != nil {
		b.Host = from.host[offset:][:size:size]
	}
	return true
}

// generous is the size of a new block: up to an eighth more than is asked, for tensors that grow from call to call.
func (p *Pool) generous(size int) int {
	if p.Separate {
		return p.extent(size)
	}
	return max(p.MinBlock, mem.RoundUp(p.extent(size), max(1<<bits.Len(uint(size))>>4, 1)))
}

func (p *Pool) grow(size int) error {
	handle, host, err := p.New(size)
	if err != nil {
		return err
	}
	if p.blocks == nil {
		p.blocks = map[int]*block{}
	}
	number := int(blockNumbers.Add(1))
	p.blocks[number], p.order, p.grew = &block{handle: handle, host: host, size: size}, append(p.order, number), true
	p.size += int64(size)
	p.unused.Give(number, 0, size)
	return nil
}

// drop deletes the blocks that are spare and hold no buffer.
func (p *Pool) drop(spare func(*block) bool) {
	maps.DeleteFunc(p.blocks, func(number int, b *block) bool {
		if !spare(b) || !p.unused.TakeBlock(number, b.size) {
			return false
		}
		p.size -= int64(b.size)
		p.Delete(b.handle)
		return true
	})
	p.order = slices.DeleteFunc(p.order, func(number int) bool { return p.blocks[number] == nil })
}

func anyBlock(*block) bool { return true }

// Free gives a buffer's memory to those that are allocated later.
func (p *Pool) Free(b *hal.Buffer) {
	if !p.Separate {
		p.unused.Give(b.Block, b.Offset, p.extent(b.Size))
	}
}

// Reset frees every buffer, once the device has finished with them. A pool that had to grow gives up the blocks that
// were of no use.
func (p *Pool) Reset() {
	if p.grew {
		p.drop(func(b *block) bool { return !b.used })
	}
	p.grew = false
	p.unused.Clear()
	for _, number := range p.order {
		p.blocks[number].used = false
		p.unused.Give(number, 0, p.blocks[number].size)
	}
	if p.Separate {
		p.drop(anyBlock)
	}
}

// Close deletes every block, once the device has finished with them. The pool may be used again.
func (p *Pool) Close() {
	p.Reset()
	p.drop(anyBlock)
}

// A Heap holds the buffers that outlive calls, for hal.Device's Allocate and Release. It is safe for concurrent use.
type Heap struct {
	mu   sync.Mutex
	pool Pool
}

// NewHeap returns an empty heap.
func NewHeap(s Source) *Heap { return &Heap{pool: Pool{Source: s}} }

// Allocate makes b a buffer with any content.
func (h *Heap) Allocate(b *hal.Buffer, size int) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pool.take(b, size) {
		return nil
	}
	h.pool.drop(anyBlock) // The empty blocks are all too small.
	return h.pool.Alloc(b, size)
}

// Release frees a buffer that the device has finished with.
func (h *Heap) Release(b *hal.Buffer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pool.Free(b)
}

// Trim deletes the blocks that hold no buffer. A driver calls it when an executable closes or memory runs out.
func (h *Heap) Trim() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pool.drop(anyBlock)
}
