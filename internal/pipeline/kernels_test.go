package pipeline_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/hlo"
	"github.com/tenon/tenon/internal/literal"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/target/llvm"
)

const f32 = dtype.F32

var c = dim.Const[int]

// at pairs up values of m and n.
func at(sizes ...int) []dim.Bindings {
	var all []dim.Bindings
	for pair := range slices.Chunk(sizes, 2) {
		all = append(all, dim.Bindings{m: c(pair[0]), n: c(pair[1])})
	}
	return all
}

func (g graph) matmul(t dtype.Type, x, y *hlo.Value) *hlo.Value {
	return g.Dot(t, 2, x, []int{0, 2}, y, []int{2, 1})
}

// conv keeps the size of x, over the stride.
func (g graph) conv(x *hlo.Value, outputs, groups int, stride int64, taps ...int) *hlo.Value {
	padding := map[int]int{}
	for i, k := range taps {
		padding[2+i] = k / 2
	}
	weights := g.weights(f32, slices.Concat(dim.Shape{c(outputs), x.Shape[1].Div(c(groups))}, dim.Static(taps...))...)
	return g.Conv(f32, g.padded(x, 0, padding), weights, int64(groups), slices.Repeat([]int64{stride}, len(taps)), slices.Repeat([]int64{1}, len(taps)))
}

func (g graph) relu(x *hlo.Value) *hlo.Value { return g.Map(hlo.Max, x, g.f32(0)) }

// quantised returns I16 weights that are spread as those of a quantised layer are.
func (g graph) quantised(shape ...int) *hlo.Value {
	x := literal.New(dtype.I8, shape...)
	for i := range x.Len() {
		x.SetFloat(i, 30*g.NormFloat64())
	}
	return g.Convert(g.Const(x), dtype.I16)
}

// attention has m queries and n keys, in two heads that lie side by side.
func (g graph) attention(size int, mask func(scores *hlo.Value) *hlo.Value) *hlo.Value {
	q, k, v := g.input(f32, m, c(2), c(size)), g.input(f32, n, c(2), c(size)), g.input(f32, n, c(2), c(size))
	scores := g.Mul(g.Dot(f32, 3, q, []int{1, 0, 3}, k, []int{2, 0, 3}), g.f32(0.3))
	y := g.Dot(f32, 3, g.softmax(mask(scores), 2), []int{0, 1, 3}, v, []int{3, 0, 2})
	return g.Reshape(g.Transpose(y, 1, 0, 2), dim.Shape{m, c(2 * size)})
}

var attentionSizes = at(0, 5, 5, 0, 1, 1, 1, 200, 3, 97, 4, 6, 15, 17, 16, 96, 33, 193, 270, 300)

