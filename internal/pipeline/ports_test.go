package pipeline_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/target/toolchain"
	"github.com/tenon/tenon/internal/testing/graphs"
)

func level(name string) machine.CPU {
	return machine.CPUs[slices.IndexFunc(machine.CPUs, func(c machine.CPU) bool { return c.Name == name })]
}

// Programs whose code differs most between architectures.
func floatProduct(g graphs.Graph) *hlo.Value {
	return g.MatMul(f32, g.Input(f32, m, c(258)), g.Weights(f32, c(258), c(80)))
}

func byteProduct(g graphs.Graph) *hlo.Value {
	return g.MatMul(dtype.I32, g.Convert(g.Input(dtype.U8, m, c(264)), dtype.I16), g.Quantised(264, 80))
}

func wordProduct(g graphs.Graph) *hlo.Value {
	return g.MatMul(dtype.I32, g.Input(dtype.I16, m, c(258)), g.Weights(dtype.I16, c(258), c(80)))
}

func halfArithmetic(g graphs.Graph) *hlo.Value {
	x, y := g.Input(dtype.F16, m), g.Input(dtype.F16, m)
	return g.Bitcast(g.Div(g.Add(g.Mul(x, y), x), g.Add(g.Map(hlo.Abs, y), g.Float(dtype.F16, 1))), dtype.U16)
}

