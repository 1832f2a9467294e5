package pipeline_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/testing/graphs"
)

// Op by op, 1 + erf(x/√2) would be exactly 0 at -6.5, so the bound on the tail shows that each spelling was recognised.
func TestGeluIsAccurateHoweverItIsSpelled(t *testing.T) {
	erf := func(c float64) func(float64) float64 {
		return func(x float64) float64 { return x * math.Erfc(-x*c) / 2 }
	}
	tanh := func(x float64) float64 { return x / (1 + math.Exp(-2*math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) }
	plusOne := func(g graphs.Graph, f hlo.Op, y *hlo.Value) *hlo.Value { return g.Add(g.Map(f, y), g.F32(1)) }
	for _, test := range []struct {
		name  string
		build func(g graphs.Graph, x *hlo.Value) *hlo.Value
		want  func(float64) float64
	}{
		{"PyTorch's", func(g graphs.Graph, x *hlo.Value) *hlo.Value {
			return g.Mul(g.Mul(x, plusOne(g, hlo.Erf, g.Div(x, g.F32(math.Sqrt2)))), g.F32(0.5))
		}, erf(1 / math.Sqrt2)},
		{"with x halved first", func(g graphs.Graph, x *hlo.Value) *hlo.Value {
			return g.Mul(g.Mul(g.F32(0.5), x), plusOne(g, hlo.Erf, g.Mul(g.F32(1/math.Sqrt2), x)))
		}, erf(1 / math.Sqrt2)},
		{"with a constant of half precision", func(g graphs.Graph, x *hlo.Value) *hlo.Value {
			return g.Mul(x, g.Mul(plusOne(g, hlo.Erf, g.Div(x, g.F32(1.4140625))), g.F32(0.5)))
		}, erf(1 / 1.4140625)},
		{"JAX's with tanh", func(g graphs.Graph, x *hlo.Value) *hlo.Value {
			cubic := g.Add(x, g.Mul(g.F32(0.044715), g.Mul(x, g.Mul(x, x))))
			return g.Mul(x, g.Mul(g.F32(0.5), plusOne(g, hlo.Tanh, g.Mul(g.F32(math.Sqrt(2/math.Pi)), cubic))))
		}, tanh},
		{"with the constants inside the cubic", func(g graphs.Graph, x *hlo.Value) *hlo.Value {
			scale := math.Sqrt(2 / math.Pi)
			return g.Mul(g.Mul(x, g.F32(0.5)), plusOne(g, hlo.Tanh, g.Mul(x, g.Add(g.Mul(g.Mul(x, x), g.F32(0.044715*scale)), g.F32(scale)))))
		}, tanh},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := graphs.New(1)
			module := graphs.Export(g.Finish(test.build(g, g.Input(f32, m))))
			xs := []float64{-6.5, 0, 0x1p-140, 1e-30, -1e-30, 20, -20, -1e4, 1e12, math.MaxFloat32, -math.MaxFloat32, math.Inf(1), math.Inf(-1), math.NaN()}
			for range 200_000 {
				xs = append(xs, 3*g.NormFloat64())
			}
			x := literal.Floats(f32, xs, len(xs))
			for _, variant := range variants(module.Funcs...) {
				results, err := runOn(t, variant, compileFor(t, module, variant), 1, [][]*literal.Tensor{{x}})
				check(t, err)
				got, worst := results[0][0], 0.0
				for i := range x.Len() {
					x, y, want := x.Float(i), got.Float(i), test.want(x.Float(i))
					switch {
					case y == want, math.IsNaN(y) && math.IsNaN(want), variant.Arch == "arm" && math.Abs(x) < 0x1p-126:
					case x < -16, math.IsNaN(want), math.IsInf(want, 0):
						if !(x < 0 && y == 0 && !math.IsNaN(want)) {
							t.Errorf("%s: %v gives %v, want %v", variant.Name, x, y, want)
						}
					default:
						worst = max(worst, math.Abs(y/x-want/x)*0x1p24)
					}
				}
				if t.Logf("%s: %.2f × 2^-24 |x|", variant.Name, worst); !(worst < 2) {
					t.Errorf("%s: that is too far off", variant.Name)
				}
				if tail := got.Float(0) / test.want(-6.5); !(0.5 < tail && tail < 2) {
					t.Errorf("%s: -6.5 gives %v, want about %v", variant.Name, got.Float(0), test.want(-6.5))
				}
			}
		})
	}
}

// The same arithmetic is no GELU where a factor or a constant differs.
func TestWhatOnlyLooksLikeGelu(t *testing.T) {
	g := graphs.New(1)
	x, y := g.Input(f32, m, c(19)), g.Input(f32, m, c(19))
	form := func(f hlo.Op, outer, inner *hlo.Value, scale, one, half float64) *hlo.Value {
		return g.Mul(g.Mul(outer, g.Add(g.Map(f, g.Mul(inner, g.F32(scale))), g.F32(one))), g.F32(half))
	}
	const root = 1 / math.Sqrt2
	holdToReference(t, g.Finish(
		form(hlo.Erf, x, y, root, 1, 0.5), form(hlo.Erf, x, x, -root, 1, 0.5), form(hlo.Erf, x, x, 0.75, 1, 0.5), form(hlo.Erf, y, y, 0.707, 2, 0.5),
		form(hlo.Erf, y, y, 0.708, 1, 0.25), form(hlo.Tanh, x, y, 0.8, 1, 0.5), form(hlo.Tanh, x, x, -3, 1, 0.5), form(hlo.Erf, x, x, root, 1, 0.5),
	), g.Rand, at(5, 0)...)
}
