package stablehlo_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/stablehlo/mlir"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline/jit"
)

// evaluate applies a CHLO op to vectors of one type.
func evaluate(t *testing.T, op string, args ...*literal.Tensor) *literal.Tensor {
	t.Helper()
	operands := "%x"
	if len(args) == 2 {
		operands = "%x, %y"
	}
	text := fmt.Sprintf("func.func @main(%%x: %[1]s, %%y: %[1]s) -> %[1]s { %%z = chlo.%s %s : %[1]s return %%z : %[1]s }",
		"tensor<?x"+mlir.Spelling(args[0].DType)+">", op, operands)
	results, err := call(t, device(jit.Reference).open(t, write(t, text)), args[0], args[len(args)-1])
	must(t, err)
	return results[0]
}

func near(got, want, tolerance float64) bool {
	return got == want || math.IsNaN(got) && math.IsNaN(want) || math.Abs(got-want) <= tolerance && !math.IsInf(want, 0)
}

func TestRealFunctions(t *testing.T) {
	points := []float64{math.NaN()}
	for _, x := range []float64{0, 1e-30, 1e-4, 0.09, 0.3, 0.5, 0.75, 0.9990234375, 1, 1.0009765625, 2.5, 19, 89, 1e10, 1e30, math.Inf(1)} {
		points = append(points, x, -x)
	}
	for op, oracle := range map[string]func(float64) float64{
		"asin": math.Asin, "acos": math.Acos, "atan": math.Atan, "asinh": math.Asinh, "acosh": math.Acosh, "atanh": math.Atanh,
		"sinh": math.Sinh, "cosh": math.Cosh, "erf_inv": math.Erfinv,
		"lgamma": func(x float64) float64 { y, _ := math.Lgamma(math.Max(x, -math.MaxFloat64)); return y },
	} {
		for of, precision := range map[dtype.Type]float64{dtype.F32: 1e-6, dtype.F64: 1e-14} {
			x := literal.Floats(of, points, len(points))
			y := evaluate(t, op, x)
			for i := range points {
				want := of.Decode(of.Encode(oracle(x.Float(i))))
				scale := math.Abs(want)
				if op == "lgamma" {
					scale += 1 // it has roots, near which only the absolute error is small
				}
				if !near(y.Float(i), want, precision*scale) {
					t.Errorf("%s(%v) is %v in %v, want %v", op, x.Format(i), y.Format(i), of, want)
				}
			}
		}
	}
}

func TestComplexFunctions(t *testing.T) {
	points := []complex128{0.3 + 0.4i, -2 + 0.5i, -0.7 - 3i, 5 - 1i, 0.5}
	z := literal.New(dtype.C128, len(points))
	for i, point := range points {
		z.SetComplex(i, point)
	}
	for op, oracle := range map[string]func(complex128) complex128{
		"asin": cmplx.Asin, "acos": cmplx.Acos, "atan": cmplx.Atan, "asinh": cmplx.Asinh, "acosh": cmplx.Acosh, "atanh": cmplx.Atanh,
		"sinh": cmplx.Sinh, "cosh": cmplx.Cosh,
	} {
		y := evaluate(t, op, z)
		for i, point := range points {
			if want := oracle(point); !(cmplx.Abs(y.Complex(i)-want) < 1e-13*cmplx.Abs(want)) {
				t.Errorf("%s%v is %v, want %v", op, point, y.Complex(i), want)
			}
		}
	}
}

func TestKnownValues(t *testing.T) {
	const euler, apery = 0.5772156649015329, 1.2020569031595942
	for _, c := range []struct {
		op   string
		args []float64
		want float64
	}{
		{"digamma", []float64{1}, -euler},
		{"digamma", []float64{-0.5}, 2 - euler - 2*math.Ln2},
		{"digamma", []float64{-3}, math.NaN()},
		{"zeta", []float64{2, 1}, math.Pi * math.Pi / 6},
		{"zeta", []float64{3, 0.5}, 7 * apery},
		{"zeta", []float64{1, 2}, math.Inf(1)},
		{"polygamma", []float64{0, 1}, -euler},
		{"polygamma", []float64{1, 0.5}, math.Pi * math.Pi / 2},
		{"polygamma", []float64{2, 1}, -2 * apery},
		{"bessel_i1e", []float64{-1}, -0.5651591039924851 / math.E},
		{"bessel_i1e", []float64{10}, 2670.988303701255 * math.Exp(-10)},
	} {
		var args []*literal.Tensor
		for _, x := range c.args {
			args = append(args, literal.Floats(dtype.F64, []float64{x}, 1))
		}
		if got := evaluate(t, c.op, args...).Float(0); !near(got, c.want, 1e-14) {
			t.Errorf("%s%v is %v, want %v", c.op, c.args, got, c.want)
		}
	}
}
