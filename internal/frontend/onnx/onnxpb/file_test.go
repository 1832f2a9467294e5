package onnxpb

import (
	"reflect"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/literal"
)

func TestValuesSurviveAFile(t *testing.T) {
	x, y := literal.Ints(dtype.I4, []int64{-8, 7, -1}, 3), literal.Ints(dtype.I4, []int64{2}, 1)
	for _, c := range []struct {
		param format.Param
		value Value
	}{
		{format.Param{}, Value{Tensors: []*literal.Tensor{x}}},
		{format.Param{Sequence: true}, Value{}},
		{format.Param{Sequence: true}, Value{Tensors: []*literal.Tensor{x, y}}},
		{format.Param{Optional: true}, Value{Absent: true}},
		{format.Param{Optional: true}, Value{Tensors: []*literal.Tensor{x}}},
		{format.Param{Optional: true, Sequence: true}, Value{}},
	} {
		data, err := WriteValue(c.value, c.param)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := ReadValue(data, c.param); err != nil || !reflect.DeepEqual(got, c.value) {
			t.Errorf("%+v: got %v, %v; want %v", c.param, got, err, c.value)
		}
	}
}

func TestLiteral(t *testing.T) {
	tensor := func(code int32, dims []int64, numbers ...int32) *Tensor {
		return &Tensor{DataType: &code, Dims: dims, Int32Data: numbers}
	}
	for want, message := range map[string]*Tensor{
		"{1, -2}":              tensor(10, []int64{2}, 0x3c00, 0xc000),
		"{-1, 2, 3}":           tensor(22, []int64{3}, 0x2f, 0x03),
		"{true, false}":        tensor(9, []int64{2}, 2, 0),
		"8 bytes, but has 4":   tensor(6, []int64{2}, 1),
		"have the shape [-1]":  tensor(6, []int64{-1}),
		"shape [1099511627776": tensor(6, []int64{1 << 40, 1 << 40}),
		"strings":              tensor(8, nil),
		"99 is not a known":    tensor(99, nil),
	} {
		x, err := message.Literal()
		if err == nil && x.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, %v; want %s", x, err, want)
		}
	}
}