// Each case is a structure that the compiler treats specially: what it must become, and sizes on every side of its tiles.
var structures = []struct {
	name       string
	build      func(g graph) *hlo.Value
	dispatches string
	sizes      []dim.Bindings
}{
	{"layer norm and softmax", func(g graph) *hlo.Value {
		x := g.input(f32, m, n)
		centred := g.Sub(x, g.Div(g.reduced(hlo.Add, x, 1), g.Size(f32, n)))
		return g.softmax(g.Div(centred, g.Map(hlo.Sqrt, g.Add(g.reduced(hlo.Add, g.Mul(centred, centred), 1), g.f32(1)))), 1)
	}, "reduction", slices.Concat(testSizes, at(2, 63, 2, 64, 3, 200))},

	{"large weights with a costly epilogue", func(g graph) *hlo.Value {
		y := g.Mul(g.matmul(f32, g.input(f32, m, c(301)), g.weights(f32, c(301), c(150))), g.f32(0.05))
		return g.Add(g.Mul(y, g.Map(hlo.Erf, y)), g.input(f32, m, c(150)))
	}, "contraction", at(0, 0, 1, 0, 2, 0, 5, 0, 6, 0, 7, 0, 13, 0, 400, 0)},

	{"a transposed input in several chunks", func(g graph) *hlo.Value {
		return g.relu(g.matmul(f32, g.input(f32, m, n), g.Transpose(g.input(f32, c(70), n), 1, 0)))
	}, "contraction", at(7, 0, 1, 1, 5, 127, 6, 256, 7, 257, 300, 600)},

	{"integers with zero points", func(g graph) *hlo.Value {
		centred := func(x, zero *hlo.Value) *hlo.Value {
			return g.Sub(g.Convert(x, dtype.I16), g.BroadcastTo(g.Convert(zero, dtype.I16), x.Shape))
		}
		x := centred(g.input(dtype.U8, m, c(602)), g.input(dtype.U8))
		return g.matmul(dtype.I32, x, centred(g.weights(dtype.I8, c(602), c(221)), g.weights(dtype.I8, c(221))))
	}, "map contraction", at(0, 0, 1, 0, 2, 0, 6, 0, 13, 0)},

	{"bytes, with a few weights that would overflow a pair", func(g graph) *hlo.Value {
		x := g.Convert(g.input(dtype.U8, m, c(132)), dtype.I16)
		return g.matmul(dtype.I32, g.Sub(x, g.Convert(g.input(dtype.U8), dtype.I16)), g.quantised(132, 1021))
	}, "map contraction", at(0, 0, 1, 0, 2, 0, 5, 0, 13, 0)},

	{"a convolution of signed bytes", func(g graph) *hlo.Value {
		x := g.Convert(g.Transpose(g.input(dtype.I8, c(1), m, n, c(24)), 0, 3, 1, 2), dtype.I16)
		x = g.padded(g.Sub(x, g.Builder.Int(dtype.I16, -100)), 0, map[int]int{2: 1, 3: 1})
		return g.Conv(dtype.I32, x, g.quantised(40, 12, 3, 3), 2, []int64{1, 2}, []int64{1, 1})
	}, "map contraction", at(1, 1, 5, 7)},

	{"a depthwise convolution of bytes", func(g graph) *hlo.Value {
		x := g.Convert(g.input(dtype.U8, c(1), c(9), m, n), dtype.I16)
		return g.Conv(dtype.I32, g.padded(x, 0, map[int]int{2: 1, 3: 1}), g.quantised(9, 1, 3, 3), 9, []int64{1, 1}, []int64{1, 1})
	}, "map reduction", at(1, 1, 5, 17)},

	{"weights of four bits, with a scale for each block", func(g graph) *hlo.Value {
		w := g.Convert(g.weights(dtype.I4, c(1030), c(3), c(96)), f32)
		w = g.Reshape(g.Mul(w, g.Broadcast(g.weights(f32, c(1030), c(3)), w.Shape, []int{0, 1})), dim.Static(1030, 288))
		return g.matmul(f32, g.input(f32, m, c(288)), g.Transpose(w, 1, 0))
	}, "contraction", at(1, 0, 2, 0, 7, 0)},

	{"weights in half precision", func(g graph) *hlo.Value {
		return g.matmul(f32, g.input(f32, m, c(100)), g.Convert(g.weights(dtype.F16, c(100), c(45)), f32))
	}, "contraction", at(1, 0, 7, 0)},

	{"one-hot rows", func(g graph) *hlo.Value {
		shape := dim.Shape{m, c(12)}
		hot := g.Map(hlo.Eq, g.Broadcast(g.input(dtype.I32, m), shape, []int{0}), g.Iota(dtype.I32, shape, 1))
		return g.matmul(f32, g.Convert(hot, f32), g.weights(f32, c(12), c(20)))
	}, "map", at(0, 0, 50, 0)},

	{"an inverted residual block", func(g graph) *hlo.Value {
		x := g.conv(g.input(f32, c(2), c(3), m, n), 12, 1, 2, 3, 3)
		y := g.relu(g.conv(g.relu(g.conv(g.relu(g.conv(x, 40, 1, 1, 1, 1)), 40, 40, 1, 3, 3)), 40, 40, 1, 5, 5))
		return g.Reduce(hlo.Add, g.Add(x, g.conv(y, 12, 1, 1, 1, 1)), 2, 3)
	}, "map contraction contraction reduction reduction contraction reduction", at(0, 4, 1, 1, 5, 14, 3, 16, 9, 18, 4, 51)},

	{"Winograd along two axes", func(g graph) *hlo.Value {
		x := g.conv(g.input(f32, c(2), c(4), m, n), 36, 1, 1, 1, 1)
		return g.conv(g.relu(g.conv(x, 36, 1, 1, 3, 3)), 5, 1, 1, 1, 1)
	}, "contraction transform contraction transform contraction", at(0, 4, 1, 1, 3, 4, 5, 8, 13, 14)},

	{"Winograd along one axis, from and to row-major order", func(g graph) *hlo.Value {
		return g.relu(g.conv(g.input(f32, m, c(40), n), 32, 1, 1, 5))
	}, "transform contraction transform", at(0, 4, 1, 1, 2, 3, 1, 4, 3, 37)},

	{"attention", func(g graph) *hlo.Value {
		return g.attention(15, func(s *hlo.Value) *hlo.Value { return s })
	}, "attention", attentionSizes},

	{"causal attention", func(g graph) *hlo.Value {
		return g.attention(32, func(s *hlo.Value) *hlo.Value {
			return g.Select(g.Map(hlo.Le, g.Iota(dtype.I32, s.Shape, 2), g.Iota(dtype.I32, s.Shape, 1)), s, g.f32(math.Inf(-1)))
		})
	}, "attention", attentionSizes},

	{"attention where some queries are masked from every key", func(g graph) *hlo.Value {
		return g.attention(8, func(s *hlo.Value) *hlo.Value {
			seen := g.Map(hlo.Lt, g.Iota(dtype.I32, s.Shape, 2), g.Broadcast(g.input(dtype.I32, m), s.Shape, []int{1}))
			return g.Add(s, g.Select(seen, g.f32(0), g.f32(-math.MaxFloat32)))
		})
	}, "attention", attentionSizes},

	{"attention with zeros for a query that sees nothing", func(g graph) *hlo.Value {
		scores := g.matmul(f32, g.input(f32, m, c(8)), g.input(f32, c(8), n))
		seen := g.Map(hlo.Lt, g.Iota(dtype.I32, scores.Shape, 1), g.Broadcast(g.input(dtype.I32, m), scores.Shape, []int{0}))
		weights := g.softmax(g.Select(seen, scores, g.f32(math.Inf(-1))), 1)
		return g.matmul(f32, g.Select(g.Map(hlo.Ne, weights, weights), g.f32(0), weights), g.input(f32, n, c(5)))
	}, "attention", attentionSizes},

	{"attention with a mask whose size has another name", func(g graph) *hlo.Value {
		sides := g.BroadcastAll(g.matmul(f32, g.input(f32, c(19), c(8)), g.input(f32, c(8), n)), g.input(f32, m))
		return g.matmul(f32, g.softmax(g.Add(sides[0], sides[1]), 1), g.input(f32, n, c(5)))
	}, "attention", at(1, 1, 1, 20, 20, 20, 0, 0)},

	{"a convolution of dequantised tensors", func(g graph) *hlo.Value {
		x := g.Convert(g.Transpose(g.input(dtype.U8, c(1), m, n, c(16)), 0, 3, 1, 2), f32)
		x = g.padded(g.Mul(g.Sub(x, g.f32(7)), g.f32(0.1)), 0, map[int]int{2: 1, 3: 1})
		w := g.Convert(g.weights(dtype.I8, dim.Static(40, 16, 3, 3)...), f32)
		w = g.Mul(w, g.Broadcast(g.weights(f32, c(40)), w.Shape, []int{0}))
		return g.Conv(f32, x, w, 1, []int64{1, 1}, []int64{1, 1})
	}, "map contraction", at(1, 1, 5, 7)},

	{"a narrow product of bytes, whose weights are folded", func(g graph) *hlo.Value {
		return g.matmul(dtype.I32, g.Convert(g.input(dtype.U8, m, c(64)), dtype.I16), g.Const(literal.Ints(dtype.I16, slices.Repeat([]int64{-128, 3, 5, 127, -9}, 256), 64, 20)))
	}, "contraction", at(1, 0, 7, 0)},

	{"pooling and joining between quantisers", func(g graph) *hlo.Value {
		dequantised := func(scale float64) *hlo.Value {
			return g.Mul(g.Sub(g.Convert(g.input(dtype.I8, m, n), f32), g.f32(-3)), g.f32(scale))
		}
		x := g.padded(g.Concat(0, dequantised(0.37), dequantised(0.5)), math.Inf(-1), map[int]int{1: 1})
		x = g.Reduce(hlo.Max, g.Reshape(x, dim.Shape{c(2), m, n.Plus(2)}), 0)
		return g.Convert(g.Add(g.Map(hlo.RoundEven, g.Div(x, g.f32(0.37))), g.f32(-3)), dtype.I8)
	}, "reduction", at(0, 3, 1, 1, 9, 30)},

	{"the first few of a sort", func(g graph) *hlo.Value {
		order := g.Argsort([]*hlo.Value{g.input(dtype.I32, m, n)}, 1, func(a, b []*hlo.Value) *hlo.Value { return g.Map(hlo.Lt, a[0], b[0]) })
		return g.SliceAxis(order, 1, dim.Zero, dim.Min(n, c(5)))
	}, "sort", at(0, 3, 2, 0, 1, 1, 2, 5, 3, 6, 3, 200)},

	{"convolutions to one channel and to three", func(g graph) *hlo.Value {
		x := g.conv(g.input(f32, c(1), c(3), m, n), 20, 1, 1, 9, 9)
		return g.Mul(g.conv(x, 3, 1, 1, 3, 3), g.BroadcastTo(g.conv(x, 1, 1, 1, 3, 3), x.Shape.With(1, c(3))))
	}, "map contraction map reduction contraction", at(1, 1, 5, 19)},

	{"a recurrence", func(g graph) *hlo.Value {
		xs, w, zero := g.input(f32, c(9), c(4), c(32)), g.input(f32, c(32), c(32)), g.Builder.Int(dtype.I32, 0)
		return g.While([]*hlo.Value{zero, w, g.input(f32, c(4), c(32)), xs},
			func(v []*hlo.Value) *hlo.Value { return g.Map(hlo.Lt, v[0], g.Builder.Int(dtype.I32, 9)) },
			func(v []*hlo.Value) []*hlo.Value {
				h := g.bounded(g.matmul(f32, v[2], g.Map(hlo.Tanh, v[1])))
				rows := g.Update(v[3], g.Reshape(h, dim.Static(1, 4, 32)), v[0], zero, zero)
				return []*hlo.Value{g.Add(v[0], g.Builder.Int(dtype.I32, 1)), v[1], h, rows}
			})[3]
	}, "map contraction map", at(0, 0)},
}

