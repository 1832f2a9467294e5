package pipeline_test

import (
	"math"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/testing/cudatest"
	"github.com/tenon/tenon/internal/testing/graphs"
)

// inHalves is a padded convolution by weights of F16.
func inHalves(g graphs.Graph, x *hlo.Value, outputs int, taps ...int) *hlo.Value {
	weights := g.Weights(dtype.F16, append(dim.Shape{c(outputs), x.Shape[1]}, dim.Static(taps...)...)...)
	return g.Conv(f32, g.Padded(x, 0, map[int]int{2: taps[0] / 2, 3: taps[1] / 2}), weights, 1, []int64{1, 1}, []int64{1, 1})
}

// Each of these takes a path of the GPU scheduler that small random graphs do not reach.
func TestGPUSchedules(t *testing.T) {
	const f16 = dtype.F16
	exact := func(g graphs.Graph, shape ...dim.Expr) *hlo.Value { return g.Input(dtype.I8, shape...) }
	for _, test := range []struct {
		name, schedule string // a part of its text for sm_80
		build          func(g graphs.Graph) *hlo.Value
		sizes          []dim.Bindings
	}{
		{"a convolution that copies its padding as zeros", "($i5<16)] Width=128 K=32 Type=f16 AlongDepth=true Vector=8 Async=true", func(g graphs.Graph) *hlo.Value {
			return inHalves(g, g.Transpose(g.Input(f16, c(1), m, n, c(16)), 0, 3, 1, 2), 24, 3, 3)
		}, at(1, 1, 9, 11)},
		{"bands of tiles", "Band=8", func(g graphs.Graph) *hlo.Value {
			return g.MatMul(f32, g.Input(f16, m, c(8)), g.Input(f16, c(8), n))
		}, at(1200, 131, 9, 3)},
		{"halves that are stored eight at once", "Epilogue Vector=8", func(g graphs.Graph) *hlo.Value {
			whole := func(shape ...dim.Expr) *hlo.Value { return g.Map(hlo.Floor, g.Input(f16, shape...)) }
			return g.Convert(g.MatMul(f32, whole(m, c(24)), whole(c(24), c(72))), f16)
		}, at(70, 0)},
		{"bytes on tensor cores", "mma.m16n8k32.u8.s8", func(g graphs.Graph) *hlo.Value {
			return g.MatMul(dtype.I32, g.Convert(g.Input(dtype.U8, m, c(2064)), dtype.I16), g.Quantised(2064, 40))
		}, at(1, 0, 70, 0)},
		{"bytes that lie across the depth", "mma.m16n8k32.s8", func(g graphs.Graph) *hlo.Value {
			return g.MatMul(dtype.I32, g.Transpose(exact(g, c(50), m), 1, 0), exact(g, c(50), c(48)))
		}, at(70, 0)},
		{"a vector by a matrix of halves", "Width=2 Vector=8", func(g graphs.Graph) *hlo.Value {
			return g.MatMul(f32, g.Input(f16, c(2), c(1200)), g.Weights(f16, c(1200), c(40)))
		}, at(0, 0)},
		{"a vector by blocks of four bits", "Integer=", func(g graphs.Graph) *hlo.Value {
			blocks := dim.Static(12, 131, 32)
			perBlock := func(x *hlo.Value) *hlo.Value { return g.Broadcast(x, blocks, []int{0, 1}) }
			weights := g.Sub(g.Convert(g.Weights(dtype.U4, blocks...), f32), perBlock(g.Convert(g.Weights(dtype.U8, blocks[:2]...), f32)))
			weights = g.Reshape(g.Mul(weights, perBlock(g.Weights(f32, blocks[:2]...))), dim.Static(12, 131*32))
			return g.Dot(f32, 2, g.Input(f32, m, c(131*32)), []int{0, 2}, weights, []int{1, 2})
		}, at(1, 0, 3, 0, 5, 0)},
		{"a softmax in registers, with a partial last step", "Held=[2]", func(g graphs.Graph) *hlo.Value {
			return g.Mul(g.Softmax(g.Input(f32, m, c(1100)), 1), g.F32(1100))
		}, at(0, 0, 3, 0)},
		{"a softmax in registers, with no vectors", "Held=[5]", func(g graphs.Graph) *hlo.Value {
			return g.Mul(g.Softmax(g.Input(f32, m, c(131)), 1), g.F32(131))
		}, at(2, 0)},
		{"a softmax in registers, up to a length", "Held=[1 2 4 8 16]", func(g graphs.Graph) *hlo.Value {
			return g.Mul(g.Softmax(g.Input(f32, m, n), 1), g.Size(f32, n))
		}, at(2, 0, 2, 1, 3, 256, 2, 257, 2, 1024, 1, 1025, 2, 2049, 1, 4096, 2, 4097)},
		{"a softmax of vectors in registers, or else in chunks", "Held=[1 2 4] HeldVector=4 Chunked=true", func(g graphs.Graph) *hlo.Value {
			return g.Mul(g.Softmax(g.Reshape(g.Input(f32, c(2), n, c(4)), dim.Shape{c(2), n.Times(4)}), 1), g.Size(f32, n))
		}, at(0, 0, 0, 1, 0, 257, 0, 1024, 0, 1025, 0, 4095, 0, 4096)},
		{"an arg-max in chunks", "Chunked=true", func(g graphs.Graph) *hlo.Value { return g.FirstOfGreatest(g.Input(f32, c(2), n), 1) }, at(0, 0, 0, 5, 0, 9001)},
		{"an arg-max in chunks, with ties", "Chunked=true", func(g graphs.Graph) *hlo.Value { return g.FirstOfGreatest(exact(g, c(20_000)), 0) }, at(0, 0)},
		{"a top-k over several tiles", "Sort", func(g graphs.Graph) *hlo.Value {
			return g.SliceAxis(g.ByTwoKeys(exact(g, m, n), exact(g, m, n)), 1, dim.Zero, dim.Min(n, c(20)))
		}, at(0, 3, 150, 5, 1, 1, 1, 1024, 2, 2100)},
		{"a sort over several tiles", "Sort", func(g graphs.Graph) *hlo.Value { return g.ByTwoKeys(exact(g, n), exact(g, n)) }, at(0, 1025, 0, 2100)},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := graphs.New(1)
			module := graphs.Export(g.Finish(test.build(g)))
			var text strings.Builder
			for _, o := range origins(t, module, pipeline.Options{Targets: []string{"cuda"}}) {
				text.WriteString(o.Schedules["sm_80"].Text + "\n")
			}
			if !strings.Contains(text.String(), test.schedule) {
				t.Errorf("the schedules lack %q:\n%s", test.schedule, &text)
			}
			inputs, wanted := expect(t, module, g.Rand, test.sizes)
			t.Run("cuda", func(t *testing.T) { holdCUDA(t, module, target.CUDA{}, inputs, wanted) })
			t.Run("vulkan", func(t *testing.T) { holdVulkan(t, module, inputs, wanted) })
		})
	}
}

