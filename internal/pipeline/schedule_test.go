package pipeline_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/codegen/cpu"
	"github.com/tenon/tenon/internal/codegen/gpu"
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/passes/legalize"
	"github.com/tenon/tenon/internal/passes/lower"
	"github.com/tenon/tenon/internal/passes/partition"
	"github.com/tenon/tenon/internal/passes/simplify"
	"github.com/tenon/tenon/internal/pipeline"
	host "github.com/tenon/tenon/internal/runtime/cpu"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/testing/graphs"
)

// origins compiles a program as far as source text, and returns what became each dispatch.
func origins(t *testing.T, module *hlo.Module, options pipeline.Options) (all []pipeline.Origin) {
	t.Helper()
	options.SourceOnly = true
	_, err := pipeline.Compile(pipeline.WithOrigins(t.Context(), func(o pipeline.Origin) { all = append(all, o) }), module, options)
	check(t, err)
	return all
}

// contractions returns the schedule of a program's last product on each CPU.
func contractions(t *testing.T, module *hlo.Module, options pipeline.Options) map[string]*cpu.Contraction {
	t.Helper()
	found := map[string]*cpu.Contraction{}
	for _, o := range origins(t, module, options) {
		for name, s := range o.Schedules {
			if product := s.Record.(*cpu.Schedule).Contraction; product != nil {
				found[name] = product
			}
		}
	}
	return found
}

func TestSchedulingChangesNoRegion(t *testing.T) {
	for _, s := range graphs.Structures {
		g := graphs.New(1)
		f := legalize.Func(simplify.FindAttention(simplify.Canonicalize(g.Finish(s.Build(g)))), canon.Rule)
		f = lower.Forests(lower.ForestPolicy{Trees: 1, Rows: 1})(f)
		for step := range partition.Partition(f, partition.Policy{}).Body.All() {
			r := step.Region
			if r == nil {
				continue
			}
			before, describe := r.String(), func() string {
				onCPU, onGPU := cpu.Choose(r, level("x86-64-v3"), nil, ""), gpu.Choose(r, machine.NVIDIA(machine.Ampere, false), nil, "")
				code := fmt.Sprint(cpu.Emit("k", r, onCPU), gpu.Emit("k", r, []*gpu.Schedule{onGPU}).Funcs[0])
				return loops.Describe(r, onCPU) + loops.Describe(r, onGPU) + code
			}
			if first := describe(); r.String() != before || describe() != first {
				t.Errorf("%s: scheduling changed this region, or gave it other code the second time:\n%v", s.Name, r)
			}
		}
	}
}

