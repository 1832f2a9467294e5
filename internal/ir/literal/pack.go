package literal

import "github.com/tenon/tenon/internal/dtype"

// Unpack returns the tensor that data holds in the form of a module's inputs, where elements under a byte
// share one. It keeps data, which must have the right length.
func Unpack(t dtype.Type, data []byte, shape ...int) *Tensor {
	per := t.PerByte()
	if per == 1 {
		return &Tensor{t, shape, data}
	}
	x := New(t, shape...)
	for i := range x.Data {
		x.Data[i] = data[i/per] >> (i % per * t.Bits()) & (1<<t.Bits() - 1)
		if t.Is(dtype.Signed) {
			x.Data[i] = byte(x.Int(i))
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
	for i, element := range x.Data {
		data[i/per] |= element & (1<<bits - 1) << (i % per * bits)
	}
	return data
}
