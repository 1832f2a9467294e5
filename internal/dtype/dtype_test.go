package dtype

import (
	"math"
	"testing"
)

func TestGreatestFloats(t *testing.T) {
	for typ, want := range map[Type]float64{
		F4E2M1FN: 6, F6E2M3FN: 7.5, F6E3M2FN: 28, F8E3M4: 15.5, F8E4M3: 240, F8E4M3FN: 448, F8E4M3FNUZ: 240,
		F8E4M3B11FNUZ: 30, F8E5M2: 57344, F8E5M2FNUZ: 57344, F8E8M0FNU: 0x1p127, F16: 65504, BF16: 0x1.fep127,
		F32: math.MaxFloat32, F64: math.MaxFloat64,
	} {
		if got := typ.MaxFloat(); got != want {
			t.Errorf("%v: got %g, want %g", typ, got, want)
		}
	}
}

func TestEveryNarrowFloatRoundTrips(t *testing.T) {
	for _, typ := range All() {
		if !typ.IsNarrowFloat() {
			continue
		}
		for bits := range uint64(1) << typ.Bits() {
			x := typ.Decode(bits)
			if got := typ.Encode(x); got != bits && (!math.IsNaN(x) || !math.IsNaN(typ.Decode(got))) {
				t.Fatalf("%v: %#x is %g, which encodes as %#x", typ, bits, x, got)
			}
		}
	}
}

func TestRounding(t *testing.T) {
	for _, c := range []struct {
		typ     Type
		x, want float64
	}{
		{F16, 2049, 2048}, {F16, 2051, 2052}, {F16, 65519, 65504}, {F16, 65520, math.Inf(1)}, {F16, 0x1p-25, 0},
		{F8E4M3FN, 464, 448}, {F4E2M1FN, -100, -6}, {F4E2M1FN, 0.75, 1}, {F8E8M0FNU, 5, 4},
	} {
		if got := c.typ.Decode(c.typ.Encode(c.x)); got != c.want {
			t.Errorf("%g as %v: got %g, want %g", c.x, c.typ, got, c.want)
		}
	}
}

func TestPackedLength(t *testing.T) {
	for typ, want := range map[Type]int{I2: 2, U4: 3, F6E2M3FN: 5, Bool: 5, F16: 10, C128: 80} {
		if got := typ.Bytes(5); got != want {
			t.Errorf("5 of %v: got %d bytes, want %d", typ, got, want)
		}
	}
}
