//go:build !linux || !(amd64 || arm64)

package cudatest

import "testing"

// UseStandIn skips the test.
func UseStandIn(t testing.TB) {
	t.Helper()
	t.Skip("the CUDA driver works on linux/amd64 and linux/arm64 only")
}

// Enable skips the test.
func Enable(t testing.TB, _ string) {
	t.Helper()
	UseStandIn(t)
}

// Counter skips the test.
func Counter(t testing.TB, _ string) *int64 {
	t.Helper()
	UseStandIn(t)
	return nil
}