func TestStructures(t *testing.T) {
	for _, s := range structures {
		t.Run(s.name, func(t *testing.T) {
			g := newGraph(1)
			f := g.Finish(s.build(g))
			holdToReference(t, f, g.Rand, s.sizes...)
			if got := dispatches(compileFor(t, export(f), llvm.CPUs[len(llvm.CPUs)-1])); got != s.dispatches {
				t.Errorf("dispatches %q, want %q", got, s.dispatches)
			}
		})
	}
}

// dispatches lists the kinds of kernel in the order of the host program.
func dispatches(m *format.Module) string {
	var kinds []string
	for _, in := range m.Programs[0].Functions[0].Code {
		if in.Op == format.OpDispatch {
			kind, _, _ := strings.Cut(m.Programs[0].Kernels[in.Imm].Name, "_")
			kinds = append(kinds, kind)
		}
	}
	return strings.Join(kinds, " ")
}

// Layers that differ in their weights and in a scalar share one kernel, and still each get their own values.
func TestLayersShareAKernel(t *testing.T) {
	g := newGraph(2)
	x := g.input(f32, m, c(24))
	for layer := range 3 {
		x = g.Map(hlo.Min, g.matmul(f32, x, g.weights(f32, c(24), c(24))), g.f32(float64(layer)))
	}
	f := g.Finish(x)
	holdToReference(t, f, g.Rand, at(7, 0)...)
	if kernels := compileFor(t, export(f), llvm.CPUs[0]).Programs[0].Kernels; len(kernels) != 1 {
		t.Errorf("the kernels are %v, want one", kernels)
	}
}

