package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline"
	host "github.com/tenon/tenon/internal/runtime/cpu"
	"github.com/tenon/tenon/internal/testing/graphs"
)

// Each layout but the first is derived as the module loads, and so are Winograd's weights.
func TestWeightsAreStoredOnce(t *testing.T) {
	g := graphs.New(1)
	y := g.SameConv(g.Input(f32, c(1), c(32), m, n), 32, 1, 1, 3, 3)
	bytes := g.MatMul(dtype.I32, g.Convert(g.Input(dtype.U8, m, c(128)), dtype.I16), g.Quantised(128, 256))
	module := graphs.Export(g.Finish(y, bytes, g.MatMul(f32, g.Input(f32, n, c(64)), g.Weights(f32, c(64), c(96)))))
	compiled, err := pipeline.Compile(t.Context(), module, pipeline.Options{Targets: []string{"*"}})
	check(t, err)
	const model = 4*32*32*9 + 128*256 + 4*64*96
	if stored := len(slices.Concat(compiled.Constants...)); stored < model || stored > model*11/10 {
		t.Errorf("%d programs store %d bytes for %d of weights", len(compiled.Programs), stored, model)
	}
	inputs, wanted := expect(t, module, g.Rand, at(5, 6))
	onEachDevice(t, compiled, func(t *testing.T, loaded *tenon.Module) {
		t.Helper()
		got, err := run(t, loaded, inputs[0])
		check(t, err)
		for i, want := range wanted[0] {
			if problem := differ(got[i], want); problem != "" {
				t.Errorf("result %d: %s", i, problem)
			}
		}
	})
}

// The module stores the weights whole, for VNNI. AVX2's program derives panels that cannot overflow, and the compiler must have
// listed just what that takes from them.
func TestPanelsThatAreDerivedAgreeWithTheirCorrections(t *testing.T) {
	for steps, weights := range map[int64]func(graphs.Graph, ...int) *hlo.Value{1: graphs.Graph.ByChannel, 2: graphs.Graph.Quantised} {
		g := graphs.New(1)
		module := graphs.Export(g.Finish(g.MatMul(dtype.I32, g.Convert(g.Input(dtype.U8, c(70), c(512)), dtype.I16), weights(g, 512, 200))))
		options := pipeline.Options{CPUs: []string{"x86-64-v4-vnni", "x86-64-v3"}}
		if tile := contractions(t, module, options)["x86-64-v3"].Tile; tile.Together != steps || !tile.TransposesCorrections {
			t.Errorf("want %d steps together, and corrections: %+v", steps, tile)
		}
		if !host.Supports(level("x86-64-v3").Requires) {
			continue
		}
		compiled, err := pipeline.Compile(t.Context(), module, options)
		check(t, err)
		compiled.Programs = compiled.Programs[1:]
		inputs, wanted := expect(t, module, g.Rand, at(0, 0))
		got, err := run(t, load(t, compiled), inputs[0])
		check(t, err)
		if problem := differ(got[0], wanted[0][0]); problem != "" {
			t.Errorf("%d steps together: %s", steps, problem)
		}
	}
}

// The first program multiplies these bytes as they are, and a later one by Winograd's transforms of the first one's copy.
func TestTransformsOfAnotherProgramsWeights(t *testing.T) {
	g := graphs.New(1)
	x := g.Convert(g.Transpose(g.Input(dtype.I8, c(1), m, n, c(32)), 0, 3, 1, 2), dtype.I16)
	weights := g.Convert(g.Weights(dtype.I8, dim.Static(32, 32, 3, 3)...), dtype.I16)
	module := graphs.Export(g.Finish(g.Conv(dtype.I32, x, weights, 1, []int64{1, 1}, []int64{1, 1})))
	compiled, err := pipeline.Compile(t.Context(), module, pipeline.Options{CPUs: []string{"x86-64-v4-vnni", "x86-64-v3", "x86-64", "arm64-dotprod"}})
	check(t, err)
	transforms := func(p format.Program) bool { return strings.Contains(fmt.Sprint(p.Variants[0].Arithmetic), "Winograd") }
	if first := slices.IndexFunc(compiled.Programs, transforms); first < 1 {
		t.Fatalf("program %d is the first with transforms", first)
	}
	inputs, wanted := expect(t, module, g.Rand, at(7, 9))
	got, err := run(t, load(t, compiled), inputs[0])
	check(t, err)
	if problem := differ(got[0], wanted[0][0]); problem != "" {
		t.Error(problem)
	}
}

// Encoders with relative positions project a table of positions, which does not depend on the input.
func TestAProductOfWeightsIsDoneOnce(t *testing.T) {
	g := graphs.New(1)
	positions := g.MatMul(f32, g.Weights(f32, c(512), c(256)), g.Weights(f32, c(256), c(256)))
	module := graphs.Export(g.Finish(g.MatMul(f32, g.Input(f32, m, c(512)), positions)))
	if kernels := origins(t, module, pipeline.Options{CPUs: []string{"x86-64-v3"}}); len(kernels) != 1 {
		t.Errorf("there are %d kernels", len(kernels))
	}
}

func TestWeightsThatFitInSixteenBitsAreStoredSo(t *testing.T) {
	for name, test := range map[string]struct {
		from     dtype.Type
		last     float64
		bytesPer int
	}{"bf16": {dtype.BF16, 0x1p-40, 2}, "f16": {dtype.F16, 0x1p-24, 2}, "all but one": {dtype.F16, 0.1, 4}} {
		g := graphs.New(1)
		narrow, weights := graphs.Tensor(g.Rand, test.from, 256, 256), literal.New(f32, 256, 256)
		for i := range weights.Len() {
			weights.SetFloat(i, narrow.Float(i))
		}
		weights.SetFloat(weights.Len()-1, test.last)
		f := g.Finish(g.MatMul(f32, g.Input(f32, m, c(256)), g.Const(weights)))
		holdToReference(t, f, g.Rand, at(1, 0, 7, 0)...)
		if got := len(slices.Concat(compileFor(t, graphs.Export(f), level("x86-64-v3")).Constants...)); got != test.bytesPer*weights.Len() {
			t.Errorf("%s: the weights take %d bytes, want %d each", name, got, test.bytesPer)
		}
	}
}

func TestOnlyColdWeightsArePrefetched(t *testing.T) {
	for layers, cold := range map[int]bool{2: false, 6: true} {
		g := graphs.New(1)
		x := g.Input(f32, m, c(512))
		for range layers {
			x = g.MatMul(f32, g.Bounded(x), g.Weights(f32, c(512), c(512)))
		}
		s := contractions(t, graphs.Export(g.Finish(x)), pipeline.Options{CPUs: []string{"x86-64-v3"}})["x86-64-v3"]
		if (s.Tile.PrefetchWeights != nil) != cold || s.SingleRow.PrefetchWeights != nil {
			t.Errorf("%d MiB of weights: many rows prefetch %v, and one row %v", layers, s.Tile.PrefetchWeights, s.SingleRow.PrefetchWeights)
		}
	}
}
