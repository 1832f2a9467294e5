package pipeline_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/command/tensorfile"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/source"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/testing/cudatest"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

var modelFolder = flag.String("models", "", "a folder that tools/gpukit/export.py has written, for TestAuditModels")

// TestAuditModels checks of whole models, at their real sizes, what can be known of their kernels without a GPU.
func TestAuditModels(t *testing.T) {
	if *modelFolder == "" {
		t.Skip("'make gpu-audit' runs this")
	}
	paths, _ := filepath.Glob(filepath.Join(*modelFolder, "*", "model.onnx"))
	if len(paths) == 0 {
		t.Fatalf("there is no model in %s", *modelFolder)
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			module, err := source.Import(path, frontend.Options{})
			check(t, err)
			inputs, hints := inputsIn(t, filepath.Dir(path), module.Funcs[0])
			compile := func(t *testing.T, name string, archs ...string) *format.Module {
				t.Helper()
				options := pipeline.Options{Targets: []string{name}, CUDA: target.CUDA{Archs: archs}, Hints: hints, Cached: true}
				compiled, err := pipeline.Compile(t.Context(), module, options)
				check(t, err)
				return compiled
			}
			t.Run("vulkan", func(t *testing.T) {
				for _, program := range compile(t, "vulkan").Programs {
					for _, variant := range program.Variants {
						vulkantest.Validate(t, variant)
					}
				}
			})
			t.Run("cuda", func(t *testing.T) {
				compiled := compile(t, "cuda", "sm_80", "sm_90")
				variants := compiled.Programs[0].Variants
				for i, variant := range variants {
					t.Run(variant.Name, func(t *testing.T) {
						auditAssembly(t, &compiled.Programs[0], variant)
						if i == 0 || !sameInstructions(variants[0], variant) {
							compiled.Programs[0].Variants = []format.Variant{variant}
							auditAccesses(t, compiled, inputs)
						}
					})
				}
			})
		})
	}
}

// inputsIn reads a function's inputs from a folder, and returns with them the sizes that they give to its symbols.
func inputsIn(t *testing.T, folder string, f *hlo.Func) (inputs []*tenon.Tensor, sizes map[string]int) {
	t.Helper()
	sizes = map[string]int{}
	for i, param := range f.Body.Params {
		x, err := tensorfile.Read(filepath.Join(folder, fmt.Sprintf("input_%d.npy", i)), tenon.Param{})
		check(t, err)
		for axis, size := range param.Shape {
			if name, ok := size.Name(); ok {
				sizes[name] = x.Shape()[axis]
			}
		}
		inputs = append(inputs, x)
	}
	return inputs, sizes
}

// auditAssembly holds each kernel to what NVIDIA's assembler and disassembler say of it.
func auditAssembly(t *testing.T, program *format.Program, v format.Variant) {
	t.Helper()
	if len(program.Kernels) == 0 {
		t.Fatal("the model computes nothing")
	}
	arithmetic := map[string]string{}
	for i, k := range program.Kernels {
		arithmetic[k.Name] = v.ArithmeticOf(i)
	}
	for _, file := range v.Executables {
		for _, k := range cudatest.Assemble(t, file.Code, v.Arch) {
			if k.SpilledBytes > 0 || k.Occupancy() < 2 {
				t.Errorf("%v spills %d bytes, and fits %d times on a multiprocessor", k, k.SpilledBytes, k.Occupancy())
			}
			t.Log(k, arithmetic[k.Name])
			if !strings.Contains(arithmetic[k.Name], "mma") {
				continue
			}
			if loop := k.InnermostLoopWith(t, "HMMA"); loop["LDSM"] == 0 || loop["LDGSTS"] == 0 {
				t.Errorf("the main loop of %v has %v", k, loop)
			}
		}
	}
}

// auditAccesses runs two blocks of each launch on the stand-in, which refuses a conflict of banks as it does any wrong access.
func auditAccesses(t *testing.T, compiled *format.Module, inputs []*tenon.Tensor) {
	t.Helper()
	t.Setenv("TENON_CUDA_POOL", "0")
	cudatest.Enable(t, "standin_samples_blocks")
	forbidBankConflicts(t)
	_, err := load(t, compiled, tenon.WithDevice("cuda")).Run(t.Context(), inputs...)
	check(t, err)
}