func TestASoftmaxOfAnyLengthReadsItsRowOnceInOneLaunch(t *testing.T) {
	loaded, launches := cudatest.Counter(t, "standin_loaded_bytes"), cudatest.Counter(t, "standin_launches")
	for name, rows := range map[string]dim.Expr{"few rows": c(3), "any number of rows": m} {
		t.Run(name, func(t *testing.T) {
			g := graphs.New(1)
			module := graphs.Export(g.Finish(g.Softmax(g.Input(f32, rows, n), 1)))
			inputs, wanted := expect(t, module, g.Rand, at(3, 1024, 3, 4096, 3, 8192))
			*loaded, *launches = 0, 0
			options := pipeline.Options{CUDA: target.CUDA{Archs: []string{"sm_80"}}, Hints: map[string]int{"n": 6000}}
			holdCUDAWith(t, module, options, differ, inputs, wanted)
			if want := int64(4 * 3 * (1024 + 4096 + 8192)); *loaded != want || *launches != 3 {
				t.Errorf("%d launches read %d bytes, of %d", *launches, *loaded, want)
			}
		})
	}
}

func TestLargeKernelsFitTwiceAndKeepTheirTensorCoresFed(t *testing.T) {
	for name, build := range map[string]func(g graphs.Graph) *hlo.Module{
		"product": func(g graphs.Graph) *hlo.Module {
			return graphs.Export(g.Finish(g.Convert(g.MatMul(f32, g.Input(dtype.F16, m, c(4096)), g.Input(dtype.F16, c(4096), c(4096))), dtype.F16)))
		},
		"convolution": func(g graphs.Graph) *hlo.Module {
			x := g.Transpose(g.Input(dtype.F16, m, c(28), c(28), c(128)), 0, 3, 1, 2)
			return graphs.Export(g.Finish(g.Transpose(g.Convert(g.Relu(inHalves(g, x, 128, 3, 3)), dtype.F16), 0, 2, 3, 1)))
		},
		"attention": func(g graphs.Graph) *hlo.Module {
			return narrowAttention(g, dtype.F16, 64, 64, hlo.MaskedIsNaN, spelledCausalMask(g, 1, math.Inf(-1)))
		},
		"attention with heads of 128": func(g graphs.Graph) *hlo.Module {
			return narrowAttention(g, dtype.F16, 128, 128, hlo.MaskedIsNaN, spelledCausalMask(g, 1, math.Inf(-1)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			options := pipeline.Options{Targets: []string{"cuda"}, CUDA: target.CUDA{Archs: []string{"sm_80", "sm_90"}}, Hints: map[string]int{"m": 8192}}
			compiled, err := pipeline.Compile(t.Context(), build(graphs.New(1)), options)
			check(t, err)
			if kernels := compiled.Programs[0].Kernels; len(kernels) != 1 {
				t.Fatalf("the kernels are %v", kernels)
			}
			for _, v := range compiled.Programs[0].Variants {
				k := cudatest.Assemble(t, v.Executables[0].Code, v.Arch)[0]
				if k.Threads != 128 || k.SpilledBytes > 0 || k.SharedBytes == 0 || k.Occupancy() < 2 {
					t.Errorf("%v spills %d bytes, and fits %d times", k, k.SpilledBytes, k.Occupancy())
				}
				if !hasInstruction(v, "st.global.v4") {
					t.Errorf("%s has no store of 16 bytes", v.Name)
				}
				if loop := k.InnermostLoopWith(t, "HMMA"); loop["LDSM"] == 0 || loop["LDGSTS"] == 0 || loop["LDG"]+loop["STS"] > 0 || loop["BAR"] != 1 {
					t.Errorf("the main loop on %s has %v", v.Name, loop)
				}
			}
		})
	}
}

func TestEachChipHasItsOwnGrid(t *testing.T) {
	g := graphs.New(1)
	module := graphs.Export(g.Finish(g.MatMul(f32, g.Input(dtype.BF16, m, c(32)), g.Input(dtype.BF16, c(32), c(24)))))
	inputs, wanted := expect(t, module, g.Rand, at(300, 0))
	variants := holdCUDA(t, module, target.CUDA{}, inputs, wanted)
	if first, second := format.FindCUDALaunch(variants[0].Executables[0].Code, "contraction_0"), format.FindCUDALaunch(variants[1].Executables[0].Code, "contraction_0"); first.Blocks != -1 || second.Blocks < 0 {
		t.Errorf("the launches are %+v and %+v, though the tiles differ", first, second)
	}
}
