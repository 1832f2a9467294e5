package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/tenon/tenon/compiler"
)

func TestThePicture(t *testing.T) {
	t.Setenv("TENON_CACHE", "off")
	var out strings.Builder
	if err := run(t.Context(), &out); errors.Is(err, compiler.ErrNoToolchain) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	// The set meets the real axis from -2 to 0.25, which are at columns 2.5 and 59.6.
	lines := strings.Split(out.String(), "\n")
	if len(lines) != rows+1 || strings.Index(lines[rows/2], "@") != 3 || strings.LastIndex(lines[rows/2], "@") != 59 {
		t.Errorf("it drew\n%s", &out)
	}
}
