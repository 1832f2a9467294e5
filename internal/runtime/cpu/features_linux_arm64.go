package cpu

import (
	"slices"

	"golang.org/x/sys/unix"
)

// hasBF16 reads the auxiliary vector, since package cpu does not report this feature.
func hasBF16() bool {
	const atHWCAP2, hwcap2BF16 = 26, 1 << 14
	entries, _ := unix.Auxv()
	return slices.ContainsFunc(entries, func(e [2]uintptr) bool { return e[0] == atHWCAP2 && e[1]&hwcap2BF16 != 0 })
}
