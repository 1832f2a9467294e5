package literal

import "github.com/tenon/tenon/internal/dtype"

// Unpack returns the tensor that data holds in the form of a module's inputs, where elements under a byte
// share one. It keeps data, which must have the right length.
func Unpack(t dtype.Type, data []byte, shape ...int) *Tensor {
	per := t.PerByte()
	if per == 1 {
		return &Tensor{t, shape, data}
	}
	x, bits, signed := New(t, shape...), uint(t.Bits()), t.Is(dtype.Signed)
	for field := range per {
		// A field is shifted to the top of its byte and back, which extends its sign if it has one.
		up, down := (8-bits*uint(field+1))&7, (8-bits)&7
		for i, j := field, 0; i < len(x.Data); i, j = i+per, j+1 {
			if signed {
				x.Data[i] = byte(int8(data[j]<<up) >> down)
			} else {
				x.Data[i] = data[j] << up >> down
			}
		}
	}
	return x
}

// Packed is the inverse of Unpack. The result may be x.Data.
func (x *Tensor) Packed() []byte {
	per, bits := x.DType.PerByte(), x.DType.Bits()
	if per == 1 {
		return x.Data
	}
	data := make([]byte, x.DType.Bytes(x.Len()))
	for field := range per {
		mask, shift := byte(1<<bits-1), uint(field*bits)&7
		for i, j := field, 0; i < len(x.Data); i, j = i+per, j+1 {
			data[j] |= x.Data[i] & mask << shift
		}
	}
	return data
}
