//go:build !amd64 && !arm64 && !arm

package cpu

func detect() map[string]bool { return nil }
