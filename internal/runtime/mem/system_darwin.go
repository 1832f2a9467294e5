package mem

import "golang.org/x/sys/unix"

// installed counts as much swap as memory, since macOS makes its swap as it goes.
func installed() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize") // A failure gives zero.
	return 2 * size
}
