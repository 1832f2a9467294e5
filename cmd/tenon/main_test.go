package main

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
)

// The graphs of the ONNX models that the tests run, as protobuf text.
var graphs = map[string]string{
	"sub.onnx": `node {op_type: "Sub" name: "minus" input: ["x", "y"] output: "z"}
		input {name: "x" type {tensor_type {elem_type: 1 shape {dim {dim_param: "n"}}}}}
		input {name: "y" type {tensor_type {elem_type: 1 shape {dim {dim_param: "n"}}}}}
		output {name: "z"}`,
	"unsqueeze.onnx": `node {op_type: "Unsqueeze" input: ["x", "axes"] output: "z"}
		input {name: "axes" type {tensor_type {elem_type: 7 shape {dim {dim_value: 1}}}}}
		input {name: "x" type {tensor_type {elem_type: 1}}}
		output {name: "z"}`,
	"external.onnx": `node {op_type: "Neg" input: "w" output: "z"}
		initializer {name: "w" data_type: 3 dims: 1 data_location: 1 external_data {key: "location" value: "weights"}}
		output {name: "z"}`,
	"unknown.onnx": `node {op_type: "Frob" output: "a"} node {op_type: "Twiddle" input: "a" output: "z"} output {name: "z"}`,
}

const logs = `
func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %y = stablehlo.custom_call @log(%x) : (tensor<i32>) -> tensor<i32>
  return %y : tensor<i32>
}`

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// writeModel saves an ONNX model, whose graph is given as protobuf text.
func writeModel(t *testing.T, name, graph string) {
	t.Helper()
	var model onnxpb.Model
	if err := prototext.Unmarshal([]byte("ir_version: 10 opset_import {version: 21} graph {"+graph+"}"), &model); err != nil {
		t.Fatal(err)
	}
	data, err := proto.Marshal(&model)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, name, string(data))
}

// enterScratch moves to a new folder that holds the models, with a cache of its own.
func enterScratch(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("TENON_CACHE", t.TempDir())
	for name, graph := range graphs {
		writeModel(t, name, graph)
	}
	writeFile(t, "logs.mlir", logs)
}

// command runs a command line, and requires its exit status.
func command(t *testing.T, line string, status int) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if got := execute(t.Context(), strings.Fields(line), &out, &errs); got != status {
		t.Errorf("tenon %s: exit status %d, want %d\n%s", line, got, status, &errs)
	}
	return out.String(), errs.String()
}

func wantOutput(t *testing.T, line string, wants ...string) {
	t.Helper()
	stdout, stderr := command(t, line, statusDone)
	for _, want := range wants {
		if !strings.Contains(stdout, want) || stderr != "" {
			t.Errorf("tenon %s printed\n%s%swant %q", line, stdout, stderr, want)
		}
	}
}

func wantFailure(t *testing.T, line string, status int, want string) {
	t.Helper()
	_, stderr := command(t, line, status)
	if first, _, _ := strings.Cut(stderr, "\n"); !strings.Contains(first, want) {
		t.Errorf("tenon %s said\n%swant %q", line, stderr, want)
	}
}

func TestRun(t *testing.T) {
	enterScratch(t)
	command(t, "compile sub.onnx -o sub.tenon", statusDone)
	for _, model := range []string{"sub.tenon", "sub.onnx", "sub.onnx --device ref", "sub.onnx --device auto"} {
		wantOutput(t, "run "+model+" --input 2xf32=5,7 --input 2xf32=1,2", "z: f32[2] {4, 5}\n")
		wantOutput(t, "run "+model+" --input 1xf32=5 --input x=1xf32=1", "z: f32[1] {-4}\n")
	}
	for _, format := range []string{"npy", "pb"} {
		command(t, "run sub.tenon --input 9xf32=3 --input 9xf32=1 --output-dir out --output-format "+format, statusDone)
		wantOutput(t, "run sub.tenon --input 9xf32=3 --input out/output_0."+format, "1, …} min 1, mean 1, max 1\n")
	}
	command(t, "compile sub.onnx -o fixed.tenon --target c* --cpu host --const y=2xf32=1,2", statusDone)
	wantOutput(t, "run fixed.tenon --input 2xf32=0", "z: f32[2] {-1, -2}\n")
}

