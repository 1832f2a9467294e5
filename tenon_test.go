package tenon_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/cpu"
)

func TestImportsNoneOfTheCompiler(t *testing.T) {
	const self = "github.com/tenon/tenon"
	allowed := []string{self + "/internal/runtime/", self + "/internal/format", self + "/internal/dtype",
		"github.com/google/flatbuffers/go", "golang.org/x/sys/"}
	list := must(exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output())(t)
	if !strings.Contains(string(list), "runtime/vm") {
		t.Fatalf("go list gave %s", list)
	}
next:
	for path := range strings.FieldsSeq(string(list)) {
		for _, prefix := range allowed {
			if path == self || strings.HasPrefix(path, prefix) {
				continue next
			}
		}
		t.Errorf("package tenon depends on %s", path)
	}
}

func TestOpenRunClose(t *testing.T) {
	source := adder(1)
	source.Metadata = map[string]string{"licence": "none"}
	path := filepath.Join(t.TempDir(), "add.tenon")
	if err := os.WriteFile(path, encode(t, source), 0o600); err != nil {
		t.Fatal(err)
	}
	m := must(tenon.Open(path, tenon.WithDevice("auto")))(t)
	f := must(m.Function("main"))(t)
	if got := f.Signature().String(); got != "(i32[n], i32[n]) -> (i32[n])" {
		t.Errorf("the signature is %s", got)
	}
	out := must(m.Run(t.Context(), ints(1, 2), ints(10, 20)))(t)
	named := must(f.RunNamed(t.Context(), map[string]*tenon.Tensor{"y": ints(1), "x": ints(5)}))(t)
	wantInts(t, must(m.Run(t.Context(), ints(), ints()))(t)[0])
	if err := errors.Join(m.Close(), m.Close()); err != nil {
		t.Fatal(err)
	}
	wantInts(t, out[0], 21, 42)
	wantInts(t, named["sum"], 7)
	if m.Metadata()["licence"] != "none" {
		t.Errorf("the metadata is %v", m.Metadata())
	}
	if _, err := m.Run(t.Context(), ints(1), ints(1)); !errors.Is(err, tenon.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestLoadErrors(t *testing.T) {
	good := encode(t, adder(1))
	foreign := adder(1)
	kernels := len(foreign.Programs[0].Kernels)
	foreign.Programs[0].Variants = []format.Variant{{Name: "rv64", Arch: "riscv64", Executables: format.Holding(nil, kernels)}}
	junk := adder(1)
	junk.Programs[0].Variants = []format.Variant{{Name: "junk", Arch: runtime.GOARCH, Executables: format.Holding([]byte("junk"), kernels)}}
	for _, c := range []struct {
		data   []byte
		option tenon.Option
		want   string
	}{
		{nil, tenon.WithThreads(1), "not a Tenon module: make one from a model with 'tenon compile"},
		{good[:len(good)-1], tenon.WithThreads(1), "damaged module: it has"},
		{good, tenon.WithThreads(-1), "the number of threads is -1"},
		{good, tenon.WithDevice("cuda"), `no code for device "cuda": it was compiled with --target cpu`},
		{encode(t, foreign), tenon.WithThreads(1), fmt.Sprintf("code for rv64, which this %s CPU cannot run: compile it with %[1]s added to --cpu", cpu.ArchName(runtime.GOARCH))},
		{encode(t, junk), tenon.WithThreads(1), "not an ELF shared library"},
	} {
		_, err := tenon.Load(c.data, c.option)
		wantError(t, err, c.want)
	}
	_, err := load(t, adder(1)).Function("step")
	wantError(t, err, `the module has no function "step": it exports "main"`)
}

func TestInputErrors(t *testing.T) {
	source := adder(1)
	m := load(t, source)
	source.Exports[0].Signature.Inputs[0].Dims[0] = format.Dim{Size: 2}
	fixed := load(t, source)
	floats, matrix := must(tenon.NewTensor([]float32{1}, 1))(t), must(tenon.NewTensor([]int32{1}, 1, 1))(t)
	for want, inputs := range map[string][]*tenon.Tensor{
		`input "y" is missing: the inputs are x i32[n], y i32[n]`: {ints(1)},
		`input "x" is missing`:                                                                  {nil, ints(1)},
		`too many inputs: 3 were given`:                                                         {ints(1), ints(1), ints(1)},
		`input "y" is f32[1], and must be i32[n]`:                                               {ints(1), floats},
		`input "x" is i32[1,1], and must be i32[n]`:                                             {matrix, ints(1)},
		`input "x" is a sequence of 0 i32 tensors, and must be i32[n]`:                          {must(tenon.NewSequence(tenon.Int32))(t), ints(1)},
		`size "n" is 1 on axis 0 of input "x" but 2 on axis 0 of input "y": they must be equal`: {ints(1), ints(1, 2)},
	} {
		_, err := m.Run(t.Context(), inputs...)
		wantError(t, err, want)
	}
	_, err := fixed.Run(t.Context(), ints(1), ints(1))
	wantError(t, err, `input "x" is i32[1], and must be i32[2]`)
	_, err = m.Functions()[0].RunNamed(t.Context(), map[string]*tenon.Tensor{"z": ints(1)})
	wantError(t, err, `there is no input "z": the inputs are x i32[n], y i32[n]`)
}

func TestTensors(t *testing.T) {
	values := []float32{1, 2, 3, 4}
	x := must(tenon.NewTensor(values, 2, 2))(t)
	must(tenon.Values[float32](x))(t)[0] = 9
	if values[0] != 9 || x.DType() != tenon.Float32 || x.String() != "f32[2,2]" || len(x.Bytes()) != 16 {
		t.Errorf("%v does not wrap %v", x, values)
	}
	wantInts(t, must(tenon.NewTensorFromBytes(tenon.Int32, []byte{0, 7, 0, 0, 0, 15: 0}[1:5], 1))(t), 7)
	must(tenon.NewTensorFromBytes(tenon.Int4, []byte{1, 2}, 3))(t)

	_, err := tenon.NewTensor(values)
	wantError(t, err, "a tensor of type f32[] has 1 values, and 4 were given")
	_, err = tenon.NewTensor(values, -2, -2)
	wantError(t, err, "negative or too large")
	_, err = tenon.NewTensor([]float32{}, 1<<30, 1<<30, 16)
	wantError(t, err, "negative or too large")
	_, err = tenon.NewTensorFromBytes(200, nil)
	wantError(t, err, "is not an element type")
	_, err = tenon.Values[int32](x)
	wantError(t, err, "the tensor holds f32, not i32")
	_, err = tenon.NewSequence(tenon.Int32, x)
	wantError(t, err, "cannot hold item 0, which is f32[2,2]")
}

// identity returns its one input.
func identity(p format.Param) *format.Module {
	var sizes, buffers regs
	for _, part := range p.Tensors() {
		buffers = append(buffers, int32(len(buffers)))
		for range part.Dims {
			sizes = append(sizes, int32(len(sizes)))
		}
	}
	return assemble(params(p), params(p), instr(format.OpReturn, 0, sizes, buffers))
}

func TestOptionalSequence(t *testing.T) {
	m := load(t, identity(format.Param{DType: dtype.U4, Dims: []format.Dim{{Size: format.Dynamic}}, Sequence: true, Optional: true}))
	if out := must(m.Run(t.Context(), nil))(t); out[0] != nil {
		t.Errorf("an absent input came back as %v", out[0])
	}
	var items []*tenon.Tensor
	for n, data := range []string{"", "\x01", "\x32", "\x54\x06"} {
		items = append(items, must(tenon.NewTensorFromBytes(tenon.Uint4, []byte(data), n))(t))
	}
	got := must(m.Run(t.Context(), must(tenon.NewSequence(tenon.Uint4, items...))(t)))(t)[0].Items()
	if len(got) != len(items) {
		t.Fatalf("got %v", got)
	}
	for i, item := range items {
		if got[i].String() != item.String() || string(got[i].Bytes()) != string(item.Bytes()) {
			t.Errorf("item %d is %v %x", i, got[i], got[i].Bytes())
		}
	}
}

func TestAnyNonZeroByteIsTrue(t *testing.T) {
	m := load(t, identity(format.Param{DType: dtype.Bool, Dims: []format.Dim{{Size: 3}}}))
	data := []byte{0, 1, 200}
	out := must(m.Run(t.Context(), must(tenon.NewTensorFromBytes(tenon.Bool, data, 3))(t)))(t)
	if string(out[0].Bytes()) != "\x00\x01\x01" || data[2] != 200 {
		t.Errorf("the input %v gave %v", data, out[0].Bytes())
	}
}

// importer calls the import "twice" from a function that main calls.
func importer() *format.Module {
	m := assemble(params(vector("x", "")), params(vector("y", "")),
		format.Instr{Op: format.OpCall, Imm: 1, I: regs{0, 1}, B: regs{0, 1}, Loc: 0},
		instr(format.OpReturn, 0, regs{1}, regs{1}))
	m.Imports = []format.Import{{Name: "twice", Signature: format.Signature{Inputs: params(vector("", "")), Outputs: params(vector("", ""))}}}
	p := &m.Programs[0]
	p.Locs = []*format.Loc{
		{Op: "call", File: "a.mlir", Line: 2, Column: 3},
		{Op: "custom_call", File: "a.mlir", Line: 9, Column: 5, Caller: &format.Loc{Op: "call", File: "a.mlir", Line: 6, Column: 1}},
	}
	p.Functions = append(p.Functions, format.Function{Name: "inner", Ints: 1, Buffers: 1, IntArgs: 1, BufferArgs: 1, Code: []format.Instr{
		{Op: format.OpImport, I: regs{0, 0}, B: regs{0, 0}, Loc: 1},
		instr(format.OpReturn, 0, regs{0}, regs{0}),
	}})
	return m
}

func TestImports(t *testing.T) {
	var body func(values []int32) (*tenon.Tensor, error)
	twice := func(_ context.Context, args []*tenon.Tensor) ([]*tenon.Tensor, error) {
		y, err := body(must(tenon.Values[int32](args[0]))(t))
		return []*tenon.Tensor{y}, err
	}
	_, err := tenon.Load(encode(t, importer()), tenon.WithImport("other", "() -> ()", twice))
	wantError(t, err, `the module imports "twice" as (i32[?]) -> (i32[?]), and it is not bound: supply it from Go with tenon.WithImport`)
	_, err = tenon.Load(encode(t, importer()), tenon.WithImport("twice", "(f32[?]) -> ()", twice))
	wantError(t, err, `as (i32[?]) -> (i32[?]), and the function given for it is (f32[?]) -> ()`)

	m := load(t, importer(), tenon.WithImport("twice", "(i32[?])->(i32[?])", twice))
	body = func([]int32) (*tenon.Tensor, error) { return nil, os.ErrDeadlineExceeded }
	_, err = m.Run(t.Context(), ints(1))
	wantError(t, err, "custom_call at a.mlir:9:5: import \"twice\": i/o timeout\n\tcalled from call at a.mlir:6:1\n\tcalled from call at a.mlir:2:3")
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the import's error is not wrapped")
	}
	body = func([]int32) (*tenon.Tensor, error) { panic("no") }
	_, err = m.Run(t.Context(), ints(1))
	wantError(t, err, `import "twice" panicked: no`)
	body = func([]int32) (*tenon.Tensor, error) { return tenon.NewTensor([]int64{1}, 1) }
	_, err = m.Run(t.Context(), ints(1))
	wantError(t, err, `import "twice": result 0 is i64[1], and must be i32[?]`)

	// The call outlives a Close, and the import owns its argument.
	x := ints(1, 2)
	body = func(values []int32) (*tenon.Tensor, error) {
		values[0] = 7
		return ints(append(values, values...)...), m.Close()
	}
	wantInts(t, must(m.Run(t.Context(), x))(t)[0], 7, 2, 7, 2)
	wantInts(t, x, 1, 2)
}
