package pipeline_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/codegen/cpu"
	"github.com/tenon/tenon/internal/codegen/gpu"
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/passes/legalize"
	"github.com/tenon/tenon/internal/passes/lower"
	"github.com/tenon/tenon/internal/passes/partition"
	"github.com/tenon/tenon/internal/passes/simplify"
	"github.com/tenon/tenon/internal/pipeline"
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
