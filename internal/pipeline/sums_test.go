package pipeline_test

import (
	"flag"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/testing/graphs"
)

var (
	cpuTerms = flag.Int("terms", 4_000_000, "the length of long sums on CPUs")
	gpuTerms = flag.Int("gpu-terms", 40_000, "the length of long sums on GPUs")
)

// longSums each add up the m×n terms of x in one way. Every element of a result is that total, or with scaled, that total
// times the element's place along the last axis, counted from 1.
var longSums = map[string]struct {
	build  func(g graphs.Graph, x *hlo.Value) *hlo.Value
	scaled bool
}{
	"in lanes":         {build: func(g graphs.Graph, x *hlo.Value) *hlo.Value { return g.Reduce(hlo.Add, x, 0, 1) }},
	"across the grain": {build: func(g graphs.Graph, x *hlo.Value) *hlo.Value { return g.Reduce(hlo.Add, g.Transpose(x, 1, 0), 0, 1) }},
	"down columns":     {func(g graphs.Graph, x *hlo.Value) *hlo.Value { return g.Reduce(hlo.Add, columns(g, x, 19), 0) }, true},
	"as a prefix": {build: func(g graphs.Graph, x *hlo.Value) *hlo.Value {
		return g.Reduce(hlo.Max, g.Prefix(hlo.Add, g.Reshape(x, dim.Shape{m.Mul(n)}), 0), 0)
	}},
	"as a product of one row": {func(g graphs.Graph, x *hlo.Value) *hlo.Value { return byOnes(g, 1, columns(g, x, 19)) }, true},
	"as a product":            {func(g graphs.Graph, x *hlo.Value) *hlo.Value { return byOnes(g, 9, columns(g, x, 19)) }, true},
}

// columns returns x's elements down each of some columns, times the column's number.
func columns(g graphs.Graph, x *hlo.Value, count int) *hlo.Value {
	shape := dim.Shape{m.Mul(n), c(count)}
	return g.Mul(g.Broadcast(g.Reshape(x, shape[:1]), shape, []int{0}), g.Add(g.Iota(f32, shape, 1), g.F32(1)))
}

// byOnes multiplies y by rows of ones that the compiler does not know.
func byOnes(g graphs.Graph, rows int, y *hlo.Value) *hlo.Value {
	ones := g.Broadcast(g.Convert(g.Map(hlo.Le, g.Builder.Int(dtype.U8, 0), g.Input(dtype.U8, c(rows))), f32), dim.Shape{c(rows), y.Shape[0]}, []int{0})
	return g.MatMul(f32, ones, y)
}

func TestLongSums(t *testing.T) {
	for name, sum := range longSums {
		t.Run(name, func(t *testing.T) {
			g := graphs.New(1)
			f := g.Finish(sum.build(g, g.Mul(g.Convert(g.Input(dtype.U8, m, n), f32), g.F32(0.1))))
			module := graphs.Export(f)
			hold := func(t *testing.T, terms int, run func([]*literal.Tensor) ([]*literal.Tensor, error)) {
				t.Helper()
				// Equal terms round the same way at each step, and so drift the most.
				for _, trial := range []struct{ width, spread int }{{1000, 1}, {5, 255}} {
					inputs := graphs.Inputs(g.Rand, f, at(1, 1)[0])
					x, want := literal.New(dtype.U8, terms/trial.width, trial.width), 0.0
					for i := range x.Data {
						x.Data[i] = byte(1 + g.IntN(trial.spread))
						want += float64(float32(x.Data[i]) * 0.1)
					}
					inputs[0] = x
					got, err := run(inputs)
					check(t, err)
					for i := range got[0].Len() {
						want := want
						if sum.scaled {
							want *= float64(1 + i%19)
						}
						if e := math.Abs(got[0].Float(i)/want - 1); !(e < 1e-5) {
							t.Fatalf("%v terms: element %d is %v, want %v, an error of %.1e", x.Shape, i, got[0].Float(i), want, e)
						}
					}
				}
			}
			for _, variant := range variants() {
				t.Run(variant.Name, func(t *testing.T) {
					compiled := compileFor(t, module, variant)
					hold(t, *cpuTerms, func(inputs []*literal.Tensor) ([]*literal.Tensor, error) {
						got, err := runOn(t, variant, compiled, 2, [][]*literal.Tensor{inputs})
						return slices.Concat(got...), err
					})
				})
			}
			compiled, err := pipeline.Compile(t.Context(), module, pipeline.Options{Targets: []string{"*"}})
			check(t, err)
			onEachDevice(t, compiled, func(t *testing.T, loaded *tenon.Module) {
				t.Helper()
				hold(t, *gpuTerms, func(inputs []*literal.Tensor) ([]*literal.Tensor, error) { return run(t, loaded, inputs) })
			})
		})
	}
}

// The compensation between blocks must not make a NaN of an infinity, nor move a prefix that adds only zeros.
func TestLongSumsAtTheEdges(t *testing.T) {
	g := graphs.New(1)
	x := g.Input(f32, m, n)
	module := graphs.Export(g.Finish(g.Reduce(hlo.Add, x, 1), g.Prefix(hlo.Add, x, 1)))
	const length = 40_000
	terms := literal.New(f32, 3, length)
	for i := range length {
		terms.SetFloat(i, 1e35)
		terms.SetFloat(2*length+i/10, g.Float64())
	}
	terms.SetFloat(length+3, math.Inf(-1))
	for _, variant := range variants() {
		calls, err := runOn(t, variant, compileFor(t, module, variant), 2, [][]*literal.Tensor{{terms}})
		check(t, err)
		got := calls[0]
		if sums := got[0]; !math.IsInf(sums.Float(0), 1) || !math.IsInf(sums.Float(1), -1) {
			t.Errorf("%s: the sums are %v and %v", variant.Name, sums.Float(0), sums.Float(1))
		}
		for i := 2*length + 1; i < 3*length; i++ {
			if step := got[1].Float(i) - got[1].Float(i-1); step < 0 || terms.Float(i) == 0 && step != 0 {
				t.Fatalf("%s: the term %v moves the prefix by %v", variant.Name, terms.Float(i), step)
			}
		}
	}
}
