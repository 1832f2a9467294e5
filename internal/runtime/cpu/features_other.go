//go:build !amd64

package cpu

func detect() map[string]bool { return nil }