// A constant under a byte keeps its sign when it moves out of a shared kernel.
func TestSharedKernelsTakeNarrowConstants(t *testing.T) {
	g := newGraph(4)
	var results []*hlo.Value
	for _, value := range []int64{-3, 5} {
		results = append(results, g.Convert(g.Select(g.input(dtype.Bool, m), g.input(dtype.I4, m), g.Builder.Int(dtype.I4, value)), dtype.I32))
	}
	holdToReference(t, g.Finish(results...), g.Rand, at(20, 0)...)
}

// A divisor that is in the code, with a zero among its elements or its idle lanes, spoils no other lane.
func TestDivisionBySmallConstants(t *testing.T) {
	g := newGraph(5)
	var results []*hlo.Value
	for _, divisors := range [][]int64{{3, -2, 0, 5, -1}, {3, -2, 7, 5, 4, 2, 6}} {
		for _, op := range []hlo.Op{hlo.Div, hlo.Rem} {
			y := g.Const(literal.Ints(dtype.I32, divisors, len(divisors)))
			results = append(results, g.Map(op, g.input(dtype.I32, y.Shape...), y))
		}
	}
	holdToReference(t, g.Finish(results...), g.Rand, at(0, 0, 0, 0)...)
}

// The widest variant compiles to its own instructions and links, also where this machine cannot run it.
func TestAVX512Builds(t *testing.T) {
	g := newGraph(3)
	var results []*hlo.Value
	for _, s := range structures {
		results = append(results, s.build(g))
	}
	dir := t.TempDir()
	out, err := pipeline.Compile(t.Context(), export(g.Finish(results...)), pipeline.Options{CPUs: []string{"x86-64-v4"}, DumpIR: dir})
	if err != nil {
		t.Fatal(err)
	}
	dumps, _ := filepath.Glob(filepath.Join(dir, "*.kernels"))
	var code []byte
	for _, dump := range dumps {
		text, err := os.ReadFile(dump)
		if err != nil {
			t.Fatal(err)
		}
		code = append(code, text...)
	}
	for _, op := range []string{"f32x16 = mul_add", "i32x16 = pair_mul_add", "i32x16 = quad_mul_add", "prefetch"} {
		if !bytes.Contains(code, []byte(op)) {
			t.Errorf("no kernel has %q", op)
		}
	}
	if v := out.Programs[0].Variants; len(v) != 1 || v[0].Name != "x86-64-v4" || !slices.Contains(v[0].Features, "avx512f") {
		t.Errorf("got %d variants, the first %s", len(v), v[0].Name)
	}
}

