// Package clangtest is for tests that need more of clang than its oldest supported version has.
package clangtest

import (
	"testing"

	"github.com/tenon/tenon/internal/target/toolchain"
)

// NeedLinking skips a test that links files of C or LLVM IR, or libdevice, where clang cannot.
func NeedLinking(t testing.TB) {
	t.Helper()
	if tools, err := toolchain.Find(); err == nil && !tools.LinksBitcode() {
		t.Skipf("linking needs clang 17 or newer, and this is %s", tools.Version)
	}
}