func TestRunSpecialises(t *testing.T) {
	enterScratch(t)
	wantOutput(t, "run unsqueeze.onnx --input 1xi64=0 --input 2xf32=1", "z: f32[1,2]")
	wantOutput(t, "run unsqueeze.onnx --input 1xi64=1 --input 2xf32=1", "z: f32[2,1]")
	wantOutput(t, "run unsqueeze.onnx --input 2x3xf32=1 --input axes=1xi64=1 --device ref", "z: f32[2,1,3]")
	wantFailure(t, "run unsqueeze.onnx --input x=2xf32=1", statusFailed, `input "axes" is missing`)
	wantFailure(t, "compile unsqueeze.onnx -o out.tenon", statusFailed, "pass --shape x=")
	wantFailure(t, "compile unsqueeze.onnx -o out.tenon --shape x=?x3", statusFailed, "pass --const axes=VALUE")
}

func TestCacheSeesExternalData(t *testing.T) {
	enterScratch(t)
	writeFile(t, "weights", "\x01")
	wantOutput(t, "run external.onnx", "{-1}")
	writeFile(t, "weights", "\x02")
	wantOutput(t, "run external.onnx", "{-2}")
}

func TestErrors(t *testing.T) {
	enterScratch(t)
	command(t, "compile sub.onnx -o sub.tenon --cpu host", statusDone)
	module := readFile(t, "sub.tenon")
	writeFile(t, "cut.tenon", module[:len(module)/2])
	writeFile(t, "changed.tenon", module[:100]+string([]byte{^module[100]})+module[101:])
	writeFile(t, "lfs.onnx", "version https://git-lfs")
	writeFile(t, "empty.onnx", "")
	writeFile(t, "notes.txt", "hello")
	for line, want := range map[string]string{
		"run sub.tenon --input 1xf32=1":                 `input "y" is missing: the inputs are x f32[n], y f32[n]`,
		"run sub.tenon --input 1xf32=1 --input 1xf64=1": `input "y" is f64[1], and must be f32[n]`,
		"run sub.tenon --input 1xf32=1 --input 2xf32=1": `size "n" is 1 on axis 0 of input "x" but 2`,
		"run sub.tenon --input w=f32=1":                 `there is no input "w": the inputs are ["x" "y"]`,
		"run sub.tenon --input x.npy":                   `input "x": open x.npy: no such file`,
		"run sub.tenon --function f":                    `no function "f": it exports "main"`,
		"run sub.tenon --device ref":                    "--device ref needs a source model",
		"run cut.tenon":                                 "cut.tenon: damaged module: it has",
		"inspect changed.tenon":                         "changed.tenon: damaged module: its checksum does not match",
		"run missing.onnx":                              "missing.onnx: no such file",
		"run .":                                         ". is not a plain file",
		"run lfs.onnx":                                  "git lfs pull",
		"run empty.onnx":                                "empty.onnx is empty",
		"run notes.txt":                                 "notes.txt is not an ONNX model",
		"run logs.mlir --input i32=1":                   `imports "log" as (i32[]) -> (i32[]), and it is not bound`,
		"inspect unknown.onnx":                          "Frob, Twiddle",
		"compile unknown.onnx -o sub.tenon":             "Frob, Twiddle",
		"compile sub.onnx -o sub.tenon --target tpu":    "cpu",
		"compile sub.onnx -o sub.tenon --cpu z80":       "x86-64-v3",
		"compile sub.onnx -o sub.tenon --dim m=1":       `no size named "m"`,
		"compile sub.tenon -o again.tenon":              "sub.tenon is compiled already",
		"compile sub.onnx -o missing/out.tenon":         "write missing/out.tenon: no such file",
	} {
		wantFailure(t, line, statusFailed, want)
	}
	for line, want := range map[string]string{
		"frobnicate":                          "unknown command",
		"run":                                 "run takes one file",
		"run sub.tenon --fast":                "unknown flag",
		"run sub.tenon --device tpu":          "the devices are cpu, cuda, vulkan, auto, ref",
		"run sub.tenon --output-format csv":   "the formats are npy and pb",
		"bench sub.tenon --duration 0":        "give a positive time",
		"compile sub.onnx":                    "add -o OUT.tenon",
		"compile sub.onnx -o ./sub.onnx":      "would overwrite the model",
		"compile sub.onnx -o a --dim n":       "write --dim NAME=N",
		"compile sub.onnx -o a --dim n=-1":    `"-1" is not a size`,
		"compile sub.onnx -o a --shape x=1,2": "is not a shape, such as 1x3x224x224",
	} {
		wantFailure(t, line, statusUsage, want)
	}
	if readFile(t, "sub.tenon") != module {
		t.Error("a failed compilation changed the output file")
	}
}

