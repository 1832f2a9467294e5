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

func TestKeepOutputs(t *testing.T) {
	enterScratch(t)
	writeModel(t, "three.onnx", `node {op_type: "Neg" input: "x" output: "inner"} node {op_type: "Add" input: ["inner", "inner"] output: "out.a"}
		node {op_type: "Abs" input: "inner" output: "out.b"} node {op_type: "Twiddle" input: "x" output: "unknown"}
		input {name: "x" type {tensor_type {elem_type: 1 shape {dim {dim_value: 2} dim {dim_param: "n"}}}}}
		output {name: "out.a"} output {name: "unknown"} output {name: "out.b"}`)
	writeModel(t, "list.onnx", `node {op_type: "SequenceEmpty" output: "list"} output {name: "list"}`)
	writeFile(t, "two.mlir", `func.func @main(%x: tensor<2x?xf32>) ->
		(tensor<2x?xf32> {jax.result_info = "result[0]"}, tensor<2x?xf32> {jax.result_info = "result[1]"}) {
		%y = stablehlo.negate %x : tensor<2x?xf32>
		return %x, %y : tensor<2x?xf32>, tensor<2x?xf32>
	}`)
	for flags, want := range map[string]string{
		"three.onnx --keep-outputs out.b,inner":        "out.b: f32[2,2] {1, 2, 3, 4}\ninner: f32[2,2] {-1, -2, -3, -4}\n",
		"three.onnx --keep-outputs out.b[:,-1:],out.*": "out.b: f32[2,1] {2, 4}\nout.a: f32[2,2] {-2, -4, -6, -8}\n",
		"three.onnx --keep-outputs out.?[1:9,-7:-1]":   "out.a: f32[1,1] {-6}\nout.b: f32[1,1] {3}\n",
		"two.mlir --keep-outputs result[1]":            "result[1]: f32[2,2] {-1, -2, -3, -4}\n",
		"two.mlir --keep-outputs result[1][:1]":        "result[1]: f32[1,2] {-1, -2}\n",
	} {
		command(t, "compile -o kept.tenon --cpu host "+flags, statusDone)
		if got, _ := command(t, "run kept.tenon --input 2x2xf32=1,2,3,4", statusDone); got != want {
			t.Errorf("with %s, got\n%swant\n%s", flags, got, want)
		}
	}
	for flags, want := range map[string]string{
		"three.onnx --keep-outputs out.c":      `no output named "out.c" to keep; its outputs are ["out.a" "unknown" "out.b"]`,
		"three.onnx --keep-outputs out.a[0,1]": "give START:STOP for each of its first axes",
		"sub.onnx --keep-outputs z[:,:]":       "2 ranges are too many",
		"list.onnx --keep-outputs list[:1]":    "only a plain tensor can be kept in part",
		"three.onnx --keep-outputs unknown":    "Twiddle",
		"two.mlir --keep-outputs y":            `no output named "y"`,
	} {
		wantFailure(t, "compile -o out.tenon "+flags, statusFailed, want)
	}
}
