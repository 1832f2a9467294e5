package mem

import (
	"fmt"
	"math"
	"runtime/debug"
	"sync"
)

// Installed returns how many bytes of memory and swap the machine has, or where that is unknown or more than a
// process can address, a bound on the latter.
var Installed = sync.OnceValue(func() int64 {
	if size := installed(); size > 0 {
		return int64(min(size, math.MaxInt/2))
	}
	return math.MaxInt / 2
})

// A Limit is a bound on the memory of the process.
type Limit struct {
	Bytes int64
	Name  string // such as "the machine's memory"
}

// Or returns the lower of l and another limit, of which zero bytes means that there is none.
func (l Limit) Or(bytes int64, name string) Limit {
	if bytes > 0 && bytes < l.Bytes {
		return Limit{bytes, name}
	}
	return l
}

func (l Limit) String() string { return fmt.Sprintf("%s of %d bytes", l.Name, l.Bytes) }

// residentLimit is how much the process can touch before the system ends it.
var residentLimit = sync.OnceValue(func() Limit {
	return Limit{Installed(), "the machine's memory"}.Or(containerLimit(), "the container's memory limit")
})

// Usable returns the least of the limits that the machine, the container and the process have.
var Usable = func() Limit { return residentLimit().Or(processLimit(), "the process's memory limit") }

// Large is the least size that is checked against the system's limits. A check takes some tens of microseconds, and
// filling so much memory about a millisecond.
const Large = 8 << 20

// CheckResident returns an error if the system would end the process for touching size more bytes. It knows of this
// process only, and only on Linux.
func CheckResident(size int) error {
	limit := residentLimit()
	if int64(size) <= limit.Bytes-resident() {
		return nil
	}
	if int64(size) <= limit.Bytes {
		debug.FreeOSMemory() // Earlier outputs may be garbage by now.
	}
	if held := resident(); int64(size) > limit.Bytes-held {
		return fmt.Errorf("beside the %d that the process holds, that is over %v", held, limit)
	}
	return nil
}

// heapGrowth is the most address space that Go's heap asks for beyond the size of an allocation: one of its arenas, and
// as much again to align it.
const heapGrowth = min(128<<20, math.MaxInt>>8+1)

// checkMappable returns an error unless Go's heap could grow by size bytes.
func checkMappable(size int) error {
	probe, err := Map(size + min(size/128+heapGrowth, math.MaxInt-size)) // with the heap's own records
	if err != nil {
		return err
	}
	return Unmap(probe)
}

// CheckHeap returns an error if taking size bytes of Go's heap, and filling them, might end the process. Small sizes pass.
func CheckHeap(size int) error {
	if size < Large {
		return nil
	}
	if err := CheckResident(size); err != nil {
		return err
	}
	return checkMappable(size)
}

// growing is held from a check until its memory is taken, so that two callers do not count on the same address space.
var growing sync.Mutex

// TryUncleared is Uncleared after CheckHeap.
func TryUncleared(size int) ([]byte, error) {
	if size >= Large {
		growing.Lock()
		defer growing.Unlock()
	}
	if err := CheckHeap(size); err != nil {
		return nil, err
	}
	return Uncleared(size), nil
}

// MapSparingly is Map, but refuses a large mapping that would leave Go's heap no room to grow.
func MapSparingly(size int) ([]byte, error) {
	if size < Large {
		return Map(size)
	}
	growing.Lock()
	defer growing.Unlock()
	if err := checkMappable(size); err != nil {
		return nil, err
	}
	return Map(size)
}
