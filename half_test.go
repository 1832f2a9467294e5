package tenon_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon"
)

func TestFloatTensorsRoundToNearestEven(t *testing.T) {
	inf := float32(math.Inf(1))
	values := []float32{-2, 1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x3p-8, 65520, 0x1p-24}
	for _, c := range []struct {
		element tenon.DType
		first   []byte
		want    []float32
	}{
		{tenon.Float16, []byte{0, 0xc0}, []float32{-2, 1, 1 + 0x1p-9, 1 + 0x3p-8, inf, 0x1p-24}},
		{tenon.BFloat16, []byte{0, 0xc0}, []float32{-2, 1, 1, 1 + 0x1p-6, 65536, 0x1p-24}},
		{tenon.Float32, []byte{0, 0, 0, 0xc0}, values},
	} {
		x, err := tenon.NewFloatTensor(c.element, values, 2, 3)
		if err != nil || x.DType() != c.element || !slices.Equal(x.Shape(), []int{2, 3}) || !bytes.HasPrefix(x.Bytes(), c.first) {
			t.Fatalf("got %v and the error %v, want %v[2,3]", x, err, c.element)
		}
		if got, err := tenon.AppendFloats([]float32{7}, x); err != nil || got[0] != 7 || !slices.Equal(got[1:], c.want) {
			t.Errorf("as %v, got %v and the error %v, want 7 and then %v", c.element, got, err, c.want)
		}
		if _, err := tenon.NewFloatTensor(c.element, values, 5); !errors.Is(err, tenon.ErrInvalidInput) {
			t.Errorf("six values of %v in a shape of five gave the error %v", c.element, err)
		}
	}
}

func TestFloatTensorsRefuseOtherTypes(t *testing.T) {
	if _, err := tenon.NewFloatTensor(tenon.Int16, []float32{1}); !errors.Is(err, tenon.ErrInvalidInput) {
		t.Errorf("a tensor of integers gave the error %v", err)
	}
	integers, _ := tenon.NewTensor([]int16{1})
	sequence, _ := tenon.NewSequence(tenon.Float16)
	for _, x := range []*tenon.Tensor{integers, sequence, nil} {
		if values, err := tenon.AppendFloats(nil, x); err == nil {
			t.Errorf("%v was read as %v", x, values)
		}
	}
}
