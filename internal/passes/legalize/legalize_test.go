package legalize_test

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/passes/legalize"
	"github.com/tenon/tenon/internal/passes/simplify"
)

type values = []*hlo.Value

// same holds a legalised function to the original. The first size of each input is symbolic.
func same(t *testing.T, name string, build func(b *hlo.Builder, xs ...*hlo.Value) values, inputs ...*literal.Tensor) {
	t.Helper()
	b := hlo.NewBuilder("main", nil)
	var params values
	for _, x := range inputs {
		params = append(params, b.Param(hlo.Type{DType: x.DType, Shape: dim.Static(x.Shape...).With(0, dim.Size("n"))}))
	}
	f := b.Finish(build(b, params...)...)
	run := func(f *hlo.Func) []*literal.Tensor {
		m := &hlo.Module{Funcs: []*hlo.Func{f}}
		if err := m.Verify(); err != nil {
			t.Fatalf("%s: %v\n%v", name, err, f)
		}
		echo := func(xs []*literal.Tensor) ([]*literal.Tensor, error) { return xs, nil }
		outputs, err := eval.Run(t.Context(), m, "main", inputs, eval.Imports{"echo": echo})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		return outputs
	}
	want := run(f)
	for _, legal := range []*hlo.Func{legalize.Func(f, nil), simplify.Canonicalize(legalize.Func(f, canon.Rule))} {
		requireLegal(t, name, legal)
		for k, got := range run(legal) {
			if !hlo.TypeOf(got).Equal(hlo.TypeOf(want[k])) {
				t.Fatalf("%s: result %d is %v, not %v", name, k, hlo.TypeOf(got), hlo.TypeOf(want[k]))
			}
			for i := range got.Len() {
				if !near(got.DType, got.Complex(i), want[k].Complex(i)) {
					t.Errorf("%s of %v: element %d of result %d is %s, not %s", name, inputs[0].DType, i, k, got.Format(i), want[k].Format(i))
					return
				}
			}
		}
	}
}

func near(t dtype.Type, got, want complex128) bool {
	// An F16 is fine enough that rounding to F32 first can move it by one place.
	tolerance := map[dtype.Type]float64{dtype.F16: 0x1p-10, dtype.F32: 1e-6, dtype.F64: 2e-14}[t.Part()]
	if cmplx.IsInf(want) || cmplx.IsNaN(want) {
		tolerance, got, want = 1e-6, complex(squash(real(got)), squash(imag(got))), complex(squash(real(want)), squash(imag(want)))
	}
	return cmplx.Abs(got-want) <= tolerance*cmplx.Abs(want)
}

// squash maps every float to a finite one of its own.
func squash(x float64) float64 {
	if math.IsNaN(x) {
		return 2
	}
	return math.Atan(x)
}

func requireLegal(t *testing.T, name string, f *hlo.Func) {
	t.Helper()
	isComplex := func(v *hlo.Value) bool { return v.DType.Is(dtype.Complex) }
	isNarrow := func(v *hlo.Value) bool { return kernel.Storage(v.DType) != v.DType }
	for v := range f.Body.All() {
		legal := true
		switch {
		case v.Op == hlo.Real || v.Op == hlo.Imag:
			legal = v.Args[0].Op == hlo.Param || v.Args[0].Op == hlo.Result
		case v.Op == hlo.Import:
			legal = !slices.ContainsFunc(v.Args, func(x *hlo.Value) bool { return isComplex(x) && x.Op != hlo.Complex })
		case v.Op == hlo.Complex || v.Op == hlo.Result && v.Args[0].Op == hlo.Import:
		case !v.Op.Is(hlo.Tuple) && isComplex(v) || slices.ContainsFunc(v.Args, isComplex):
			legal = false
		case v.Op == hlo.Select || v.Op == hlo.Convert || v.Op == hlo.Bitcast:
		case v.Op == hlo.Dot:
			legal = !isNarrow(v) && v.DType != dtype.Bool && v.DType.Holds(v.Args[0].DType) && v.DType.Holds(v.Args[1].DType)
		case v.Op.Is(hlo.Elementwise) || v.Op == hlo.Reduce || v.Op == hlo.Prefix:
			legal = !isNarrow(v.Args[0])
		}
		if !legal {
			t.Fatalf("%s: the %v %v is left in the function", name, v.Op, v)
		}
	}
}

func random(t dtype.Type, seed uint64, shape ...int) *literal.Tensor {
	x, r := literal.New(t, shape...), rand.New(rand.NewPCG(seed, 0))
	for i := range x.Len() {
		switch {
		case t.Is(dtype.Complex):
			x.SetComplex(i, complex(r.NormFloat64()*2, r.NormFloat64()*2))
		case t.Is(dtype.Float):
			x.SetFloat(i, r.NormFloat64()*2)
		default:
			x.SetInt(i, t.Wrap(r.Int64()))
		}
	}
	return x
}

func apply(op hlo.Op) func(b *hlo.Builder, xs ...*hlo.Value) values {
	return func(b *hlo.Builder, xs ...*hlo.Value) values { return values{b.Map(op, xs[:op.Arity()]...)} }
}

func TestElementwise(t *testing.T) {
	for _, elem := range dtype.All() {
		for _, op := range hlo.Ops() {
			if op.Is(hlo.Elementwise) && op.Accepts(elem) && (kernel.Storage(elem) != elem || elem.Is(dtype.Complex)) &&
				!slices.Contains([]hlo.Op{hlo.Select, hlo.Convert, hlo.Bitcast, hlo.Complex}, op) {
				same(t, op.String(), apply(op), random(elem, 1, 200), random(elem, 2, 200))
			}
		}
	}
}