func TestWithoutClang(t *testing.T) {
	enterScratch(t)
	command(t, "compile sub.onnx -o sub.tenon --cpu host", statusDone)
	t.Setenv("PATH", t.TempDir())
	t.Setenv("TENON_CLANG", "")
	const inputs = " --input 1xf32=3 --input 1xf32=1"
	wantOutput(t, "run sub.tenon"+inputs, "{2}")
	stdout, stderr := command(t, "run sub.onnx"+inputs, statusDone)
	if stdout != "z: f32[1] {2}\n" || !strings.HasPrefix(stderr, "warning: using the reference evaluator") || strings.Count(stderr, "\n") != 1 {
		t.Errorf("got %q and %q", stdout, stderr)
	}
	for _, line := range []string{"compile sub.onnx -o sub.tenon", "bench sub.onnx" + inputs, "doctor"} {
		wantFailure(t, line, statusFailed, "install clang and lld")
	}
}

func TestCompileReports(t *testing.T) {
	enterScratch(t)
	wantOutput(t, "compile logs.mlir -o logs.tenon", "imports log (i32[]) -> (i32[])\n")
	_, stderr := command(t, "compile sub.onnx -o sub.tenon --cpu host --time-passes --dump-ir ir", statusDone)
	if dumps, _ := os.ReadDir("ir"); len(dumps) < 2 || !strings.Contains(stderr, "import\n") || !strings.Contains(stderr, "100.0%  total\n") {
		t.Errorf("dumped %v, and said\n%s", dumps, stderr)
	}
	wantOutput(t, "doctor", "a small program compiles, runs and is right")
}

func decodeJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

func TestBench(t *testing.T) {
	enterScratch(t)
	const line = "bench sub.onnx --input 9999xf32=1 --input 9999xf32=2 --duration 10ms "
	wantOutput(t, line+"--profile", `Sub "minus"`, "GFLOP/s", "outside kernels", "median ")
	stdout, _ := command(t, line+"--json --profile --trace trace.json", statusDone)
	if r := decodeJSON[benchReport](t, stdout); r.Median <= 0 || r.Min > r.Median || len(r.Kernels) != 1 || r.Kernels[0].Dispatches != 1 {
		t.Fatalf("got %s", stdout)
	} else if flops := r.Kernels[0].Arithmetic * r.Kernels[0].Median * 1e6; math.Round(flops) != 9999 {
		t.Errorf("subtracting 9999 elements counts as %v operations", flops)
	}
	if trace := decodeJSON[map[string][]any](t, readFile(t, "trace.json")); len(trace["traceEvents"]) != 1 {
		t.Errorf("the trace is %v", trace)
	}
}

func TestInspect(t *testing.T) {
	enterScratch(t)
	command(t, "compile sub.onnx -o sub.tenon --cpu x86-64", statusDone)
	wantOutput(t, "inspect sub.onnx", "which Tenon can compile", "input   x f32[n]", "output  z f32[n]")
	wantOutput(t, "inspect logs.mlir", "imports\n  log (i32[]) -> (i32[])")
	wantOutput(t, "inspect sub.tenon --extract code", "output  z f32[n]", "chosen on this machine", `; Sub "minus"`, "dispatch")
	if !strings.HasPrefix(readFile(t, "code/cpu-x86-64.so"), "\x7fELF") {
		t.Error("the extracted file is not ELF")
	}
	stdout, _ := command(t, "inspect sub.tenon --json", statusDone)
	if r := decodeJSON[report](t, stdout); !slices.Equal(r.Functions[0].Inputs[1].Shape, []any{"n"}) || len(r.Programs[0].Kernels) != 1 {
		t.Errorf("got %s", stdout)
	}
	stdout, _ = command(t, "inspect unknown.onnx --json", statusFailed)
	if r := decodeJSON[report](t, stdout); *r.Compilable || !strings.Contains(r.Problem, "Twiddle") {
		t.Errorf("got %s", stdout)
	}
}
