package mem

import (
	"math"

	"golang.org/x/sys/unix"

	"github.com/tenon/tenon/internal/runtime/procfs"
)

// PreferHugePages asks that a mapping be backed by large pages, where the system has them.
func PreferHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }

// AvoidHugePages asks that a mapping be backed by small pages, even where the system's default is large ones.
func AvoidHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_NOHUGEPAGE) }

// Release gives whole pages of a mapping back to the system. They stay usable, with any content.
func Release(b []byte) { _ = unix.Madvise(b, unix.MADV_DONTNEED) }

func memoryAndSwap() (memory, swap uint64) {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // A failure leaves zeros.
	bytes := func(units float64) uint64 { return uint64(units * float64(info.Unit)) }
	return bytes(float64(info.Totalram)), bytes(float64(info.Totalswap))
}

func installed() uint64 {
	memory, swap := memoryAndSwap()
	return memory + swap
}

func containerLimit() int64 {
	_, swap := memoryAndSwap()
	return procfs.MemoryLimit(int64(swap))
}

// processLimit returns the lower of ulimit -v and ulimit -d.
func processLimit() int64 {
	least := uint64(math.MaxInt64)
	for _, resource := range []int{unix.RLIMIT_AS, unix.RLIMIT_DATA} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			least = min(least, limit.Cur)
		}
	}
	return int64(least)
}

// resident returns the bytes that the process has in memory, less those of files, which the system can take back.
func resident() int64 { return procfs.ResidentPages() * int64(PageSize) }
