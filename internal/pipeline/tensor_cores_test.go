package pipeline_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/testing/graphs"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/testing/cudatest"
)

func hasInstruction(v format.Variant, instruction string) bool {
	return slices.ContainsFunc(v.Executables, func(e format.Executable) bool { return bytes.Contains(e.Code, []byte(instruction)) })
}

// products has each factor both along the depth and across it, with sizes that are known and that are not.
func products(g graphs.Graph, t dtype.Type) []*hlo.Value {
	transposed := func(x *hlo.Value) *hlo.Value { return g.Transpose(x, 1, 0) }
	return []*hlo.Value{
		g.Relu(g.MatMul(f32, g.Input(t, m, c(72)), g.Input(t, c(72), c(136)))),
		g.MatMul(f32, transposed(g.Input(t, n, c(40))), transposed(g.Input(t, c(67), n))),
	}
}

// toTF32 rounds to ten bits of mantissa, and a half away from zero.
func toTF32(x *literal.Tensor) *literal.Tensor {
	rounded := literal.New(x.DType, x.Shape...)
	for i := range x.Len() {
		rounded.SetBits(i, (x.Bits(i)+1<<12)&^(1<<13-1))
	}
	return rounded
}

func TestTensorCores(t *testing.T) {
	for _, test := range []struct {
		factors        dtype.Type
		tf32           bool
		ampere, turing string // how each multiplies
	}{
		{dtype.F16, false, "m16n8k16.row.col.f32.f16.f16.f32", "m16n8k8.row.col.f32.f16.f16.f32"},
		{dtype.BF16, false, "m16n8k16.row.col.f32.bf16.bf16.f32", "fma.rn.f32"},
		{f32, true, "m16n8k8.row.col.f32.tf32.tf32.f32", "fma.rn.f32"},
		{f32, false, "fma.rn.f32", "fma.rn.f32"},
	} {
		t.Run(fmt.Sprint(test.factors, " tf32=", test.tf32), func(t *testing.T) {
			g := graphs.New(1)
			module := graphs.Export(g.Finish(products(g, test.factors)...))
			inputs, wanted := expect(t, module, g.Rand, at(17, 0, 64, 33, 129, 100))
			for _, arch := range [][2]string{{"sm_75", test.turing}, {"sm_80", test.ampere}} {
				if test.tf32 && arch[0] == "sm_80" {
					for i := range inputs {
						var rounded []*literal.Tensor
						for _, x := range inputs[i] {
							rounded = append(rounded, toTF32(x))
						}
						wanted[i], _ = eval.Run(t.Context(), module, "main", rounded, nil)
					}
				}
				v := holdCUDA(t, module, target.CUDA{Archs: arch[:1], TF32: test.tf32}, inputs, wanted)[0]
				if !hasInstruction(v, arch[1]) || hasInstruction(v, "mma") && arch[1] == "fma.rn.f32" {
					t.Errorf("%s does not multiply with %s alone", v.Name, arch[1])
				}
			}
		})
	}
}

// With one step of depth there is no loop, and LLVM 16 would move an mma into the branch that stores its sums. Only some lanes take that.
func TestAWholeWarpMultiplies(t *testing.T) {
	if oldest, err := exec.LookPath("clang-16"); err == nil {
		t.Setenv("TENON_CLANG", oldest)
	}
	g := graphs.New(1)
	module := graphs.Export(g.Finish(g.MatMul(f32, g.Input(dtype.F16, c(7), c(16)), g.Input(dtype.F16, c(16), c(74)))))
	inputs, wanted := expect(t, module, g.Rand, at(0, 0))
	holdCUDA(t, module, target.CUDA{}, inputs, wanted)
}

// forbidBankConflicts has a call fail at the first that the stand-in meets.
func forbidBankConflicts(t *testing.T) {
	t.Helper()
	if os.Getenv("TENON_TEST_GPU") == "1" {
		return
	}
	cudatest.Enable(t, "standin_forbids_bank_conflicts")
}

// The largest tiles take the most registers, and are the ones whose speed rests on shared memory.
func TestLargeProductsNeitherSpillNorConflict(t *testing.T) {
	for _, test := range []struct {
		factors dtype.Type
		tf32    bool
	}{{dtype.F16, false}, {f32, true}, {f32, false}} {
		factors, tf32 := test.factors, test.tf32
		t.Run(fmt.Sprint(factors, " tf32=", tf32), func(t *testing.T) {
			g := graphs.New(1)
			module := graphs.Export(g.Finish(g.MatMul(f32, g.Input(factors, m, c(64)), g.Input(factors, c(64), c(2048)))))
			inputs, _ := expect(t, module, g.Rand, at(40, 0))
			for _, x := range inputs[0] {
				if factors == f32 {
					*x = *toTF32(x)
				}
			}
			wanted, _ := eval.Run(t.Context(), module, "main", inputs[0], nil)
			forbidBankConflicts(t)
			variants := holdCUDA(t, module, target.CUDA{TF32: tf32}, inputs, [][]*literal.Tensor{wanted})
			for _, v := range variants {
				if !hasInstruction(v, "ld.global.nc.v4") && !hasInstruction(v, "cp.async") {
					t.Errorf("%s has no load of 128 bits", v.Name)
				}
				if k := cudatest.Assemble(t, v.Executables[0].Code, v.Arch)[0]; k.SpilledBytes > 0 {
					t.Errorf("%v spills", k)
				}
			}
		})
	}
}

// The assembler unrolls a shallow product's form for few rows whole, and keeps all its loads in registers.
func TestShallowProductsLeaveRegistersToSpare(t *testing.T) {
	g := graphs.New(1)
	var results []*hlo.Value
	for _, size := range [][2]int{{48, 48}, {48, 96}, {60, 120}} {
		y := g.Dot(f32, 4, g.Input(f32, n, m, n, c(size[0])), []int{0, 1, 2, 4}, g.Weights(f32, c(size[0]), c(size[1])), []int{4, 3})
		y = g.Add(y, g.BroadcastTo(g.Weights(f32, c(size[1])), y.Shape))
		results = append(results, g.Div(g.Mul(y, g.Map(hlo.Min, g.Relu(g.Add(y, g.F32(3))), g.F32(6))), g.F32(6)))
	}
	options := pipeline.Options{Targets: []string{"cuda"}, CUDA: target.CUDA{Archs: []string{"sm_90"}}}
	compiled, err := pipeline.Compile(t.Context(), graphs.Export(g.Finish(results...)), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, k := range cudatest.Assemble(t, compiled.Programs[0].Variants[0].Executables[0].Code, "sm_90") {
		if k.Registers > 160 {
			t.Errorf("%v takes too many registers", k)
		}
	}
}
