//go:build !linux

package mem

// PreferHugePages asks that a mapping be backed by large pages, where the system has them.
func PreferHugePages([]byte) {}

// Only Linux is asked for these. Elsewhere a limit shows when a mapping is refused.

func containerLimit() int64 { return 0 }
func processLimit() int64   { return 0 }
func resident() int64       { return 0 }
