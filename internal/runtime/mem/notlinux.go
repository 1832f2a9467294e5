//go:build !linux

package mem

// PreferHugePages asks that a mapping be backed by large pages, where the system has them.
func PreferHugePages([]byte) {}

// AvoidHugePages asks that a mapping be backed by small pages, as it is by default on other systems than Linux.
func AvoidHugePages([]byte) {}

// Only Linux is asked for these. Elsewhere a limit shows when a mapping is refused.

func containerLimit() int64 { return 0 }
func processLimit() int64   { return 0 }
func resident() int64       { return 0 }
