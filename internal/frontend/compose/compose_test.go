package compose

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// evaluate builds a function and runs it on the inputs.
func evaluate(t *testing.T, build func(b *hlo.Builder) []*hlo.Value, inputs ...*literal.Tensor) []*literal.Tensor {
	t.Helper()
	b, m := hlo.NewBuilder("main", nil), &hlo.Module{}
	if err := hlo.Catch(func() { m.Funcs = append(m.Funcs, b.Finish(build(b)...)) }); err != nil {
		t.Fatal(err)
	}
	results, err := eval.Run(t.Context(), m, "main", inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func TestFFT(t *testing.T) {
	for _, n := range []int{0, 1, 2, 7, 32, 37, 60, 257, 514, 1024} {
		for _, length := range []dim.Expr{dim.Const(n), dim.Size("n")} {
			if n > 60 && !length.IsConst() {
				continue
			}
			t.Run(fmt.Sprint(n, "_", length), func(t *testing.T) { testFFT(t, n, length) })
		}
	}
}

func testFFT(t *testing.T, n int, length dim.Expr) {
	t.Helper()
	re, im := literal.New(dtype.F64, n, 2), literal.New(dtype.F64, n, 2)
	for i := range re.Len() {
		re.SetFloat(i, math.Sin(float64(i*i)))
		im.SetFloat(i, math.Cos(float64(3*i)))
	}
	got := evaluate(t, func(b *hlo.Builder) []*hlo.Value {
		of := hlo.Type{DType: dtype.F64, Shape: dim.Shape{length, dim.Const(2)}}
		x, y := b.Param(of), b.Param(of)
		u, v := FFT(b, x, y, 0, false)
		_, back := FFT(b, u, v, 0, true)
		halfRe, halfIm := RealFFT(b, x, 0)
		return []*hlo.Value{u, v, back, InverseRealFFT(b, halfRe, halfIm, 0, length)}
	}, re, im)
	for i := range re.Len() {
		var want complex128
		for j := range n {
			at := 2*j + i%2
			want += complex(re.Float(at), im.Float(at)) * cmplx.Rect(1, -2*math.Pi*float64(j*(i/2)%n)/float64(n))
		}
		if z := complex(got[0].Float(i), got[1].Float(i)); !(cmplx.Abs(z-want) < 1e-11) {
			t.Fatalf("term %d is %v, want %v", i, z, want)
		}
		if !(math.Abs(got[2].Float(i)-im.Float(i))+math.Abs(got[3].Float(i)-re.Float(i)) < 1e-13) {
			t.Fatalf("the inverses do not restore element %d", i)
		}
	}
}

func ints(x *literal.Tensor) []int64 {
	values := make([]int64, x.Len())
	for i := range values {
		values[i] = x.Int(i)
	}
	return values
}

// The expected words are the known answers of the generators' authors, for a key and a counter of zero.
func TestGenerators(t *testing.T) {
	got := evaluate(t, func(b *hlo.Builder) []*hlo.Value {
		zero := b.Int(dtype.U64, 0)
		threefry, counter := Threefry(b, zero, zero, dtype.U32, dim.Static(2))
		philox, counters := Philox(b, zero, [2]*hlo.Value{zero, zero}, dtype.U32, dim.Static(4))
		_, carried := Philox(b, zero, [2]*hlo.Value{b.Int(dtype.U64, -1), zero}, dtype.U64, dim.Static(3))
		return []*hlo.Value{threefry, counter, philox, counters[0], carried[0], carried[1]}
	})
	for i, want := range [][]int64{{0x6b200159, 0x99ba4efe}, {1}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}, {1}, {1}, {1}} {
		if !slices.Equal(ints(got[i]), want) {
			t.Errorf("result %d is %x, want %x", i, ints(got[i]), want)
		}
	}
}

func TestDistributions(t *testing.T) {
	const n = 10000
	for _, of := range []dtype.Type{dtype.BF16, dtype.F32, dtype.F64} {
		got := evaluate(t, func(b *hlo.Builder) []*hlo.Value {
			seed := b.Int(dtype.U64, 7)
			return []*hlo.Value{Uniform(b, seed, of, dim.Static(n)), Normal(b, seed, of, dim.Static(n))}
		})
		for i, want := range []struct{ mean, square, below float64 }{{0.5, 1.0 / 3, 1}, {0, 1, 6}} {
			var mean, square, most float64
			for j := range n {
				x := got[i].Float(j)
				mean, square, most = mean+x/n, square+x*x/n, max(most, x)
			}
			if !(math.Abs(mean-want.mean) < 0.04 && math.Abs(square-want.square) < 0.04 && most < want.below) {
				t.Errorf("%v: mean %v, mean square %v and maximum %v, want %+v", of, mean, square, most, want)
			}
		}
	}
}

func TestTopK(t *testing.T) {
	x := literal.Floats(dtype.F32, []float64{math.Copysign(0, -1), 3, math.NaN(), 0, 3, -2}, 6)
	got := evaluate(t, func(b *hlo.Builder) []*hlo.Value {
		keys, k := b.Const(x), dim.Const(5)
		return []*hlo.Value{TopK(b, keys, 0, k, true), TopK(b, keys, 0, k, false), TopK(b, TotalOrder(b, keys), 0, k, true)}
	})
	for i, want := range [][]int64{{2, 1, 4, 0, 3}, {5, 0, 3, 1, 4}, {2, 1, 4, 3, 0}} {
		if !slices.Equal(ints(got[i]), want) {
			t.Errorf("result %d is %v, want %v", i, ints(got[i]), want)
		}
	}
}
