package pipeline_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/testing/graphs"
)

func skipsZeros(t *testing.T, module *hlo.Module) bool {
	t.Helper()
	return contractions(t, module, pipeline.Options{CPUs: []string{"x86-64-v3"}})["x86-64-v3"].Sparse != nil
}

// Each layer is built twice: after a ReLU, and after an absolute value, which tells the compiler nothing. No input is negative.
func TestSkippingZerosChangesNoBit(t *testing.T) {
	dense := func(depth, columns int, weights dtype.Type) func(graphs.Graph, func(*hlo.Value) *hlo.Value) *hlo.Value {
		return func(g graphs.Graph, rectify func(*hlo.Value) *hlo.Value) *hlo.Value {
			return g.MatMul(f32, rectify(g.Input(f32, m, c(depth))), g.Convert(g.Weights(weights, c(depth), c(columns)), f32))
		}
	}
	for name, build := range map[string]func(graphs.Graph, func(*hlo.Value) *hlo.Value) *hlo.Value{
		"one chunk":                     dense(64, 128, f32),
		"a short last chunk":            dense(208, 96, f32),
		"panels that overlap":           dense(128, 301, f32),
		"weights in half precision":     dense(208, 301, dtype.F16),
		"a sum in blocks, with carries": dense(4608, 128, f32),
		"a costly epilogue": func(g graphs.Graph, rectify func(*hlo.Value) *hlo.Value) *hlo.Value {
			return g.Map(hlo.Erf, g.Bounded(dense(128, 237, f32)(g, rectify)))
		},
		"a window over an image of open width": func(g graphs.Graph, rectify func(*hlo.Value) *hlo.Value) *hlo.Value {
			x := g.Transpose(rectify(g.Input(f32, c(2), c(5), m, c(32))), 0, 3, 1, 2)
			return g.SameConv(x, 64, 1, 2, 3, 3)
		},
		"a strided convolution in groups": func(g graphs.Graph, rectify func(*hlo.Value) *hlo.Value) *hlo.Value {
			x := g.Transpose(rectify(g.Input(f32, c(2), c(3), m, c(96))), 0, 3, 1, 2)
			return g.Conv(f32, x, g.Weights(f32, dim.Static(256, 48, 3, 1)...), 2, []int64{2, 2}, []int64{1, 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, plain := graphs.New(1), graphs.New(1)
			sparse := graphs.Export(g.Finish(build(g, g.Relu)))
			ordinary := graphs.Export(plain.Finish(build(plain, func(x *hlo.Value) *hlo.Value { return plain.Map(hlo.Abs, x) })))
			if !skipsZeros(t, sparse) || skipsZeros(t, ordinary) {
				t.Fatal("only the product after the ReLU should be able to skip zeros")
			}
			var inputs [][]*literal.Tensor
			for _, rows := range []int{1, 7, 49, 261} {
				for _, density := range []float64{0, 0.03, 0.3, 1} {
					x := graphs.Inputs(g.Rand, sparse.Funcs[0], at(rows, 0)[0])[0]
					for i := range x.Len() {
						if x.SetFloat(i, 0); g.Float64() < density {
							x.SetFloat(i, g.ExpFloat64())
						}
					}
					if rows > 1 {
						x.SetFloat(g.IntN(x.Len()), math.Inf(1))
					}
					inputs = append(inputs, []*literal.Tensor{x})
				}
			}
			for _, variant := range variants(sparse.Funcs...) {
				want, err := runOn(t, variant, compileFor(t, ordinary, variant), 1, inputs)
				check(t, err)
				compiled := compileFor(t, sparse, variant)
				if !emulated(variant) {
					holdGuarded(t, sparse, compiled, inputs, want)
				}
				got, err := runOn(t, variant, compiled, 2, inputs)
				check(t, err)
				for i := range inputs {
					if !bytes.Equal(got[i][0].Data, want[i][0].Data) {
						t.Errorf("%s: input %d gives other bits: %s", variant.Name, i, differ(got[i][0], want[i][0]))
					}
				}
			}
		})
	}
}

func TestSkippingZerosKeepsNaN(t *testing.T) {
	for name, weight := range map[string]float64{"a NaN among zeros": 1, "zero times an infinite weight": math.Inf(1)} {
		g := graphs.New(1)
		weights, x := graphs.Tensor(g.Rand, f32, 128, 128), literal.New(f32, 1, 128)
		weights.SetFloat(0, weight)
		module := graphs.Export(g.Finish(g.MatMul(f32, g.Relu(g.Input(f32, m, c(128))), g.Const(weights))))
		if finite := weight == 1; skipsZeros(t, module) != finite {
			t.Errorf("%s: zeros may be skipped just where the weights are finite", name)
		} else if finite {
			x.SetFloat(77, math.NaN())
		}
		for _, variant := range variants(module.Funcs...) {
			got, err := runOn(t, variant, compileFor(t, module, variant), 1, [][]*literal.Tensor{{x}})
			if check(t, err); !math.IsNaN(got[0][0].Float(0)) {
				t.Errorf("%s gives %v on %s", name, got[0][0].Float(0), variant.Name)
			}
		}
	}
}

// Each row of a block has a mask for each chunk of depth, and those must fit on the kernel's stack.
func TestSkippingZerosInADeepProduct(t *testing.T) {
	g := graphs.New(1)
	f := g.Finish(g.MatMul(f32, g.Relu(g.Input(f32, m, c(32768))), g.Weights(f32, c(32768), c(192))))
	s := contractions(t, graphs.Export(f), pipeline.Options{CPUs: []string{"x86-64-v3", "x86-64-v4"}})
	if s["x86-64-v3"].Sparse == nil {
		t.Error("it skips no zeros")
	}
}
