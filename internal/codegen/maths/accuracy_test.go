package maths_test

import (
	"flag"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

var (
	effort = flag.Int("effort", 1, "how many times the usual number of arguments TestAccuracy tries")
	sweep  = flag.Bool("sweep", false, "run TestSweep, which takes minutes")
)

// bounds has each function's greatest error in units of the last place, for F32 and for F64.
var bounds = map[hlo.Op][2]float64{
	hlo.Exp: {2, 2}, hlo.Expm1: {1, 1}, hlo.Log: {1.5, 1.5}, hlo.Log1p: {1.5, 1.5}, hlo.Logistic: {3, 3}, hlo.Tanh: {3, 3},
	hlo.Erf: {3, 1.5}, hlo.Erfc: {3, 3}, hlo.Sin: {1.5, 1.5}, hlo.Cos: {1.5, 1.5}, hlo.Tan: {2, 2}, hlo.Atan2: {2, 2},
	hlo.Pow: {1, 1}, hlo.Cbrt: {1, 1},
}

// hardAngles are close to multiples of π/2, for their size.
var hardAngles = []float64{math.Pi, 252.89820861816406, 16367173 * 0x1p72, 45.553093477052, 6381956970095103 * 0x1p797}

// samples returns the edges, and arguments of every size but mostly where the functions are busy.
func samples(o operation, count int) []*literal.Tensor {
	args, random := arguments(o.from, o.op.Arity(), count), rand.New(rand.NewPCG(3, 4))
	reach := math.Ln2 * float64(o.from.Format().Bias+o.from.Format().Mantissa)
	for i := args[0].Len() - count*3/4; i < args[0].Len(); i++ {
		for _, x := range args {
			x.SetFloat(i, (2*random.Float64()-1)*[]float64{1, 4, 30, reach, math.Exp2(70*random.Float64() - 25)}[random.IntN(5)])
		}
		switch x := args[0].Float(i); {
		case o.op == hlo.Pow && i%2 == 0:
			args[0].SetFloat(i, math.Abs(x))
			args[1].SetFloat(i, (2*random.Float64()-1)*reach/math.Log(math.Abs(x)))
		case i%8 == 1:
			args[0].SetFloat(i, math.Round(x)*math.Pi/2)
		}
	}
	for i, x := range hardAngles {
		args[0].SetFloat(args[0].Len()-1-i, x)
	}
	return args
}

// truths returns each result as the sum of two float64s.
func truths(o operation, args []*literal.Tensor) [][2]float64 {
	wide := make([]*literal.Tensor, len(args))
	for k, x := range args {
		wide[k] = operation{hlo.Convert, dtype.F64, o.from}.evaluate(x)
	}
	near := operation{o.op, dtype.F64, dtype.F64}.evaluate(wide...)
	want, known := make([][2]float64, near.Len()), map[[2]float64]*big.Float{}
	for i := range want {
		x, y := wide[0].Float(i), wide[len(wide)-1].Float(i)
		want[i][0] = near.Float(i)
		if ordinary := func(x float64) bool { return x != 0 && x-x == 0 }; o.from == dtype.F64 && ordinary(x) && ordinary(y) && ordinary(want[i][0]) {
			exact := known[[2]float64{x, y}]
			if exact == nil {
				exact = oracle(o.op, x, y)
				known[[2]float64{x, y}] = exact
			}
			if want[i][0], _ = exact.Float64(); ordinary(want[i][0]) {
				want[i][1], _ = sub(exact, number(want[i][0])).Float64()
			}
		}
	}
	return want
}

// distance is the error of a result in units of the last place. A NaN, an infinity and a sign must be right.
func distance(t dtype.Type, got float64, want [2]float64) float64 {
	switch nearest := t.Decode(t.Encode(want[0])); {
	case math.IsNaN(got) && math.IsNaN(nearest), math.IsInf(got, 0) && got == nearest:
		return 0
	case math.IsNaN(got) || math.IsNaN(nearest) || math.Signbit(got) != math.Signbit(nearest):
		return math.Inf(1)
	}
	f := t.Format()
	unit := math.Ldexp(1, int(min(max(math.Logb(want[0]), float64(1-f.Bias)), float64(f.Bias)))-f.Mantissa)
	return math.Abs((got-want[0])/unit - want[1]/unit)
}

func TestAccuracy(t *testing.T) {
	var operations []operation
	for _, op := range slices.Sorted(maps.Keys(bounds)) {
		operations = append(operations, operation{op, dtype.F32, dtype.F32}, operation{op, dtype.F64, dtype.F64})
	}
	args, want := make([][]*literal.Tensor, len(operations)), make([][][2]float64, len(operations))
	for i, o := range operations {
		args[i] = samples(o, []int{50_000, 500}[i%2]**effort+3)
		want[i] = truths(o, args[i])
	}
	test := func(t *testing.T, run runner) {
		t.Helper()
		for i, o := range operations {
			got, worst, at := run(i, args[i]...), 0.0, 0
			for k := range got.Len() {
				if d := distance(o.to, got.Float(k), want[i][k]); d > worst && !o.flushed(t, args[i], k, want[i][k][0]) {
					worst, at = d, k
				}
			}
			report := t.Logf
			if worst > bounds[o.op][i%2] {
				report = t.Errorf
			}
			report("%v: %.2f ULP at (%s, %s): %s for %v", o, worst, args[i][0].Format(at), args[i][o.op.Arity()-1].Format(at), got.Format(at), want[i][at][0])
		}
	}
	onEachMachine(t, operations, test)
	onVulkan(t, func(t *testing.T, run func(operation, ...*literal.Tensor) *literal.Tensor) {
		t.Helper()
		test(t, func(i int, args ...*literal.Tensor) *literal.Tensor { return run(operations[i], args...) })
	})
}

// TestSweep tries every F32 of a magnitude from 2^-6 to 2^7, where the activation functions have their worst cases.
func TestSweep(t *testing.T) {
	if !*sweep {
		t.Skip("needs -sweep")
	}
	var operations []operation
	for _, op := range []hlo.Op{hlo.Exp, hlo.Log, hlo.Logistic, hlo.Tanh, hlo.Erf, hlo.Erfc} {
		operations = append(operations, operation{op, dtype.F32, dtype.F32})
	}
	onEachMachine(t, operations, func(t *testing.T, run runner) {
		t.Helper()
		x := literal.New(dtype.F32, 1<<16)
		for i, o := range operations {
			worst := 0.0
			for first := dtype.F32.Encode(0x1p-6); first < dtype.F32.Encode(0x1p7); first += uint64(x.Len() / 2) {
				for k := range x.Len() {
					x.SetBits(k, first+uint64(k/2)|uint64(k%2)<<31)
				}
				got := run(i, x)
				for k, want := range truths(o, []*literal.Tensor{x}) {
					worst = max(worst, distance(o.to, got.Float(k), want))
				}
			}
			if t.Logf("%v: %.2f ULP", o, worst); worst > bounds[o.op][0] {
				t.Fail()
			}
		}
	})
}

// A power that is converted to an integer must not fall just short.
func TestExactPowersAndRoots(t *testing.T) {
	var bases, exponents, powers, cubes []float64
	for base := 2.0; base < 200; base++ {
		for exponent, power := 1.0, base; power < 1<<24; exponent, power = exponent+1, power*base {
			bases, exponents, powers, cubes = append(bases, base), append(exponents, exponent), append(powers, power), append(cubes, base*base*base)
		}
	}
	var operations []operation
	for _, elem := range []dtype.Type{dtype.F32, dtype.F64} {
		operations = append(operations, operation{hlo.Pow, elem, elem}, operation{hlo.Cbrt, elem, elem})
	}
	onEachMachine(t, operations, func(t *testing.T, run runner) {
		t.Helper()
		for i := 0; i < len(operations); i += 2 {
			tensor := func(xs []float64) *literal.Tensor { return literal.Floats(operations[i].to, xs, len(xs)) }
			if !slices.Equal(run(i, tensor(bases), tensor(exponents)).Data, tensor(powers).Data) {
				t.Errorf("%v is not exact for integers", operations[i])
			}
			if !slices.Equal(run(i+1, tensor(cubes)).Data, tensor(bases).Data) {
				t.Errorf("%v is not exact for cubes", operations[i+1])
			}
		}
	})
}
