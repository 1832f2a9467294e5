package eval_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

type values = []*hlo.Value

// builder adds shorthands for constants.
type builder struct{ *hlo.Builder }

func newBuilder() builder { return builder{hlo.NewBuilder("main", nil)} }

func (b builder) ints(t dtype.Type, ns ...int64) *hlo.Value {
	return b.Const(literal.Ints(t, ns, len(ns)))
}

func (b builder) floats(t dtype.Type, xs ...float64) *hlo.Value {
	return b.Const(literal.Floats(t, xs, len(xs)))
}

// count returns 0, 1, 2... in a shape.
func (b builder) count(t dtype.Type, shape ...int) *hlo.Value {
	return b.Reshape(b.Iota(t, dim.Static(literal.Count(shape)), 0), dim.Static(shape...))
}

func (b builder) run(ctx context.Context, results values, imports eval.Imports, inputs ...*literal.Tensor) ([]*literal.Tensor, error) {
	return eval.Run(ctx, &hlo.Module{Funcs: []*hlo.Func{b.Finish(results...)}}, "main", inputs, imports)
}

func text(x *literal.Tensor) string {
	words := make([]string, x.Len())
	for i := range words {
		words[i] = x.Format(i)
	}
	return strings.Join(words, " ")
}

func TestOps(t *testing.T) {
	b := newBuilder()
	const i4, i8, i32, u8, f32 = dtype.I4, dtype.I8, dtype.I32, dtype.U8, dtype.F32
	nan, inf := math.NaN(), math.Inf(1)
	x := b.count(i32, 2, 3)
	z := b.Map(hlo.Complex, b.floats(f32, 3, 3), b.floats(f32, 4, -4))
	sum := func(a, e values) values { return values{b.Add(b.Mul(a[0], b.Int(i32, 10)), e[0])} }
	less := func(x, y values) *hlo.Value { return b.Map(hlo.Lt, x[0], y[0]) }
	for _, test := range []struct {
		v    *hlo.Value
		want string
	}{
		{b.Div(b.ints(i8, -7, 5, -128), b.ints(i8, 2, 0, -1)), "-3 -1 -128"},
		{b.Map(hlo.Rem, b.ints(i8, -7, 5, -128), b.ints(i8, 2, 0, -1)), "-1 5 0"},
		{b.Map(hlo.Pow, b.ints(i8, 2, -1, 3, 0), b.ints(i8, -1, -3, 5, 0)), "0 -1 -13 1"},
		{b.Add(b.ints(i4, 7, -8), b.ints(i4, 1, -1)), "-8 7"},
		{b.Map(hlo.ShiftRightSigned, b.ints(u8, 128, 128), b.ints(u8, 1, 200)), "192 255"},
		{b.Map(hlo.ShiftRightLogical, b.ints(i4, -1, -1), b.ints(i4, 1, -1)), "7 0"},
		{b.Map(hlo.LeadingZeros, b.ints(i4, 0, 1, -1)), "4 3 0"},
		{b.Add(b.ints(dtype.Bool, 1, 0), b.ints(dtype.Bool, 1, 0)), "true false"},
		{b.Map(hlo.Max, b.floats(f32, nan, 1), b.floats(f32, 1, nan)), "NaN NaN"},
		{b.Add(b.floats(dtype.BF16, 256), b.floats(dtype.BF16, 1)), "256"},
		{b.Map(hlo.Lt, b.Map(hlo.Exp, b.floats(dtype.F64, 709.7, 709.8)), b.floats(dtype.F64, inf, inf)), "true false"},
		{b.Reduce(hlo.Max, b.floats(dtype.F8E8M0FNU, 2, 4), 0), "4"},
		{b.Convert(b.floats(f32, nan, inf, -200, -1.9), i8), "0 127 -128 -1"},
		{b.Convert(b.Convert(b.ints(dtype.I64, 1<<60+1<<36+1), f32), dtype.I64), "1152921642045800448"},
		{b.Bitcast(b.floats(dtype.F4E2M1FN, -6, 1), i4), "-1 2"},
		{b.Map(hlo.Abs, z), "5 5"},
		{b.Reduce(hlo.Min, z, 0), "(3-4i)"},
		{b.Convert(z, i8), "3 3"},
		{b.Transpose(x, 1, 0), "0 3 1 4 2 5"},
		{b.Broadcast(b.count(i32, 2), dim.Static(2, 2), []int{0}), "0 0 1 1"},
		{b.Reverse(x, 1), "2 1 0 5 4 3"},
		{b.Pad(b.ints(i8, 1, 2, 3), b.Int(i8, 9), dim.Static(-1), dim.Static(1), dim.Static(1)), "9 2 9 3 9"},
		{b.Window(b.count(i32, 6), hlo.WindowAttr{{Axis: 0, Stride: 2, Dilation: 3}}, dim.Static(2)), "0 3 2 5"},
		{b.Concat(1, x, b.count(i32, 2, 1)), "0 1 2 0 3 4 5 1"},
		{b.Take(x, 0, b.ints(i8, 9, -4)), "3 4 5 0 1 2"},
		{b.Take(x, 1, b.ints(dtype.U64, -1, 0)), "2 0 5 3"},
		{b.Update(x, b.count(i32, 1, 2), b.Int(i8, 1), b.Int(i8, 7)), "0 1 2 3 0 1"},
		{b.Scatter(b.count(i32, 3), b.ints(i32, 5, 6, 7), hlo.Along(1, 0), b.Add, b.ints(i8, 1, 3, 1)), "0 13 2"},
		{b.Dot(i32, 2, x, []int{1, 2}, b.count(i32, 3, 2), []int{2, 0}), "10 28 13 40"},
		{b.Dot(f32, 1, b.count(f32, 2, 3), []int{0, 1}, b.count(f32, 2, 3), []int{0, 1}), "5 50"},
		{b.Reduce(hlo.Add, b.Fill(b.Float(dtype.BF16, 1), dim.Static(1000)), 0), "1000"},
		{b.Reduce(hlo.Add, b.Fill(b.Float(f32, 0.1), dim.Static(100_000)), 0), "10000"},
		{b.Reduce(hlo.Max, b.count(f32, 2, 0), 1), "-Inf -Inf"},
		{b.Prefix(hlo.Add, x, 0), "0 1 2 3 5 7"},
		{b.Fold(values{x}, values{b.Int(i32, 7)}, []int{0}, sum)[0], "703 714 725"},
		{b.Argsort(values{b.ints(i8, 3, 1, 3, 0)}, 0, less), "3 1 0 2"},
	} {
		if got, ok := eval.Constant(test.v); !ok || text(got) != test.want {
			t.Errorf("%v of %v = %v, want %s", test.v.Op, hlo.TypesOf(test.v.Args), got, test.want)
		}
	}
}