func TestEachCPUGetsItsOwnDotInstruction(t *testing.T) {
	for name, test := range map[string]struct {
		weights func(g graphs.Graph) *hlo.Value
		want    string
	}{
		"few large weights": {
			func(g graphs.Graph) *hlo.Value { return g.Quantised(256, 64) },
			"arm64-dotprod sdot, arm64-neon smull, x86-64 pmaddwd, x86-64-v3 vpmaddubsw, x86-64-v4 vpmaddubsw, x86-64-v4-vnni vpdpbusd",
		},
		"many large weights": {
			func(g graphs.Graph) *hlo.Value { return g.Convert(g.Weights(dtype.I8, c(256), c(64)), dtype.I16) },
			"arm64-dotprod sdot, arm64-neon smull, x86-64 pmaddwd, x86-64-v3 pmaddwd, x86-64-v4 pmaddwd, x86-64-v4-vnni vpdpbusd",
		},
	} {
		g := graphs.New(1)
		module := graphs.Export(g.Finish(g.MatMul(dtype.I32, g.Convert(g.Input(dtype.U8, m, c(256)), dtype.I16), test.weights(g))))
		found := contractions(t, module, pipeline.Options{CPUs: []string{"x86-64", "x86-64-v3", "x86-64-v4", "x86-64-v4-vnni", "arm64-neon", "arm64-dotprod"}})
		var got []string
		for _, variant := range slices.Sorted(maps.Keys(found)) {
			got = append(got, fmt.Sprint(variant, " ", found[variant].Instruction))
		}
		if got := strings.Join(got, ", "); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestHints(t *testing.T) {
	g := graphs.New(1)
	module := graphs.Export(g.Finish(g.MatMul(f32, g.Input(f32, m, c(64)), g.Weights(f32, c(64), c(256)))))
	height := func(hints map[string]int) int {
		return contractions(t, module, pipeline.Options{CPUs: []string{"x86-64-v3"}, Hints: hints})["x86-64-v3"].Tile.Height
	}
	few := map[string]int{"m": 2}
	if usual, hinted := height(nil), height(few); hinted != 2 || usual <= hinted {
		t.Errorf("tiles have %d rows, and %d where two are likely", usual, hinted)
	}

	compiled, err := pipeline.Compile(t.Context(), module, pipeline.Options{Hints: few})
	check(t, err)
	inputs, wanted := expect(t, module, g.Rand, at(0, 0, 1, 0, 2, 0, 301, 0))
	for i := range inputs {
		got, err := run(t, load(t, compiled), inputs[i])
		check(t, err)
		if problem := differ(got[0], wanted[i][0]); problem != "" {
			t.Error(problem)
		}
	}

	for message, hints := range map[string]map[string]int{`the open sizes of the inputs are ["m"]`: {"rows": 2}, "must be at least 1": {"m": 0}} {
		if _, err := pipeline.Compile(t.Context(), module, pipeline.Options{Hints: hints}); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("the hints %v give %v, want %q", hints, err, message)
		}
	}
}

func TestWinogradIsForCPUsThatWantIt(t *testing.T) {
	g := graphs.New(1)
	module := graphs.Export(g.Finish(g.SameConv(g.Input(f32, c(1), c(64), m, n), 64, 1, 1, 3, 3)))
	for _, test := range []struct {
		options pipeline.Options
		want    bool
	}{{pipeline.Options{}, true}, {pipeline.Options{NoWinograd: true}, false}, {pipeline.Options{Targets: []string{"cuda", "vulkan"}}, false}} {
		got := slices.ContainsFunc(origins(t, module, test.options), func(o pipeline.Origin) bool {
			return strings.HasPrefix(o.Kernel, "transform") || strings.HasPrefix(o.Kernel, "winograd")
		})
		if got != test.want {
			t.Errorf("with %+v, Winograd is used: %v", test.options, got)
		}
	}
}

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

func TestOnlyTensorCoresRoundFactors(t *testing.T) {
	g := graphs.New(1)
	g.Narrow = dtype.F16
	module := graphs.Export(g.Finish(g.MatMul(f32, g.Input(f32, m, c(64)), g.Convert(g.Weights(dtype.F16, c(64), c(64)), f32))))
	var rounding, onTensorCores []string
	for _, o := range origins(t, module, pipeline.Options{Targets: []string{"*"}, CUDA: target.CUDA{Archs: []string{"sm_80"}}}) {
		if strings.Contains(o.Formula, "f16 = convert") {
			rounding = slices.AppendSeq(rounding, maps.Keys(o.Schedules))
		}
		for variant, s := range o.Schedules {
			if s, ok := s.Record.(*gpu.Schedule); ok && s.Contraction != nil && (s.Contraction.Instruction != nil || s.Contraction.Cooperative != nil) {
				onTensorCores = append(onTensorCores, variant)
			}
		}
	}
	slices.Sort(rounding)
	slices.Sort(onTensorCores)
	if want := []string{"cooperative", "cooperative-f16", "sm_80"}; !slices.Equal(rounding, want) || !slices.Equal(onTensorCores, want) {
		t.Errorf("%v round a factor, and %v use tensor cores", rounding, onTensorCores)
	}
}

func TestDecodingReadsKeysOnceForTheirHeads(t *testing.T) {
	g := graphs.New(1)
	all := origins(t, graphs.Export(g.Finish(g.RepeatedKeys())), pipeline.Options{CPUs: []string{"x86-64-v3"}})
	if heads := all[0].Schedules["x86-64-v3"].Record.(*cpu.Schedule).Attention.Decode.Heads; heads.Unroll != 6 {
		t.Errorf("the heads are %v, want tiles of 6", heads)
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

// A short range that starts at a size is known element by element, but no kernel should spell those out.
func TestPositionsStayOneExpression(t *testing.T) {
	g := graphs.New(1)
	x, positions := g.Input(f32, m), g.Add(g.Iota(dtype.I64, dim.Static(48), 0), g.Size(dtype.I64, m))
	f := g.Finish(g.Take(x, 0, g.Map(hlo.Rem, positions, g.Size(dtype.I64, dim.Max(m, dim.One)))))
	holdToReference(t, f, g.Rand, at(1, 0, 7, 0, 100, 0)...)
	for _, o := range origins(t, graphs.Export(f), pipeline.Options{CPUs: []string{"x86-64-v3"}}) {
		if strings.Contains(o.Formula, "choose") {
			t.Errorf("a kernel chooses between positions:\n%s", o.Formula)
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
