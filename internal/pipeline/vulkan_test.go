package pipeline_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

var vulkanShare = flag.Uint("vulkan", 8, "run one in so many of all graphs' Vulkan variants, which each take seconds to compile")

// holdVulkan validates each Vulkan variant of m, and runs it on the least device that it says it can run on.
func holdVulkan(t *testing.T, m *hlo.Module, inputs, wanted [][]*literal.Tensor) {
	t.Helper()
	devices := vulkantest.Open(t)
	compiled, err := pipeline.Compile(t.Context(), m, pipeline.Options{Targets: []string{"vulkan"}})
	if err != nil {
		t.Fatalf("%v\n%v", err, m)
	}
	variants := compiled.Programs[0].Variants
	if needs := variants[len(variants)-1].Features; len(needs) > 0 && !slices.Equal(needs, []string{spv.Float64}) {
		t.Errorf("the baseline needs %v\n%v", needs, m)
	}
	for _, variant := range variants {
		t.Run(variant.Name, func(t *testing.T) {
			sample(t, *vulkanShare, "-vulkan")
			vulkantest.Validate(t, variant)
			compiled.Programs[0].Variants = []format.Variant{variant}
			loaded := load(t, compiled, tenon.WithDevice(devices.For(variant).Info().ID()))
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
