package simplify

import (
	"math"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
)

// Each finite F16 is found, and neither of its neighbours in F32.
func TestAsF16(t *testing.T) {
	for want := range uint64(1 << 16) {
		x := dtype.F16.Decode(want)
		bits, finite := math.Float32bits(float32(x)), !math.IsInf(x, 0) && !math.IsNaN(x)
		if got, exact := asF16(bits); exact != finite || exact && uint64(got) != want {
			t.Fatalf("%g gives %#x, %v; want %#x", x, got, exact, want)
		}
		for _, neighbour := range []uint32{bits + 1, bits - 1} {
			if _, exact := asF16(neighbour); exact {
				t.Fatalf("%#x is taken for an F16", neighbour)
			}
		}
	}
	for _, x := range []float32{65536, 0x1p-25, 0x3p-25, 1e30} {
		if _, exact := asF16(math.Float32bits(x)); exact {
			t.Errorf("%g is taken for an F16", x)
		}
	}
}