// An attention's weights come from an exponential of its own, which is held here to F32's precision beside a weight of 1.
func TestAttentionWeights(t *testing.T) {
	const queries = 2000
	g := newGraph(6)
	scores := g.matmul(f32, g.input(f32, c(queries), c(2)), g.input(f32, c(2), c(2)))
	f := g.Finish(g.matmul(f32, g.softmax(scores, 1), g.input(f32, c(2), c(2))))
	x, identity := literal.New(f32, queries, 2), literal.Floats(f32, []float64{1, 0, 0, 1}, 2, 2)
	for i := range queries {
		x.SetFloat(2*i, -math.Pow(float64(i)/queries, 4)*120)
	}
	for _, variant := range variants() {
		compiled := compileFor(t, export(f), variant)
		got, err := run(t, load(t, compiled), []*literal.Tensor{x, identity, identity})
		if err != nil || dispatches(compiled) != "attention" {
			t.Fatal(err, dispatches(compiled))
		}
		for i := range queries {
			if want := 1 / (1 + math.Exp(-x.Float(2*i))); !(math.Abs(got[0].Float(2*i)-want) <= 0x1p-23) {
				t.Fatalf("%s: a score of %v beside 0 has the weight %v, want %v", variant.Name, x.Float(2*i), got[0].Float(2*i), want)
			}
		}
	}
}
