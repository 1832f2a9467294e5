package pipeline_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/testing/graphs"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

var vulkanShare = flag.Uint("vulkan", 8, "run one in so many of all graphs' Vulkan variants, which each take seconds to compile")

// holdVulkan validates every Vulkan variant of m, and runs those in the sample, each on the least device that it says it can run on.
func holdVulkan(t *testing.T, m *hlo.Module, inputs, wanted [][]*literal.Tensor) {
	t.Helper()
	devices := vulkantest.Open(t)
	compiled, err := pipeline.Compile(t.Context(), m, pipeline.Options{Targets: []string{"vulkan"}})
	if err != nil {
		t.Fatalf("%v\n%v", err, m)
	}
	programs := compiled.Programs
	variants := programs[len(programs)-1].Variants
	if needs := variants[len(variants)-1].Features; len(needs) > 0 && !slices.Equal(needs, []string{spv.Float64}) {
		t.Errorf("the baseline needs %v\n%v", needs, m)
	}
	for _, program := range programs {
		for _, variant := range program.Variants {
			t.Run(variant.Name, func(t *testing.T) {
				vulkantest.Validate(t, variant)
				sample(t, *vulkanShare, "-vulkan")
				device := devices.For(t, &variant)
				program.Variants = []format.Variant{variant}
				compiled.Programs = []format.Program{program}
				loaded := load(t, compiled, tenon.WithDevice(device.Info().ID()))
				for i := range inputs {
					got, err := run(t, loaded, inputs[i])
					if err != nil {
						t.Fatalf("on inputs %d: %v\n%v", i, err, m)
					}
					for j, want := range wanted[i] {
						if problem := differ(got[j], want); problem != "" {
							t.Fatalf("on inputs %d: result %v: %s\n%v", i, m.Funcs[0].Body.Results[j], problem, m)
						}
					}
				}
			})
		}
	}
}

func TestCooperativeMatrices(t *testing.T) {
	for name, build := range map[string]func(g graphs.Graph) []*hlo.Value{
		"in every layout": func(g graphs.Graph) []*hlo.Value { return products(g, dtype.F16) },
		"over a depth that is cut": func(g graphs.Graph) []*hlo.Value {
			return []*hlo.Value{g.MatMul(f32, g.Input(dtype.F16, m, c(1100)), g.Weights(dtype.F16, c(1100), c(24)))}
		},
		"as a convolution": func(g graphs.Graph) []*hlo.Value {
			return []*hlo.Value{inHalves(g, g.Input(dtype.F16, c(1), c(3), m, c(5)), 20, 3, 3)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := graphs.New(1)
			module := graphs.Export(g.Finish(build(g)...))
			compiled, err := pipeline.Compile(t.Context(), module, pipeline.Options{Targets: []string{"vulkan"}})
			check(t, err)
			first, last := compiled.Programs[0].Variants[0], compiled.Programs[len(compiled.Programs)-1].Variants[0]
			if !slices.Contains(first.Arithmetic, "f16 × f16 by cooperative matrices") || slices.Contains(last.Features, spv.CooperativeMatrix) {
				t.Errorf("%s multiplies %q, and %s needs %q", first.Name, first.Arithmetic, last.Name, last.Features)
			}
			if second := compiled.Programs[0].Variants[1]; !slices.Contains(first.Features, spv.ExactFloat16) || slices.Contains(second.Features, spv.ExactFloat16) {
				t.Errorf("%s needs %q, and %s %q", first.Name, first.Features, second.Name, second.Features)
			}
			for _, need := range first.Features {
				if strings.HasPrefix(need, spv.SharedMemory) && !spv.Met(need, map[string]int{spv.SharedMemory: 32 << 10}) {
					t.Errorf("%s needs %s", first.Name, need)
				}
			}
			inputs, wanted := expect(t, module, g.Rand, at(2, 5, 17, 0, 70, 300))
			holdVulkan(t, module, inputs, wanted)
		})
	}
}
