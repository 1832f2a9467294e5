//go:build !linux

package mem

// PreferHugePages asks that a mapping be backed by large pages, where the system has them.
func PreferHugePages([]byte) {}
