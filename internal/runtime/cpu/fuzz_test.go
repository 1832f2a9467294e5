//go:build linux && amd64

package cpu

import (
	"testing"

	"github.com/tenon/tenon/internal/runtime/mem"
)

// FuzzLoadELF holds the loader to an error, or to an image that holds each of its functions. Nothing is called.
func FuzzLoadELF(f *testing.F) {
	f.Add(link(f, "int x; int *p = &x; int f(void) { return *p; }"))
	f.Add(link(f, "static int g(void) { return 1; } int (*table[])(void) = {g}; int f(void) { return 2; } int h(void) { return f(); }"))
	f.Fuzz(func(t *testing.T, file []byte) {
		image, functions, err := loadELF(file)
		if err != nil {
			return
		}
		for name, function := range functions {
			if offset := function.address - mem.Address(image); offset >= uintptr(len(image)) {
				t.Errorf("%q is at %d in an image of %d bytes", name, offset, len(image))
			}
		}
		if err := mem.Unmap(image); err != nil {
			t.Error(err)
		}
	})
}
