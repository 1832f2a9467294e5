//go:build !linux && !darwin && !windows

package mem

func installed() uint64 { return 0 }

// Release gives whole pages of a mapping back to the system. They stay usable, with any content.
func Release([]byte) {}
