package main

import (
	"fmt"
	"strings"
	"testing"
)

// repeated joins n copies of text, in which <i> counts from 0 and <j> from 1.
func repeated(n int, text string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.NewReplacer("<i>", fmt.Sprint(i), "<j>", fmt.Sprint(i+1)).Replace(text))
	}
	return all.String()
}

// declare spells a float input of an ONNX graph.
func declare(name, dims string) string {
	return fmt.Sprintf(`input {name: %q type {tensor_type {elem_type: 1 shape {%s}}}}`, name, dims)
}

// Each of these small models would take hours, or all of memory, but for a limit.

func TestLimitsOnStableHLO(t *testing.T) {
	enterScratch(t)
	const scalar, main = "tensor<f32>", "func.func @main(%x: T) -> T { %y = call @f0(%x) : (T) -> T return %y : T }\n"
	calls := func(n int, body string) string {
		return main + repeated(n, "func.func private @f<i>(%x: T) -> T {"+body+"}\n") +
			fmt.Sprintf("func.func private @f%d(%%x: T) -> T { return %%x : T }", n)
	}
	const loop = `%y = stablehlo.while(%v = %x) : T cond { %c = stablehlo.constant dense<false> : tensor<i1> stablehlo.return %c : tensor<i1> }
		do { %w = func.call @f<j>(%v) : (T) -> T stablehlo.return %w : T } return %y : T`
	for want, c := range map[string]struct{ text, tensor string }{
		"more than 1048576 nodes": {calls(60, "%y = call @f<j>(%x) : (T) -> T %z = call @f<j>(%y) : (T) -> T return %z : T"), scalar},
		"nest more than 200 deep": {calls(300, "%y = call @f<j>(%x) : (T) -> T return %y : T"), scalar},
		"takes too many passes":   {calls(40, loop), "tensor<?xf32>"},
		"deeper than 200 levels":  {calls(0, ""), strings.Repeat("tuple<", 300)},
		"rank 65 is above":        {calls(0, ""), "tensor<" + strings.Repeat("1x", 65) + "f32>"},
		"is too large":            {calls(0, ""), "tensor<99999999x99999999xf32>"},
		"more than 4096 others":   {"!t0 = tensor<f32>\n" + repeated(60, "!t<j> = tuple<!t<i>, !t<i>>\n") + calls(0, ""), "!t60"},
	} {
		writeFile(t, "m.mlir", strings.ReplaceAll(c.text, "T", c.tensor))
		wantFailure(t, "inspect m.mlir", statusFailed, want)
	}
}

func TestLimitsOnONNX(t *testing.T) {
	enterScratch(t)
	x := declare("x", `dim {dim_param: "n"}`) + `output {name: "y"}`
	// functions closes the graph, and leaves the last function for writeModel to close.
	functions := func(n int, body string) string {
		return `node {op_type: "f0" input: "x" output: "y"}` + x + repeated(n, `} functions {name: "f<i>" input: "x" output: "y"`+body) +
			fmt.Sprintf(`} functions {name: "f%d" input: "x" output: "y" node {op_type: "Neg" input: "x" output: "y"}`, n)
	}
	const (
		call = `node {op_type: "f<j>" input: "x" output: "y"}`
		loop = `node {op_type: "Loop" input: ["", "", "x"] output: "y" attribute {name: "body" g {
			input {name: "i"} input {name: "c"} input {name: "x"} output {name: "c"} output {name: "y"}` + call + `}}}`
		// A graph that is passed to a function, and that takes itself for a branch.
		again = `node {op_type: "Constant" output: "c" attribute {name: "value_int" i: 1}}
			node {op_type: "If" input: "c" output: "y" attribute {name: "then_branch" ref_attr_name: "g"}}`
		huge = `node {op_type: "RandomUniform" output: "r" attribute {name: "shape" ints: [4000, 4000]} attribute {name: "seed" f: 1}}`
	)
	for want, graph := range map[string]string{
		"more than 1048576 nodes": functions(60, `node {op_type: "f<j>" input: "x" output: "t"} node {op_type: "f<j>" input: "t" output: "y"}`),
		"nest more than 200 deep": functions(300, call),
		"takes too many passes":   functions(40, loop),
		"more than 200 deep": `node {op_type: "f" output: "y" attribute {name: "g" g {` + again + `output {name: "y"}}}}` + x +
			`} functions {name: "f" output: "y"` + again,
		"rank 65 is above": declare("y", strings.Repeat("dim {dim_value: 1}", 65)) + `output {name: "y"}`,
		"too complex an expression": x + `node {op_type: "Shape" input: "x" output: "s0"} node {op_type: "Identity" input: "s60" output: "y"}` +
			repeated(60, `node {op_type: "Mul" input: ["s<i>", "s<i>"] output: "s<j>"}`),
		"a size is too complex": declare("x", repeated(60, `dim {dim_param: "n<i>"}`)) + `output {name: "y"}
			node {op_type: "Constant" output: "p" attribute {name: "value_ints" ints: [` + strings.Repeat("1,", 119) + `1]}}
			node {op_type: "Pad" input: ["x", "p"] output: "y"}`,
		"sparse tensors may take 1024 MiB": `output {name: "y"}
			sparse_initializer {dims: 1000000000 values {name: "y" data_type: 1 dims: 0} indices {data_type: 7 dims: 0}}`,
		"must be known when compiling": x + huge + `node {op_type: "MatMul" input: ["r", "r"] output: "p"}
			node {op_type: "ReduceMax" input: "p" output: "m"} node {op_type: "Cast" input: "m" output: "a" attribute {name: "to" i: 7}}
			node {op_type: "Unsqueeze" input: ["x", "a"] output: "y"}`,
	} {
		writeModel(t, "m.onnx", graph)
		wantFailure(t, "inspect m.onnx", statusFailed, want)
	}
}

func TestMemoryLimit(t *testing.T) {
	enterScratch(t)
	writeModel(t, "fill.onnx", `node {op_type: "ConstantOfShape" input: "shape" output: "y"} output {name: "y"}
		input {name: "shape" type {tensor_type {elem_type: 7 shape {dim {dim_value: 2}}}}}`)
	for _, line := range []string{"run fill.onnx", "run fill.onnx --device ref"} {
		wantOutput(t, line+" --memory-limit 5000 --input 2xi64=30", "f32[30,30]")
		wantFailure(t, line+" --memory-limit 5000 --input 2xi64=40", statusFailed, "out of memory")
		wantFailure(t, line+" --input 2xi64=4000000000", statusFailed, "out of memory")
	}
}