func complexes(zs ...complex128) *literal.Tensor {
	x := literal.New(dtype.C128, len(zs))
	for i, z := range zs {
		x.SetComplex(i, z)
	}
	return x
}

func TestComplexExtremes(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	sizes := complexes(0, 1e300+2e300i, -1e-300+3e-300i, -4, 1e-20+1e-20i, 1e200i, -0.5+1e-200i)
	for _, op := range []hlo.Op{hlo.Abs, hlo.Sign, hlo.Sqrt, hlo.Log, hlo.Log1p} {
		same(t, op.String(), apply(op), sizes)
	}
	infinite := complexes(complex(inf, 1), complex(-inf, 1), complex(1, inf), complex(inf, nan), complex(nan, 1), complex(inf, 0))
	for _, op := range []hlo.Op{hlo.Abs, hlo.Sqrt, hlo.Log, hlo.Exp, hlo.Tanh} {
		same(t, op.String(), apply(op), infinite)
	}
	for _, op := range []hlo.Op{hlo.Expm1, hlo.Tanh, hlo.Tan, hlo.Sin, hlo.Cos} {
		same(t, op.String(), apply(op), complexes(0, 1e-20+1e-21i, 800, 800i, 50+1i, -1-50i))
	}
	same(t, "div", apply(hlo.Div), complexes(1e300+1e300i, 1+1i, 1, complex(inf, inf), 0), complexes(2e300+1e300i, 0, complex(inf, inf), 1i, 0))
	same(t, "pow", apply(hlo.Pow), complexes(0, 0, 1i), complexes(0, 2, 2))
	same(t, "max", apply(hlo.Max), complexes(1+1i, complex(0, nan), 1), complexes(1+2i, 1, complex(nan, 0)))
}

func TestReductions(t *testing.T) {
	for _, elem := range []dtype.Type{dtype.Bool, dtype.I4, dtype.U2, dtype.F8E4M3FN, dtype.BF16, dtype.C64} {
		for _, rows := range []int{0, 5} {
			same(t, "reductions", func(b *hlo.Builder, xs ...*hlo.Value) (ys values) {
				for _, op := range []hlo.Op{hlo.Add, hlo.Mul, hlo.Max, hlo.Min} {
					ys = append(ys, b.Reduce(op, xs[0], 0), b.Prefix(op, xs[0], 0), b.Prefix(op, xs[0], 1))
				}
				for _, result := range []dtype.Type{elem, dtype.F16, dtype.I32, dtype.C128} {
					ys = append(ys, b.Dot(result, 2, xs[0], []int{2, 0}, xs[1], []int{2, 1}))
				}
				return append(ys, b.Iota(elem, dim.Static(20), 0))
			}, random(elem, 1, rows, 3), random(elem, 2, rows, 4))
		}
	}
}

func TestComplexStructure(t *testing.T) {
	same(t, "structure", func(b *hlo.Builder, xs ...*hlo.Value) values {
		z, w, positions := xs[0], xs[1], b.Div(xs[2], b.Int(dtype.I8, 20))
		c := b.Const(random(dtype.C64, 3))
		less := func(x, y values) *hlo.Value { return b.Map(hlo.Lt, b.Map(hlo.Abs, x[1]), b.Map(hlo.Abs, y[1])) }
		horner := func(a, e values) values { return values{b.Add(a[0], e[0]), b.Add(b.Mul(a[1], c), e[1])} }
		ys := values{
			c, b.Fill(c, dim.Static(3)), b.Convert(z, dtype.F16), b.Convert(positions, dtype.C128),
			b.Pad(b.Concat(0, z, b.Reverse(w, 0)), c, dim.Static(1), dim.Static(2), nil),
			b.Select(b.Map(hlo.Lt, z, w), b.Take(z, 0, positions), c),
			b.Argsort(values{positions, z}, 0, less),
			b.Scatter(z, w, hlo.Along(1, 0), nil, positions),
			b.Scatter(z, w, hlo.Along(1, 0), b.Add, positions),
			b.Scatter(z, w, hlo.Along(1, 0), b.Mul, positions),
		}
		ys = append(ys, b.Fold(values{positions, z}, values{b.Int(dtype.I8, 0), c}, []int{0}, horner)...)
		ys = append(ys, b.Import(&format.Import{Name: "echo"}, []hlo.Type{{DType: dtype.C64, Shape: dim.Shape{b.NewSize("m")}}}, b.Mul(z, w))...)
		grown := b.WhileAs([]hlo.Type{{DType: dtype.C64, Shape: dim.Shape{b.NewSize("m")}}}, values{z},
			func(xs values) *hlo.Value { return b.Size(dtype.Bool, dim.Less(xs[0].Shape[0], dim.Const(30))) },
			func(xs values) values { return values{b.Concat(0, b.Mul(xs[0], c), w)} })[0]
		either := b.If(b.Map(hlo.Lt, b.Reduce(hlo.Add, z, 0), c), func() values { return values{z} }, func() values { return values{grown} })[0]
		return append(ys, grown, b.Mul(either, either))
	}, random(dtype.C64, 1, 9), random(dtype.C64, 2, 9), random(dtype.I8, 1, 9))
}

func TestLegalFunctionIsKept(t *testing.T) {
	b := hlo.NewBuilder("main", nil)
	x := b.Convert(b.Param(hlo.Scalar(dtype.F16)), dtype.F32)
	if f := b.Finish(b.Add(x, x)); legalize.Func(f, nil) != f {
		t.Error("a legal function was rebuilt")
	}
}
