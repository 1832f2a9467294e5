//go:build !linux && !darwin && !windows

package mem

func installed() uint64 { return 0 }
