package mem

import "golang.org/x/sys/unix"

// installed counts as much swap as memory, since macOS makes its swap as it goes.
func installed() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize") // A failure gives zero.
	return 2 * size
}

// Release gives whole pages of a mapping back to the system. They stay usable, with any content.
func Release(b []byte) { _ = unix.Madvise(b, unix.MADV_FREE) }
