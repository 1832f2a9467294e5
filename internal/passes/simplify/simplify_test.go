package simplify

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

var n = dim.Size("n")

// ops lists what is left of a function but its constants.
func ops(f *hlo.Func) string {
	var names []string
	for v := range f.Body.All() {
		if v.Op != hlo.Const && v.Op != hlo.Broadcast {
			names = append(names, v.Op.String())
		}
	}
	return strings.Join(names, " ")
}

func ramp(b *hlo.Builder, t dtype.Type, shape ...int) *hlo.Value {
	x := literal.New(t, shape...)
	for i := range x.Len() {
		x.SetInt(i, int64(1+i%7))
	}
	return b.Const(x)
}

func TestRewrites(t *testing.T) {
	type B = *hlo.Builder
	type V = *hlo.Value
	f32 := func(b B, x float64) V { return b.Float(dtype.F32, x) }
	product := func(b B, x V) V { return b.Dot(x.DType, 2, x, []int{0, 2}, ramp(b, x.DType, 6, 5), []int{2, 1}) }
	perColumn := func(b B, y V) V { return b.BroadcastTo(ramp(b, y.DType, 5), y.Shape) }
	for _, c := range []struct {
		name, want string
		build      func(b B, x V) V
	}{
		{"a shape chain", "reshape", func(b B, x V) V {
			shape := b.Sizes(dtype.I64, x.Shape, 2)
			count := b.Reduce(hlo.Mul, b.Reverse(shape, 0), 0)
			return b.Reshape(x, b.ReadInts(b.Concat(0, b.Reshape(b.Div(count, b.Int(dtype.I64, 2)), dim.Static(1)), b.Sizes(dtype.I64, dim.Static(2), 1))))
		}},
		{"very many parts", "concat concat concat", func(b B, x V) V { return b.Concat(1, slices.Repeat([]V{x}, 5*128+2)...) }},
		{"views that undo each other", "", func(b B, x V) V {
			return b.Transpose(b.Transpose(b.Reshape(b.Reshape(x, dim.Shape{n.Times(6)}), x.Shape), 1, 0), 1, 0)
		}},
		{"a quantiser that undoes a dequantiser", "convert transpose reduce", func(b B, x V) V {
			y := b.Mul(b.Convert(b.Convert(x, dtype.U8), dtype.F32), f32(b, 0.3))
			return b.Convert(b.Map(hlo.RoundEven, b.Div(b.Reduce(hlo.Max, b.Transpose(y, 1, 0), 0), f32(b, 0.3))), dtype.U8)
		}},
		{"a quantiser with another scale", "convert convert mul div round_even convert", func(b B, x V) V {
			y := b.Mul(b.Convert(b.Convert(x, dtype.U8), dtype.F32), f32(b, 0.3))
			return b.Convert(b.Map(hlo.RoundEven, b.Div(y, f32(b, 0.31))), dtype.U8)
		}},
		{"times one", "", func(b B, x V) V { return b.Mul(f32(b, 1), x) }},
		{"plus minus zero", "", func(b B, x V) V { return b.Add(x, f32(b, math.Copysign(0, -1))) }},
		{"plus zero changes minus zero", "add", func(b B, x V) V { return b.Add(x, f32(b, 0)) }},
		{"times zero keeps NaN", "mul", func(b B, x V) V { return b.Mul(x, f32(b, 0)) }},
		{"an exact reciprocal", "mul", func(b B, x V) V { return b.Div(x, f32(b, 8)) }},
		{"an inexact reciprocal", "div", func(b B, x V) V { return b.Div(x, f32(b, 6)) }},
		{"a narrowing is kept", "convert convert", func(b B, x V) V { return b.Convert(b.Convert(x, dtype.F16), dtype.F32) }},
		{"a widening is undone", "", func(b B, x V) V { return b.Convert(b.Convert(x, dtype.F64), dtype.F32) }},
		{"small weights stay small", "convert", func(b B, _ V) V { return b.Convert(ramp(b, dtype.I8, 100, 100), dtype.F32) }},
		{"a batch norm", "dot add", func(b B, x V) V {
			y := product(b, x)
			return b.Mul(b.Add(y, perColumn(b, y)), perColumn(b, y))
		}},
		{"a scale of a product that has another user", "dot mul add", func(b B, x V) V {
			y := product(b, x)
			return b.Add(b.Mul(y, perColumn(b, y)), y)
		}},
		{"a transposed product", "dot", func(b B, x V) V { return b.Transpose(product(b, x), 1, 0) }},
	} {
		b := hlo.NewBuilder("f", canon.Rule)
		f := FoldIntoProducts(b.Finish(c.build(b, b.Param(hlo.Type{DType: dtype.F32, Shape: dim.Shape{n, dim.Const(6)}}))))
		if got := ops(f); got != c.want {
			t.Errorf("%s: got %q, want %q\n%v", c.name, got, c.want, f)
		}
	}
}