func build(t *testing.T, cpus string, programs ...func(graphs.Graph) *hlo.Value) *format.Module {
	t.Helper()
	g := graphs.New(6)
	var results []*hlo.Value
	for _, program := range programs {
		results = append(results, program(g))
	}
	out, err := pipeline.Compile(t.Context(), graphs.Export(g.Finish(results...)), pipeline.Options{CPUs: strings.Split(cpus, ",")})
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// 32-bit ARM calls helpers for these, so they are held to every bit at every magnitude.
func TestWideIntegers(t *testing.T) {
	g := graphs.New(7)
	var results []*hlo.Value
	for _, elem := range []dtype.Type{dtype.I32, dtype.U32, dtype.I64, dtype.U64} {
		operand := func() *hlo.Value {
			bytes := func() *hlo.Value { return g.Convert(g.Input(dtype.U8, m), elem) }
			bits := g.Mul(g.Add(g.Mul(bytes(), g.Builder.Int(elem, 257)), bytes()), g.Builder.Int(elem, elem.Wrap(0x1e37_79b9_7f4a_7c15)))
			return g.Map(hlo.ShiftRightSigned, bits, g.Map(hlo.And, bytes(), g.Builder.Int(elem, int64(elem.Bits()-1))))
		}
		x, y := operand(), operand()
		results = append(results, g.Map(hlo.Div, x, y), g.Map(hlo.Rem, x, y))
		for _, float := range []dtype.Type{dtype.F32, dtype.F64} {
			rounded := g.Convert(x, float)
			results = append(results, g.Bitcast(rounded, dtype.Of(dtype.Unsigned, float.Bits())), g.Convert(g.Mul(rounded, g.Float(float, 1.25)), elem))
		}
	}
	holdToReference(t, g.Finish(results...), g.Rand, at(3001, 0)...)
}

// LLVM's own code for arm64 rounds the integer twice, and converts the NaN as a large number.
func TestConversionsAtTheEdges(t *testing.T) {
	g := graphs.New(11)
	tie, signalling := g.Input(dtype.I64, c(8)), g.Bitcast(g.Input(dtype.U32, c(8)), f32)
	module := graphs.Export(g.Finish(g.Bitcast(g.Convert(tie, f32), dtype.U32), g.Convert(signalling, dtype.U8), g.Convert(signalling, dtype.U64)))
	eight := func(elem dtype.Type, n int64) *literal.Tensor {
		return literal.Ints(elem, slices.Repeat([]int64{n}, 8), 8)
	}
	inputs := []*literal.Tensor{eight(dtype.I64, 1<<60+1<<36+1), eight(dtype.U32, 0x7f80_0001)}
	wanted := []*literal.Tensor{eight(dtype.U32, 0x5d80_0001), eight(dtype.U8, 0), eight(dtype.U64, 0)}
	holdCPUs(t, variants(), module, at(0, 0), [][]*literal.Tensor{inputs}, [][]*literal.Tensor{wanted})
}

// Instructions for F16 must round as computing in F32 and rounding back does.
func TestHalfArithmeticIsExact(t *testing.T) {
	g := graphs.New(8)
	holdToReference(t, g.Finish(halfArithmetic(g)), g.Rand, at(3001, 0)...)
}

func TestSubnormalsSurviveButOnARMv7NEON(t *testing.T) {
	g := graphs.New(9)
	x := g.Input(f32, c(8))
	module := graphs.Export(g.Finish(g.Mul(x, x)))
	for _, variant := range variants() {
		want := 0x1p-140
		if variant.Name == "armv7-neon" {
			want = 0
		}
		inputs := [][]*literal.Tensor{{literal.Floats(f32, slices.Repeat([]float64{0x1p-70}, 8), 8)}}
		if got, err := runOn(t, variant, compileFor(t, module, variant), 1, inputs); err != nil || got[0][0].Float(0) != want {
			t.Errorf("%s: got %v, %v; want %v", variant.Name, got, err, want)
		}
	}
}

// The tiles of VNNI and of NEON run here on whatever instructions this machine has.
func TestSchedulesOfOtherCPUs(t *testing.T) {
	if *emulate != "" {
		t.Skip("the emulators run their own")
	}
	g := graphs.New(10)
	module, sizes := graphs.Export(g.Finish(floatProduct(g), byteProduct(g), wordProduct(g))), at(1, 0, 4, 0, 17, 0)
	inputs, wanted := expect(t, module, g.Rand, sizes)
	holdCPUs(t, []machine.CPU{level("x86-64-v4-vnni"), level("x86-64-v3-vnni"), level("arm64-dotprod")}, module, sizes, inputs, wanted)
}

// One module serves every machine, each of which must take a variant that it can run.
func TestOneModuleForEveryArchitecture(t *testing.T) {
	g := graphs.New(6)
	dot := func(g graphs.Graph) *hlo.Value {
		return g.MatMul(dtype.I32, g.Convert(g.Input(dtype.U8, c(2), c(64)), dtype.I16), g.Const(literal.Ints(dtype.I16, slices.Repeat([]int64{-3}, 64*16), 64, 16)))
	}
	compiled := build(t, "armv7,amd64,arm64", dot)
	got := 0
	for _, p := range compiled.Programs {
		got += len(p.Variants)
	}
	if want := len(machine.CPUs) - 2; got != want { // The two levels for BF16 add nothing here.
		t.Errorf("there are %d variants, want %d", got, want)
	}
	inputs := [][]*literal.Tensor{{graphs.Tensor(g.Rand, dtype.U8, 2, 64)}}
	var want int64
	for i := range 64 {
		want += -3 * inputs[0][0].Int(i)
	}
	for _, variant := range variants() {
		if got, err := runOn(t, variant, compiled, 1, inputs); err != nil || got[0][0].Int(0) != want {
			t.Errorf("%s: got %v, %v; want %d", variant.Name, got, err, want)
		}
	}
}

func TestLevelsThatAddNothingAreLeftOut(t *testing.T) {
	square := func(g graphs.Graph) *hlo.Value { x := g.Input(f32, m); return g.Mul(x, x) }
	for _, c := range []struct {
		cpus    string
		program func(graphs.Graph) *hlo.Value
		want    string
	}{
		{"arm64,x86-64-v3,x86-64-v3-vnni", square, "x86-64-v3 arm64-neon"},
		{"arm64,x86-64-v3,x86-64-v3-vnni", halfArithmetic, "x86-64-v3 arm64-dotprod arm64-neon"},
		{"arm64-dotprod", square, "arm64-dotprod"},
		{"cortex-a15,sandybridge,neoverse-v1,znver4", square, "znver4 sandybridge cortex-a15 neoverse-v1"},
	} {
		var names []string
		for _, v := range build(t, c.cpus, c.program).Programs[0].Variants {
			names = append(names, v.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s gives %s, want %s", c.cpus, got, c.want)
		}
	}
}

type instruction struct {
	address uint64
	text    string
}

// findObjdump prefers a version of its own to what clang finds, which may be too old to know the instructions.
func findObjdump(t *testing.T) string {
	t.Helper()
	for version := 30; version >= 16; version-- {
		if path, err := exec.LookPath(fmt.Sprint("llvm-objdump-", version)); err == nil {
			return path
		}
	}
	tools, err := toolchain.Find()
	if err != nil {
		t.Fatal(err)
	}
	name, _ := exec.Command(tools.Clang, "-print-prog-name=llvm-objdump").Output()
	path, err := exec.LookPath(strings.TrimSpace(string(name)))
	if err != nil {
		t.Skip("llvm-objdump is not installed")
	}
	return path
}

func disassemble(t *testing.T, v format.Variant) (code []instruction) {
	t.Helper()
	objdump := findObjdump(t)
	library := filepath.Join(t.TempDir(), "code.so")
	if err := os.WriteFile(library, v.Executables[0].Code, 0o600); err != nil {
		t.Fatal(err)
	}
	listing, err := exec.Command(objdump, "-d", "--no-show-raw-insn", library).Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`(?m)^ +([0-9a-f]+):\s+(.*)$`).FindAllStringSubmatch(string(listing), -1) {
		address, _ := strconv.ParseUint(match[1], 16, 64)
		code = append(code, instruction{address, strings.Join(strings.Fields(match[2]), " ")})
	}
	return code
}

func count(code []instruction, pattern string) (n int) {
	re := regexp.MustCompile(pattern)
	for _, in := range code {
		if re.MatchString(in.text) {
			n++
		}
	}
	return n
}

// busiestLoop returns, of the arm64 loops with no branch inside, the one with the most instructions of a pattern.
func busiestLoop(code []instruction, pattern string) (busiest []instruction) {
	branch := regexp.MustCompile(`^(?:b|b\.\w+|[ct]bn?z) .*?0x([0-9a-f]+) <`)
	for end, in := range code {
		match := branch.FindStringSubmatch(in.text)
		if match == nil {
			continue
		}
		start := slices.IndexFunc(code[:end], func(in instruction) bool { return fmt.Sprintf("%x", in.address) == match[1] })
		if start >= 0 && count(code[start:end], branch.String()) == 0 && count(code[start:end], pattern) > count(busiest, pattern) {
			busiest = code[start:end]
		}
	}
	return busiest
}

func TestARM64TilesStayInRegisters(t *testing.T) {
	for _, c := range []struct {
		cpu        string
		program    func(graphs.Graph) *hlo.Value
		accumulate string
	}{
		{"arm64-neon", floatProduct, `^fmla .*\.s\[\d\]$`},
		{"arm64-neon", byteProduct, `^sadalp `},
		{"arm64-neon", wordProduct, `^smlal2? .*\.h\[\d\]$`},
		{"arm64-dotprod", byteProduct, `^sdot .*\.4b\[\d\]$`},
	} {
		code := disassemble(t, build(t, c.cpu, c.program).Programs[0].Variants[0])
		// Four steps of a tile of five rows and four vectors take a load for each row, and one for each vector of each step.
		loop := busiestLoop(code, c.accumulate)
		if count(loop, c.accumulate) != 4*5*4 || count(loop, `^st|\[(sp|x29)`) > 0 || count(loop, `^ld`) > 5+4*4 {
			t.Errorf("%s: the inner loop is not 80 of %s on sums in registers:\n%v", c.cpu, c.accumulate, loop)
		}
		if n := count(code, `\b[wx][12]8\b`); n > 0 {
			t.Errorf("%s: %d instructions use the registers of Go and of the system", c.cpu, n)
		}
	}
}

func TestLevelsUseTheirInstructions(t *testing.T) {
	for _, c := range []struct {
		cpu     string
		program func(graphs.Graph) *hlo.Value
		want    string
	}{
		{"arm64-dotprod", halfArithmetic, `^fdiv v\d+\.[48]h`},
		{"x86-64-v4-vnni", byteProduct, `^vpdpbusd .*%zmm`},
		{"x86-64-v4-vnni", wordProduct, `^vpdpwssd .*%zmm`},
		{"x86-64-v3-vnni", byteProduct, `^\{vex\} vpdpbusd .*%ymm`},
	} {
		if count(disassemble(t, build(t, c.cpu, c.program).Programs[0].Variants[0]), c.want) == 0 {
			t.Errorf("%s has no %s", c.cpu, c.want)
		}
	}
}
