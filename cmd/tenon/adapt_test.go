package main

import "testing"

func TestUntie(t *testing.T) {
	enterScratch(t)
	const inputs = " --input 2xf32=5,7 --input 1xf32=1"
	command(t, "compile sub.onnx -o tied.tenon --cpu host", statusDone)
	wantFailure(t, "run tied.tenon"+inputs, statusFailed, "--untie n")
	command(t, "compile sub.onnx -o untied.tenon --cpu host --untie n", statusDone)
	for _, model := range []string{"untied.tenon", "sub.onnx", "sub.onnx --device ref"} {
		wantOutput(t, "run "+model+inputs, "z: f32[2] {4, 6}\n")
	}
	wantFailure(t, "compile sub.onnx -o out.tenon --shape x=2 --shape y=1", statusFailed, "pass --untie n")
	command(t, "compile sub.onnx -o out.tenon --cpu host --shape x=2 --shape y=1 --untie n", statusDone)
	wantFailure(t, "compile sub.onnx -o out.tenon --untie m", statusFailed, `no size named "m"`)
	wantFailure(t, "compile sub.onnx -o out.tenon --untie n --dim n=1", statusFailed, "both fixed and untied")
	wantFailure(t, "compile logs.mlir -o out.tenon --untie n", statusFailed, "for ONNX models")
}

// In this model y must be one longer than x, so it cannot even be imported while they share a name.
func TestUntieWhatCannotBeEqual(t *testing.T) {
	enterScratch(t)
	writeModel(t, "longer.onnx", `node {op_type: "Concat" input: ["x", "w"] output: "c" attribute {name: "axis" i: 0}}
		node {op_type: "MatMul" input: ["c", "y"] output: "z"}
		initializer {name: "w" data_type: 1 dims: 1 float_data: 10}
		input {name: "x" type {tensor_type {elem_type: 1 shape {dim {dim_param: "n"}}}}}
		input {name: "y" type {tensor_type {elem_type: 1 shape {dim {dim_param: "n"}}}}}
		output {name: "z"}`)
	wantFailure(t, "compile longer.onnx -o out.tenon", statusFailed, "pass --untie n")
	wantOutput(t, "run longer.onnx --device ref --input 1xf32=1 --input 2xf32=2,3", "z: f32[] {32}\n")
}

func TestKeepInput(t *testing.T) {
	enterScratch(t)
	writeModel(t, "scale.onnx", `node {op_type: "Mul" input: ["x", "listed"] output: "p"} node {op_type: "Add" input: ["p", "unlisted"] output: "z"}
		initializer {name: "listed" data_type: 1 float_data: 2} initializer {name: "unlisted" data_type: 1 float_data: 1}
		input {name: "listed" type {tensor_type {elem_type: 1 shape {}}}}
		input {name: "x" type {tensor_type {elem_type: 1 shape {}}}}
		output {name: "z"}`)
	wantOutput(t, "run scale.onnx --input f32=3", "{7}")
	wantOutput(t, "run scale.onnx --input f32=3 --input listed=f32=10", "{31}")
	wantOutput(t, "run scale.onnx --input f32=3 --input unlisted=f32=10", "{16}")
	command(t, "compile scale.onnx -o kept.tenon --cpu host --keep-input unlisted --keep-input listed", statusDone)
	wantOutput(t, "run kept.tenon --input f32=10 --input f32=3 --input f32=5", "{35}")
	wantFailure(t, "compile scale.onnx -o out.tenon --keep-input x", statusFailed, `no initialiser named "x"`)
}
