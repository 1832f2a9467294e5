package mem

import (
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

// PreferHugePages asks that a mapping be backed by large pages, where the system has them.
func PreferHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }

// Installed returns how many bytes of memory and swap the machine has.
var Installed = sync.OnceValue(func() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxInt / 2
	}
	return int64(min(float64(info.Totalram+info.Totalswap)*float64(info.Unit), math.MaxInt/2))
})
