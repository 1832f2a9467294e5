package main

import (
	"strings"
	"testing"
)

// sums has a long sum, which the reference rounds once and a device at each step.
const sums = `
func.func @main(%x: tensor<9999xf32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %a = stablehlo.negate %x : tensor<9999xf32>
  %b = stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<9999xf32>, tensor<f32>) -> tensor<f32>
  %c = stablehlo.abs %b : tensor<f32>
  return %c : tensor<f32>
}`

func TestVerify(t *testing.T) {
	enterScratch(t)
	writeFile(t, "sums.mlir", sums)
	writeModel(t, "draws.onnx", `node {op_type: "RandomNormal" output: "z" attribute {name: "shape" ints: 2}} output {name: "z"}`)
	wantOutput(t, "verify sums.mlir --input 9999xf32=0.1", "ok output_0: error ", "tolerance 0.001\n")
	stdout, stderr := command(t, "verify sums.mlir --input 9999xf32=0.1 --tolerance 1e-9", statusFailed)
	const want = "cpu first differs from the reference at stablehlo.reduce at sums.mlir:5:"
	if !strings.HasPrefix(stdout, "differs output_0") || !strings.HasPrefix(stderr, want) || !strings.HasSuffix(stderr, "the reference has -999.9\n") {
		t.Errorf("got %s%s", stdout, stderr)
	}
	wantFailure(t, "verify draws.onnx", statusFailed, `RandomNormal "z": it draws random numbers`)
	wantFailure(t, "verify sub.onnx --device ref", statusUsage, "name another")
	wantFailure(t, "verify sub.onnx --tolerance nan", statusUsage, "give a number")
}

func TestMadeUpInputs(t *testing.T) {
	enterScratch(t)
	for line, want := range map[string]string{
		"bench --duration 1ms sub.onnx":                         "made up x f32[32], y f32[32]\n",
		"bench --duration 1ms sub.onnx --dim n=5":               "made up x f32[5], y f32[5]\n",
		"verify sub.onnx --shape y=7":                           "made up x f32[7], y f32[7]\n",
		"verify sub.onnx --input y=3xf32=1":                     "made up x f32[3]\n",
		"verify unsqueeze.onnx --input 1xi64=0 --shape x=?x?x2": "made up x f32[1,32,2]\n",
	} {
		if _, stderr := command(t, line, statusDone); stderr != want {
			t.Errorf("tenon %s said %q, want %q", line, stderr, want)
		}
	}
	for line, want := range map[string]string{
		"bench sub.onnx --dim m=1":              `no size named "m": the named sizes are ["n"]`,
		"bench sub.onnx --shape w=1":            `there is no input "w"`,
		"bench sub.onnx --dim n=99999999999999": "too large for this machine's memory",
		"bench unsqueeze.onnx --input 1xi64=0":  "pass --shape x=",
		"bench unsqueeze.onnx --shape x=2":      `input "axes" is missing`,
	} {
		wantFailure(t, line, statusFailed, want)
	}
	if _, stderr := command(t, "bench sub.onnx --shape x=2x2", statusFailed); !strings.Contains(stderr, "choose their sizes with --dim or --shape") {
		t.Errorf("got %s", stderr)
	}
}
