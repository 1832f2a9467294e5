package pipeline_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/passes/lower"
	"github.com/tenon/tenon/internal/passes/simplify"
	"github.com/tenon/tenon/internal/testing/graphs"
)

// filters returns random ones in rows. After the unpaired taps, each is its own mirror image times its sign, or zero if that is.
func filters(g graphs.Graph, t dtype.Type, count, taps, unpaired int, sign func(filter int) float64) *literal.Tensor {
	w := graphs.Tensor(g.Rand, t, count, taps)
	for filter := range count {
		for i := range (taps - unpaired) / 2 {
			early, late := filter*taps+unpaired+i, filter*taps+taps-1-i
			w.SetFloat(early, w.Float(early)*math.Abs(sign(filter)))
			w.SetFloat(late, w.Float(early)*sign(filter))
		}
	}
	return w
}

func TestLinearPhaseFiltersAreFolded(t *testing.T) {
	evenThenOdd := func(even int) func(int) float64 {
		return func(filter int) float64 { return math.Copysign(1, float64(even-1-filter)) }
	}
	fourier := func(filter int) float64 {
		if filter == 65 || filter == 129 {
			return 0
		}
		return evenThenOdd(65)(filter)
	}
	conv := func(g graphs.Graph, w *literal.Tensor) *hlo.Value {
		x := g.Concat(2, g.Input(f32, c(2), c(1), m), g.Input(f32, c(2), c(1), c(w.Shape[1])))
		return g.Conv(f32, x, g.Convert(g.Const(w.Reshaped(w.Shape[0], 1, w.Shape[1])), f32), 1, []int64{48}, []int64{1})
	}
	onTheLeft := func(g graphs.Graph, w *literal.Tensor) *hlo.Value {
		return g.MatMul(f32, g.Const(w), g.Input(f32, c(w.Shape[1]), m))
	}
	changed := func(position int, to float64) func(graphs.Graph, *literal.Tensor) *hlo.Value {
		return func(g graphs.Graph, w *literal.Tensor) *hlo.Value {
			w.SetFloat(position, to)
			return conv(g, w)
		}
	}
	for _, test := range []struct {
		name                  string
		weights               dtype.Type
		count, taps, unpaired int
		sign                  func(int) float64
		build                 func(graphs.Graph, *literal.Tensor) *hlo.Value
		depth                 int64 // of the folded product
	}{
		{"a Fourier transform with a periodic window", f32, 130, 128, 1, fourier, conv, 65},
		{"a symmetric window", f32, 128, 100, 0, evenThenOdd(64), conv, 50},
		{"a centre tap, and one symmetry", f32, 70, 101, 0, evenThenOdd(0), conv, 51},
		{"fewer even filters than odd ones", f32, 250, 256, 0, evenThenOdd(120), conv, 128},
		{"fewer odd filters than even ones", dtype.F16, 250, 90, 1, evenThenOdd(130), conv, 46},
		{"a cosine transform, on the left", f32, 256, 256, 0, func(filter int) float64 { return float64(1 - filter%2*2) }, onTheLeft, 128},
		{"one tap that breaks the symmetry", f32, 128, 100, 0, evenThenOdd(64), changed(127*100+49, 0.123), 100},
		{"too few filters to pay", f32, 12, 40, 0, evenThenOdd(6), conv, 40},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := graphs.New(1)
			f := g.Finish(test.build(g, filters(g, test.weights, test.count, test.taps, test.unpaired, test.sign)))
			for v := range lower.FoldFilters(simplify.NarrowFactors(simplify.Canonicalize(f))).Body.All() {
				if v.Op == hlo.Dot {
					if depth, _ := v.Args[0].Shape.Pick(v.DepthAxes(0)).Count().Value(); depth != test.depth {
						t.Errorf("the depth is %d, want %d", depth, test.depth)
					}
				}
			}
			holdToReference(t, f, g.Rand, at(0, 0, 1, 0, 333, 0)...)
		})
	}
}
