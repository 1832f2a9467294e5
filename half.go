package tenon

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format/errkind"
)

// NewFloatTensor returns a tensor of Float16, BFloat16 or Float32 with a copy of values, each rounded to the nearest number of
// that type, and to the even one in a tie. One that is too large becomes an infinity.
func NewFloatTensor(t DType, values []float32, shape ...int) (*Tensor, error) {
	if t != Float16 && t != BFloat16 && t != Float32 {
		return nil, errkind.Errorf(errkind.ErrInvalidInput, "the element type must be f16, bf16 or f32, not %v", t)
	}
	if t == Float32 {
		return NewTensor(slices.Clone(values), shape...)
	}
	if _, err := NewTensor(values, shape...); err != nil {
		return nil, errkind.Errorf(errkind.ErrInvalidInput, "%d values do not make a tensor of type %s", len(values), typeText(t, shape))
	}
	data := make([]byte, 0, 2*len(values))
	for _, x := range values {
		data = binary.LittleEndian.AppendUint16(data, uint16(dtype.Type(t).Encode(float64(x))))
	}
	return NewTensorFromBytes(t, data, shape...)
}

// AppendFloats appends to values the elements of a tensor of Float16, BFloat16 or Float32, which are all exact as float32, and
// returns the longer slice.
func AppendFloats(values []float32, t *Tensor) ([]float32, error) {
	if err := t.readable(); err != nil {
		return values, err
	}
	switch t.DType() {
	case Float32:
		own, err := Values[float32](t)
		return append(values, own...), err
	case Float16, BFloat16:
		values = slices.Grow(values, len(t.array.Data)/2)
		for data := t.array.Data; len(data) > 0; data = data[2:] {
			values = append(values, float32(t.array.DType.Decode(uint64(binary.LittleEndian.Uint16(data)))))
		}
		return values, nil
	}
	return values, fmt.Errorf("the tensor holds %v, not f16, bf16 or f32", t.DType())
}