func TestEveryElementwiseOpTakesEveryType(t *testing.T) {
	for _, op := range hlo.Ops() {
		for _, elem := range dtype.All() {
			if !op.Is(hlo.Elementwise) || !op.Accepts(elem) || op == hlo.Select || op == hlo.Convert || op == hlo.Bitcast ||
				op == hlo.Complex && elem.IsNarrowFloat() {
				continue
			}
			b := newBuilder()
			x := b.ints(elem, 0, 1, -1)
			v := b.Map(op, values{x, x}[:op.Arity()]...)
			if got, ok := eval.Constant(v); !ok || !hlo.TypeOf(got).Equal(v.Type) {
				t.Errorf("%v of %v = %v", op, elem, got)
			}
		}
	}
}

func TestConstantDeclines(t *testing.T) {
	b := newBuilder()
	p := b.Param(hlo.Type{DType: dtype.F32, Shape: dim.Shape{dim.Size("n")}})
	forever := b.While(values{b.Int(dtype.I32, 0)}, func(values) *hlo.Value { return b.Int(dtype.Bool, 1) }, func(xs values) values { return xs })
	for name, v := range map[string]*hlo.Value{
		"parameter":    b.Reduce(hlo.Add, p, 0),
		"symbol":       b.Size(dtype.F32, p.Shape[0]),
		"effect":       b.Convert(b.Entropy(), dtype.F32),
		"endless loop": forever[0],
		"huge tensor":  b.Fill(b.Float(dtype.F32, 1), dim.Static(1<<20, 1<<20)),
	} {
		if _, ok := eval.Constant(v); ok {
			t.Errorf("a value with a %s was evaluated", name)
		}
	}
}

func TestLoopsLeaveSharedTensorsAlone(t *testing.T) {
	b := newBuilder()
	const i32 = dtype.I32
	p := b.Param(hlo.Type{DType: i32, Shape: dim.Shape{dim.Size("n")}})
	doubled := b.Add(p, p)
	initial := values{b.Int(i32, 0), p, doubled, doubled}
	types := hlo.TypesOf(initial)
	types[3].Shape = dim.Shape{b.NewSize("length")}
	results := b.WhileAs(types, initial,
		func(xs values) *hlo.Value { return b.Map(hlo.Lt, xs[0], b.Size(i32, p.Shape[0])) },
		func(xs values) values {
			i := b.Reshape(xs[0], dim.Static(1))
			return values{b.Add(xs[0], b.Int(i32, 1)), b.Update(xs[1], i, xs[0]), xs[1], b.Concat(0, xs[3], i)}
		})
	input := literal.Ints(i32, []int64{7, 8, 9}, 3)
	got, err := b.run(t.Context(), append(results, doubled, b.Size(i32, results[3].Shape[0])), nil, input)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"3", "0 1 2", "0 1 9", "14 16 18 0 1 2", "14 16 18", "6", "7 8 9"} {
		if x := append(got, input)[i]; text(x) != want {
			t.Errorf("tensor %d = %v, want %s", i, x, want)
		}
	}
}

func TestErrors(t *testing.T) {
	b := newBuilder()
	n := b.Param(hlo.Scalar(dtype.I32))
	b.Loc = &hlo.Loc{Op: "Gather", Name: "pick", Caller: &hlo.Loc{Op: "Block"}}
	b.Check(b.Map(hlo.Lt, n, b.Int(dtype.I32, 5)), "index {} is too large", n)
	b.Loc = nil
	results := b.Import(&format.Import{Name: "f"}, []hlo.Type{n.Type}, n)
	refusal := errors.New("refused")
	imports := eval.Imports{"f": func([]*literal.Tensor) ([]*literal.Tensor, error) { return nil, refusal }}
	scalar := func(t dtype.Type, n int64) *literal.Tensor { return literal.Ints(t, []int64{n}) }
	for want, input := range map[string]*literal.Tensor{
		"Gather \"pick\": index 7 is too large\n\tcalled from Block": scalar(dtype.I32, 7),
		"input 0 is i8[], not i32[]":                                 scalar(dtype.I8, 1),
		`import "f": refused`:                                        scalar(dtype.I32, 1),
	} {
		if _, err := b.run(t.Context(), results, imports, input); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := b.run(ctx, results, imports, scalar(dtype.I32, 1)); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run gave %v", err)
	}
}
