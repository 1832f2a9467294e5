package main

import (
	"errors"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/pipeline/jit"
)

func TestAnUnsupportedOperatorIsToldApart(t *testing.T) {
	enterScratch(t)
	writeFile(t, "unknown.mlir", `func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %y = "stablehlo.frob"(%x) : (tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}`)
	writeFile(t, "cut.mlir", "func.func @main(")
	for name, want := range map[string]bool{"unknown.onnx": true, "unknown.mlir": true, "cut.mlir": false, "unsqueeze.onnx": false} {
		_, err := compiler.Compile(t.Context(), name, compiler.Options{})
		if err == nil || errors.Is(err, compiler.ErrUnsupportedOperator) != want {
			t.Errorf("%s: got %v; want an error, for which errors.Is says %v", name, err, want)
		}
	}
}

func TestTheReferenceEvaluatorHasTheSameKindsOfError(t *testing.T) {
	enterScratch(t)
	writeModel(t, "gather.onnx", `node {op_type: "ConstantOfShape" input: "shape" output: "zeros"}
		node {op_type: "Gather" input: ["zeros", "index"] output: "z"}
		input {name: "shape" type {tensor_type {elem_type: 7 shape {dim {dim_value: 1}}}}}
		input {name: "index" type {tensor_type {elem_type: 7 shape {dim {dim_value: 1}}}}}
		output {name: "z"} output {name: "zeros"}`)
	for _, device := range []string{"cpu", jit.Reference} {
		loader := jit.Loader{Device: device}
		m, err := loader.Load(t.Context(), jit.File("gather.onnx", frontend.Options{}), tenon.WithMemoryLimit(1000))
		if err != nil {
			t.Fatal(err)
		}
		defer m.Close()
		for values, want := range map[[2]int64]error{{3, 2}: nil, {3, 3}: tenon.ErrInvalidInput, {-1, 0}: tenon.ErrInvalidInput, {1000, 0}: tenon.ErrOutOfMemory} {
			shape, _ := tenon.NewTensor(values[:1], 1)
			index, _ := tenon.NewTensor(values[1:], 1)
			if _, err := m.Run(t.Context(), shape, index); !errors.Is(err, want) {
				t.Errorf("%s, on %v: got %v, want %v", device, values, err, want)
			}
		}
	}
}
