package literal

import (
	"bytes"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
)

func TestPackingPutsTheFirstElementInTheLowBits(t *testing.T) {
	for _, c := range []struct {
		t    dtype.Type
		data []byte
		want []int64
	}{
		{dtype.U4, []byte{0xf1, 0x08}, []int64{1, 15, 8}},
		{dtype.I4, []byte{0xf1, 0x08}, []int64{1, -1, -8}},
		{dtype.U2, []byte{0b11_10_01_00, 0b10}, []int64{0, 1, 2, 3, 2}},
		{dtype.I2, []byte{0b11_10_01_00, 0b10}, []int64{0, 1, -2, -1, -2}},
	} {
		x, want := Unpack(c.t, c.data, len(c.want)), Ints(c.t, c.want, len(c.want))
		if !bytes.Equal(x.Data, want.Data) || !bytes.Equal(x.Packed(), c.data) {
			t.Errorf("%x as %v is %v, and packs to %x; want %v", c.data, c.t, x, x.Packed(), want)
		}
	}
}
