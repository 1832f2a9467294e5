package graph_test

import (
	"context"
	"math"
	"os"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
	"github.com/tenon/tenon/internal/testing/clangtest"
	"github.com/tenon/tenon/internal/testing/cudatest"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

const digits = "../examples/digits/digits.onnx"

func TestCallONNX(t *testing.T) {
	pixels := make([]uint8, 2*28*28)
	scaled := make([]float32, len(pixels))
	for i := range pixels {
		pixels[i] = uint8(i * i >> 5)
		scaled[i] = float32(pixels[i]) / 255
	}
	path, options := write(t, "digits.tenon", ""), compiler.Options{CPUs: []string{"host"}}
	open := func(saved error) (m *tenon.Module, kernels int) {
		file := must(os.ReadFile(must(path, saved)(t)))(t)
		m = must(tenon.Load(file))(t)
		t.Cleanup(func() { _ = m.Close() })
		return m, len(must(format.Read(file))(t).Programs[0].Kernels)
	}
	alone, kernels := open(must(compiler.Compile(t.Context(), digits, options))(t).Save(path))
	want := must(tenon.Values[float32](must(alone.Run(t.Context(), must(tenon.NewTensor(scaled, 2, 1, 28, 28))(t)))(t)[0]))(t)

	g := graph.New()
	images := g.Input("pixels", tenon.Uint8, "count", 28, 28).As(tenon.Float32).Div(255).ExpandDims(1)
	g.Output("doubled", g.Call(digits, images).Named(alone.Functions()[0].Signature().Outputs[0].Name).Mul(2))
	m, fused := open(g.Save(t.Context(), path, options))
	if fused != kernels {
		t.Errorf("there are %d kernels, and the model alone has %d", fused, kernels)
	}
	if got := m.Functions()[0].Signature().String(); got != "(u8[count,28,28]) -> (f32[count,10])" {
		t.Errorf("the signature is %s", got)
	}
	for i, y := range must(tenon.Values[float32](must(m.Run(t.Context(), must(tenon.NewTensor(pixels, 2, 28, 28))(t)))(t)[0]))(t) {
		if math.Abs(float64(y-2*want[i])) > 1e-4 {
			t.Errorf("output %d is %v, want twice %v", i, y, want[i])
		}
	}
}

// growing has a recursive function, an import, and a loop whose value grows.
const growing = `
func.func private @report(tensor<i32>) -> tensor<i32>
func.func private @triangle(%n: tensor<i32>) -> tensor<i32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %more = stablehlo.compare GT, %n, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %r = "stablehlo.if"(%more) ({
    %m = stablehlo.subtract %n, %one : tensor<i32>
    %t = func.call @triangle(%m) : (tensor<i32>) -> tensor<i32>
    %s = stablehlo.add %t, %n : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }, {
    stablehlo.return %zero : tensor<i32>
  }) : (tensor<i1>) -> tensor<i32>
  return %r : tensor<i32>
}
func.func @main(%x: tensor<?xf32>, %n: tensor<i32>) -> (tensor<?xf32>, tensor<i32>) {
  %y = stablehlo.while(%v = %x) : tensor<?xf32>
  cond {
    %size = stablehlo.get_dimension_size %v, dim = 0 : (tensor<?xf32>) -> tensor<i32>
    %c = stablehlo.compare LT, %size, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  } do {
    %w = stablehlo.concatenate %v, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    stablehlo.return %w : tensor<?xf32>
  }
  %t = func.call @triangle(%n) : (tensor<i32>) -> tensor<i32>
  %u = func.call @report(%t) : (tensor<i32>) -> tensor<i32>
  return %y, %u : tensor<?xf32>, tensor<i32>
}`

func TestCallStableHLOTwice(t *testing.T) {
	path, g := write(t, "growing.mlir", growing), graph.New()
	first := g.Call(path, g.Input("x", tenon.Float32, "n").At(graph.Range{From: 1}), 3)
	second := g.Call(path, first.At(0), first.At(1))
	g.Output("y", second.At(0))
	g.Output("t", second.At(1))
	for _, kind := range deviceKinds {
		t.Run(kind, func(t *testing.T) {
			m := must(g.Compile(t.Context(), tenon.WithDevice(device(t, kind)), tenon.WithImport("report", "(i32[]) -> (i32[])",
				func(_ context.Context, args []*tenon.Tensor) ([]*tenon.Tensor, error) { return args, nil })))(t)
			defer m.Close()
			expect(t, m, []string{"3xf32=9,1,2"}, "f32[8] 1 2 1 2 1 2 1 2", "i32[] 21")
		})
	}
}

func tensorInfo(name string, element int32, dims ...*onnxpb.Shape_Dim) *onnxpb.ValueInfo {
	return &onnxpb.ValueInfo{Name: &name, Type: &onnxpb.Type{TensorType: &onnxpb.Type_Tensor{ElemType: &element, Shape: &onnxpb.Shape{Dim: dims}}}}
}

// scaledSum writes a model of ReduceSum(com.example.Scale(x, by=1.5), axes), in which axes is an input.
func scaledSum(t *testing.T) string {
	t.Helper()
	const float, int64s = 1, 7
	n := &onnxpb.Shape_Dim{DimParam: new("n")}
	return write(t, "model.onnx", string(must(proto.Marshal(&onnxpb.Model{
		OpsetImport: []*onnxpb.Opset{{Version: new(int64(18))}, {Domain: new("com.example"), Version: new(int64(1))}},
		Graph: &onnxpb.Graph{
			Input:     []*onnxpb.ValueInfo{tensorInfo("x", float, n), tensorInfo("axes", int64s, &onnxpb.Shape_Dim{DimValue: new(int64(1))})},
			ValueInfo: []*onnxpb.ValueInfo{tensorInfo("scaled", float, n)},
			Output:    []*onnxpb.ValueInfo{{Name: new("sum")}},
			Node: []*onnxpb.Node{
				{Domain: new("com.example"), OpType: new("Scale"), Input: []string{"x"}, Output: []string{"scaled"},
					Attribute: []*onnxpb.Attribute{{Name: new("by"), F: new(float32(1.5))}}},
				{OpType: new("ReduceSum"), Input: []string{"scaled", "axes"}, Output: []string{"sum"}},
			},
		},
	}))(t)))
}

func scale(node graph.Node) []graph.Value {
	x := node.Inputs[0]
	return []graph.Value{x.Graph().Kernel("scale", func(k *graph.Kernel) {
		i := k.Parallel(x.Size(0).Add(3).Div(4)).Mul(4)
		k.Result(x.DType(), x.Shape()...).Store(k.Operand(x).LoadVector(4, i).Mul(node.Attributes["by"]), i)
	}).At(0)}
}

func TestKernelStandsForAnOperator(t *testing.T) {
	g := graph.New()
	g.Define("com.example.Scale", scale)
	g.Define("scale", scale)
	x := g.Input("x", tenon.Float32, "size")
	g.Output("onnx", g.Call(scaledSum(t), graph.Concat(0, x, x), []int{0}).Named("sum"))
	g.Output("stablehlo", g.Call(write(t, "model.mlir", `
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = stablehlo.custom_call @scale(%x) {api_version = 4 : i32, backend_config = {by = dense<3.0> : tensor<f32>}} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}`), x).At(0))
	for _, kind := range deviceKinds {
		t.Run(kind, func(t *testing.T) {
			expect(t, compile(t, g, device(t, kind)), []string{"5xf32=1,2,3,4,5"}, "f32[1] 45", "f32[5] 3 6 9 12 15")
		})
	}
}

func TestCallMistakes(t *testing.T) {
	model := scaledSum(t)
	type V = graph.Value
	defined := func(g *graph.Graph, y func(x V) V, inputs ...any) graph.Tuple {
		g.Define("com.example.Scale", func(node graph.Node) []V { return []V{y(node.Inputs[0])} })
		return g.Call(model, inputs...)
	}
	axes := []int{0}
	for want, build := range map[string]func(g *graph.Graph, x V){
		`Call .*no such file`:                            func(g *graph.Graph, x V) { g.Call("missing.onnx", x) },
		`Call .*unsupported operator: com.example.Scale`: func(g *graph.Graph, x V) { g.Call(model, x, axes) },
		`Call .*takes 1 inputs, not 0`:                   func(g *graph.Graph, _ V) { g.Call(digits) },
		`Call .*takes 2 inputs, not 1`:                   func(g *graph.Graph, x V) { defined(g, V.Neg, x) },
		`Call .*"x" of .* is f32\[n\], not i32`:          func(g *graph.Graph, x V) { defined(g, V.Neg, x.As(tenon.Int32), axes) },
		`Call .*"axes" of .* must be a constant`:         func(g *graph.Graph, x V) { defined(g, V.Neg, x, g.Input("axes", tenon.Int64, 1)) },
		`Named .*no output "y": the names are \["sum"\]`: func(g *graph.Graph, x V) { defined(g, V.Neg, x, axes).Named("y") },
		`^Not at .*not defined on f32`:                   func(g *graph.Graph, x V) { defined(g, V.Not, x, axes) },
		`Add .*only the node's inputs`:                   func(g *graph.Graph, x V) { defined(g, func(y V) V { return y.Add(x) }, x, axes) },
		`Call .*output 0 of the definition`:              func(g *graph.Graph, x V) { defined(g, func(V) V { return V{} }, x, axes) },
	} {
		g := graph.New()
		build(g, g.Input("x", tenon.Float32, "size"))
		expectError(t, g.Err(), want)
	}
}

const doubleInC = `
#include <stdint.h>
void Scale(float *, float *y, int64_t, int64_t n, int64_t, float *, const float *x, int64_t, int64_t, int64_t) {
  for (int64_t i = 0; i < n; i++) y[i] = x[i] * 2;
}`

func TestLink(t *testing.T) {
	clangtest.NeedLinking(t)
	g := graph.New()
	g.Link(write(t, "scale.c", doubleInC))
	x := g.Input("x", tenon.Float32, "size")
	g.Output("direct", g.Kernel("double", func(k *graph.Kernel) {
		k.Result(tenon.Float32, "size")
		k.Operand(x)
		k.CallLinked("Scale")
	}).At(0))
	g.Output("onnx", g.Call(scaledSum(t), x, []int{0}).At(0))
	expect(t, compile(t, g, "cpu"), []string{"3xf32=1,2,3"}, "f32[3] 2 4 6", "f32[1] 12")
	t.Run("auto passes over a GPU", func(t *testing.T) {
		cudatest.UseStandIn(t)
		vulkantest.Open(t)
		if device := compile(t, g, "auto").Device(); device != "cpu" {
			t.Errorf("the device is %s", device)
		}
	})
	_, err := run(t, compile(t, g, "ref"), "1xf32=1")
	expectError(t, err, `the reference evaluator cannot call the linked function "Scale"`)
	err = g.Save(t.Context(), write(t, "out.tenon", ""), compiler.Options{Targets: []string{"vulkan"}})
	expectError(t, err, `^Kernel "double" at .*"Scale" can run only on a CPU`)
}

func TestCallUntiesFixedSizes(t *testing.T) {
	const float = 1
	n := &onnxpb.Shape_Dim{DimParam: new("n")}
	path := write(t, "model.onnx", string(must(proto.Marshal(&onnxpb.Model{
		OpsetImport: []*onnxpb.Opset{{Version: new(int64(18))}},
		Graph: &onnxpb.Graph{
			Input:  []*onnxpb.ValueInfo{tensorInfo("x", float, n), tensorInfo("y", float, n)},
			Output: []*onnxpb.ValueInfo{{Name: new("z")}},
			Node:   []*onnxpb.Node{{OpType: new("Sub"), Input: []string{"x", "y"}, Output: []string{"z"}}},
		},
	}))(t)))
	g := graph.New()
	g.Output("z", g.Call(path, g.Input("x", tenon.Float32, 2), g.Input("y", tenon.Float32, 1)).At(0))
	expect(t, compile(t, g, device(t, "cpu")), []string{"2xf32=5,7", "1xf32=1"}, "f32[2] 4 6")
}
