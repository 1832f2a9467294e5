package onnx

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/codegen/cpu"
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/pipeline/reference"
)

const experts = 6

// A mixtureModel makes y from the rows x and their scores r, through two of the experts.
type mixtureModel struct {
	name, nodes string
	inIntegers  bool
}

const (
	floatExperts = "const a = f32[6,128,128] ~; const b = f32[6,128,128] ~; "
	blockExperts = `const a = u8[6,128,64] ~; const as = f32[6,128,4] ~; const az = u8[6,128,2] ~; const b = u8[6,128,64] ~; const bs = f32[6,128] ~
		y = com.microsoft.QMoE(x, r, a, as, , b, bs, , , , , az) k=2 block_size=32 activation_type='identity'`
)

var mixtures = []mixtureModel{
	{name: "MoE", nodes: floatExperts + "y = com.microsoft.MoE(x, r, a, , b) k=2"},
	{name: "QMoE", nodes: blockExperts},
	{name: "QMoE in integers", nodes: blockExperts + " accuracy_level=4", inIntegers: true},
	{name: "Gather", nodes: floatExperts + `const k = i64[1] 2; const axes = i64[2] 1 3; s, i = TopK(r, k); column = Unsqueeze(x, axes)
		up = Gather(a, i); h = MatMul(up, column); down = Gather(b, i); each = MatMul(down, h); y = ReduceSum(each, axes) keepdims=0`},
}

func (x mixtureModel) module(t *testing.T) *hlo.Module {
	t.Helper()
	return must(importModel(declaredModel(t, "x=f32[tokens,128] r=f32[tokens,6]", withNoise(x.nodes), "y"), ".", frontend.Options{}))(t)
}

// Two layers must each get their own sizes and experts, though they share their kernels.
func TestMixturesAgreeWithTheReference(t *testing.T) {
	second := "; g = Neg(r); y = com.microsoft.MoE(h, g, b, , a) k=2"
	layers := mixtureModel{name: "two layers", nodes: floatExperts + "h = com.microsoft.MoE(x, r, a, , b) k=2" + second}
	for _, x := range append(mixtures, layers) {
		for _, target := range []string{"cpu", "vulkan", "cuda"} {
			t.Run(x.name+"/"+target, func(t *testing.T) {
				m, bound := x.module(t), 1e-5
				if x.inIntegers && target == "cpu" {
					bound = 2e-2 // Each of two products rounds its activations to 8 bits.
				}
				f, evaluator := loadOn(t, m, target), must(reference.Load(m))(t)
				for _, tokens := range []int{0, 1, 11} {
					inputs := feed{0, tokens, nil, 1}.inputs(t, f)
					got := must(tenon.Values[float32](must(f.Run(t.Context(), inputs...))(t)[0]))(t)
					var errors, squares float64
					for i, want := range must(tenon.Values[float32](must(evaluator.Run(t.Context(), inputs...))(t)[0]))(t) {
						errors, squares = errors+math.Pow(float64(got[i]-want), 2), squares+math.Pow(float64(want), 2)
					}
					if !(errors <= bound*bound*squares) {
						t.Errorf("with %d tokens, the error is %.1e of the norm", tokens, math.Sqrt(errors/squares))
					}
				}
			})
		}
	}
}

func TestExpertsArePackedAsOtherWeightsAre(t *testing.T) {
	for _, c := range []struct {
		model     mixtureModel
		precision machine.Precision
		want      string
	}{
		{mixtures[0], "", "f32 = reduce add"},
		{mixtures[1], "", "f32 = reduce add"},
		{mixtures[1], machine.Int8, "i32 = reduce add"},
		{mixtures[2], "", "i32 = reduce add"},
	} {
		products := 0
		ctx := pipeline.WithOrigins(t.Context(), func(o pipeline.Origin) {
			if !strings.HasPrefix(o.Kernel, "contraction") {
				return
			}
			// A column is found in a panel of 16.
			if products++; !strings.Contains(o.Formula, c.want) || !strings.Contains(o.Formula, "div($i1,16)") {
				t.Errorf("%s at the precision %q has the product\n%s", c.model.name, c.precision, o.Formula)
			}
		})
		must(pipeline.Compile(ctx, c.model.module(t), pipeline.Options{CPUs: []string{"x86-64-v3"}, Precision: c.precision, SourceOnly: true}))(t)
		if products != 2 {
			t.Errorf("%s has %d products, want 2", c.model.name, products)
		}
	}
}

func TestLayersOfExpertsShareKernels(t *testing.T) {
	kernels := func(nodes string) int {
		m := mixtureModel{nodes: floatExperts + nodes}.module(t)
		return len(must(pipeline.Compile(t.Context(), m, pipeline.Options{CPUs: []string{"x86-64-v3"}, SourceOnly: true}))(t).Programs[0].Kernels)
	}
	layers := strings.NewReplacer("(", " = com.microsoft.MoE(", ")", ", a, , b) k=2\n").Replace
	const scores = "const w = f32[128,6] ~; const v = f32[128,6] ~; s = MatMul(x, w); u = MatMul(x, v); "
	if two, three := kernels(scores+layers("h(x, r) y(h, s)")), kernels(scores+layers("g(x, r) h(g, s) y(h, u)")); three != two {
		t.Errorf("two layers have %d kernels, and three have %d", two, three)
	}
}

// Packing cannot transpose a matrix that is gathered, so lanes across its rows would each load from another cache line.
func TestAGatheredMatrixIsReadAlongItsRows(t *testing.T) {
	products := 0
	ctx := pipeline.WithOrigins(t.Context(), func(o pipeline.Origin) {
		if strings.Contains(o.Formula, "16384*$s") {
			products++
			if s := o.Schedules["x86-64-v3"]; slices.ContainsFunc(s.Record.(*cpu.Schedule).Map.Loops, func(a loops.Axis) bool { return a.Lanes > 1 }) {
				t.Errorf("the lanes run across the sums:\n%s", s.Text)
			}
		}
	})
	must(pipeline.Compile(ctx, mixtures[3].module(t), pipeline.Options{CPUs: []string{"x86-64-v3"}, SourceOnly: true}))(t)
	if products != 2 {
		t.Errorf("%d kernels read a gathered matrix, want 2", products)
	}
}
