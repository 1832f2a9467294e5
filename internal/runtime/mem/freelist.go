package mem

// A FreeList is the unused ranges of some numbered blocks of memory. The zero value is empty.
type FreeList struct {
	holes []hole // in order of block and offset, and never adjacent
	clock int    // counts calls of Give
}

type hole struct {
	block, offset, size int
	freed               int // when
}

// Take cuts a range from the smallest hole that is large enough, which leaves untouched memory for last. Among equals
// it takes the one freed most recently, which is the likeliest to be in cache.
func (l *FreeList) Take(size int) (block, offset int, ok bool) {
	best := -1
	for i := range l.holes {
		if h := &l.holes[i]; h.size >= size && (best < 0 || h.betterThan(&l.holes[best])) {
			best = i
		}
	}
	if best < 0 {
		return 0, 0, false
	}
	h := &l.holes[best]
	block, offset = h.block, h.offset
	h.offset += size
	if h.size -= size; h.size == 0 {
		l.remove(best)
	}
	return block, offset, true
}

// TakeBlock takes the whole of a block, and reports whether all of it was free.
func (l *FreeList) TakeBlock(block, size int) bool {
	for i, h := range l.holes {
		if h.block == block && h.size == size {
			l.remove(i)
			return true
		}
	}
	return false
}

// All calls f with each unused range.
func (l *FreeList) All(f func(block, offset, size int)) {
	for _, h := range l.holes {
		f(h.block, h.offset, h.size)
	}
}

// Clear empties the list.
func (l *FreeList) Clear() { l.holes, l.clock = l.holes[:0], 0 }

func (h *hole) betterThan(other *hole) bool {
	return h.size < other.size || h.size == other.size && h.freed > other.freed
}

func (h *hole) touches(next *hole) bool {
	return h.block == next.block && h.offset+h.size == next.offset
}

// Give adds a range to the list.
func (l *FreeList) Give(block, offset, size int) {
	l.clock++
	h := hole{block, offset, size, l.clock}
	from := 0
	for from < len(l.holes) && (l.holes[from].block < block || l.holes[from].block == block && l.holes[from].offset < offset) {
		from++
	}
	to := from
	if to < len(l.holes) && h.touches(&l.holes[to]) {
		h.size += l.holes[to].size
		to++
	}
	if from > 0 && l.holes[from-1].touches(&h) {
		from--
		h.offset, h.size = l.holes[from].offset, h.size+l.holes[from].size
	}
	// There are few holes, and slices.Replace takes longer to decide how to move them than these loops to do it.
	switch to - from {
	case 0:
		l.holes = append(l.holes, h)
		for i := len(l.holes) - 1; i > from; i-- {
			l.holes[i] = l.holes[i-1]
		}
	case 2:
		l.remove(from)
	}
	l.holes[from] = h
}

func (l *FreeList) remove(i int) {
	for ; i+1 < len(l.holes); i++ {
		l.holes[i] = l.holes[i+1]
	}
	l.holes = l.holes[:i]
}
