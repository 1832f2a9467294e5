//go:build !linux

package cpu

// hasBF16 is false outside Linux, so products of BF16 are done in F32 there.
func hasBF16() bool { return false }
