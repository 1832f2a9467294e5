//go:build !linux

package mem

import "math"

// PreferHugePages asks that a mapping be backed by large pages, where the system has them.
func PreferHugePages([]byte) {}

// Installed returns how many bytes of memory and swap the machine has, or more where that is not known.
func Installed() int64 { return math.MaxInt / 2 }
