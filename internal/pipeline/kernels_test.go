package pipeline_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/testing/graphs"
)

const f32 = dtype.F32

var (
	c    = dim.Const[int]
	m, n = graphs.M, graphs.N
	at   = graphs.At
)

func TestStructures(t *testing.T) {
	for _, s := range graphs.Structures {
		t.Run(s.Name, func(t *testing.T) {
			g := graphs.New(1)
			f := g.Finish(s.Build(g))
			holdToReference(t, f, g.Rand, s.Sizes...)
			if got := dispatches(compileFor(t, graphs.Export(f), level("x86-64-v3"))); got != s.Dispatches {
				t.Errorf("dispatches %q, want %q", got, s.Dispatches)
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
	g := graphs.New(2)
	x := g.Input(f32, m, c(24))
	for layer := range 3 {
		x = g.Map(hlo.Min, g.MatMul(f32, x, g.Weights(f32, c(24), c(24))), g.F32(float64(layer)))
	}
	f := g.Finish(x)
	holdToReference(t, f, g.Rand, at(7, 0)...)
	if kernels := compileFor(t, graphs.Export(f), machine.CPUs[0]).Programs[0].Kernels; len(kernels) != 1 {
		t.Errorf("the kernels are %v, want one", kernels)
	}
}

// A constant under a byte keeps its sign when it moves out of a shared kernel.
func TestSharedKernelsTakeNarrowConstants(t *testing.T) {
	g := graphs.New(4)
	var results []*hlo.Value
	for _, value := range []int64{-3, 5} {
		results = append(results, g.Convert(g.Select(g.Input(dtype.Bool, m), g.Input(dtype.I4, m), g.Builder.Int(dtype.I4, value)), dtype.I32))
	}
	holdToReference(t, g.Finish(results...), g.Rand, at(20, 0)...)
}

// A divisor that is in the code, with a zero among its elements or its idle lanes, spoils no other lane.
func TestDivisionBySmallConstants(t *testing.T) {
	g := graphs.New(5)
	var results []*hlo.Value
	for _, divisors := range [][]int64{{3, -2, 0, 5, -1}, {3, -2, 7, 5, 4, 2, 6}} {
		for _, op := range []hlo.Op{hlo.Div, hlo.Rem} {
			y := g.Const(literal.Ints(dtype.I32, divisors, len(divisors)))
			results = append(results, g.Map(op, g.Input(dtype.I32, y.Shape...), y))
		}
	}
	holdToReference(t, g.Finish(results...), g.Rand, at(0, 0, 0, 0)...)
}

// The widest variant compiles to its own instructions and links, also where this machine cannot run it.
func TestAVX512Builds(t *testing.T) {
	g := graphs.New(3)
	var results []*hlo.Value
	for _, s := range graphs.Structures {
		results = append(results, s.Build(g))
	}
	dir := t.TempDir()
	out, err := pipeline.Compile(t.Context(), graphs.Export(g.Finish(results...)), pipeline.Options{CPUs: []string{"x86-64-v4"}, DumpIR: dir})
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
	for _, op := range []string{"f32x16 = mul_add", "i32x16 = dot pmaddwd", "i32x16 = dot vpmaddubsw", "prefetch"} {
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
	g := graphs.New(6)
	scores := g.MatMul(f32, g.Input(f32, c(queries), c(2)), g.Input(f32, c(2), c(2)))
	f := g.Finish(g.MatMul(f32, g.Softmax(scores, 1), g.Input(f32, c(2), c(2))))
	x, identity := literal.New(f32, queries, 2), literal.Floats(f32, []float64{1, 0, 0, 1}, 2, 2)
	for i := range queries {
		x.SetFloat(2*i, -math.Pow(float64(i)/queries, 4)*120)
	}
	for _, variant := range variants() {
		compiled := compileFor(t, graphs.Export(f), variant)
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
