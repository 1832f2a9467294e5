package pipeline_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	_ "github.com/tenon/tenon/driver/cuda"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/hlo"
	"github.com/tenon/tenon/internal/literal"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/runtime/cuda/cudatest"
	"github.com/tenon/tenon/internal/target"
)

// holdCUDA assembles each CUDA variant of m, if there is a ptxas, and runs it on the stand-in for the driver.
func holdCUDA(t *testing.T, m *hlo.Module, options target.CUDA, inputs, wanted [][]*literal.Tensor) []format.Variant {
	t.Helper()
	cudatest.UseStandIn(t)
	t.Setenv("TENON_CUDA_POOL", "0") // so that the stand-in knows where each buffer ends
	compiled, err := pipeline.Compile(t.Context(), m, pipeline.Options{Targets: []string{"cuda"}, CUDA: options})
	if err != nil {
		t.Fatalf("%v\n%v", err, m)
	}
	all := compiled.Programs[0].Variants
	for _, variant := range slices.CompactFunc(slices.Clone(all), sameInstructions) {
		for _, file := range variant.Executables {
			if cudatest.Toolkit() != "" {
				cudatest.Assemble(t, file.Code, variant.Arch)
			}
		}
		compiled.Programs[0].Variants = []format.Variant{variant}
		loaded := load(t, compiled, tenon.WithDevice("cuda"))
		for i := range inputs {
			got, err := run(t, loaded, inputs[i])
			if err != nil {
				t.Fatalf("%s, on inputs %d: %v\n%v", variant.Name, i, err, m)
			}
			for j, want := range wanted[i] {
				if problem := differ(got[j], want); problem != "" {
					t.Fatalf("%s, on inputs %d: result %v: %s\n%v", variant.Name, i, m.Funcs[0].Body.Results[j], problem, m)
				}
			}
		}
	}
	return all
}

// sameInstructions reports whether two variants differ only in the chip that their headers name.
func sameInstructions(a, b format.Variant) bool {
	return slices.EqualFunc(a.Executables, b.Executables, func(x, y format.Executable) bool {
		return bytes.Equal(bytes.Replace(x.Code, []byte(a.Arch), []byte(b.Arch), 1), y.Code)
	})
}
