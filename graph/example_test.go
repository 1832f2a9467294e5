package graph_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/graph"
)

// show compiles a graph, runs it on one tensor, and prints its first output.
func show(g *graph.Graph, values []float32, shape ...int) {
	ctx := context.Background()
	m, err := g.Compile(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	x, _ := tenon.NewTensor(values, shape...)
	out, err := m.Run(ctx, x)
	if err != nil {
		log.Fatal(err)
	}
	y, _ := tenon.Values[float32](out[0])
	fmt.Printf("%v %.4g\n", out[0], y)
}

// Each row is scaled to a length of 1.
func Example() {
	g := graph.New()
	x := g.Input("x", tenon.Float32, "rows", 2)
	g.Output("unit", x.Div(x.Mul(x).Sum(-1).Sqrt().ExpandDims(-1)))

	ctx := context.Background()
	m, err := g.Compile(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	rows, _ := tenon.NewTensor([]float32{3, 4, 0, -2}, 2, 2)
	out, err := m.Run(ctx, rows)
	if err != nil {
		log.Fatal(err)
	}
	unit, _ := tenon.Values[float32](out[0])
	fmt.Println(unit)
	// Output: [0.6 0.8 0 -1]
}

// The differences of neighbours are x[1:] - x[:-1].
func ExampleValue_At() {
	g := graph.New()
	x := g.Input("x", tenon.Float32, "n")
	g.Output("differences", x.At(graph.Range{From: 1}).Sub(x.At(graph.Range{To: -1})))
	show(g, []float32{1, 4, 9, 16}, 4)
	// Output: f32[3] [3 5 7]
}

// Newton's method finds square roots.
func ExampleGraph_While() {
	g := graph.New()
	x := g.Input("x", tenon.Float32, "n")
	root := x
	g.While(func() graph.Value { return root.Mul(root).Div(x).Sub(1).Abs().Max().Gt(1e-6) }, func() {
		root = root.Add(x.Div(root)).Div(2)
	}, &root)
	g.Output("root", root)
	show(g, []float32{2, 81}, 2)
	// Output: f32[2] [1.414 9]
}

// A kernel finds the dot product of each row with itself, eight elements at a time.
func ExampleGraph_Kernel() {
	g := graph.New()
	x := g.Input("x", tenon.Float32, "rows", "columns")
	squares := g.Kernel("squares", func(k *graph.Kernel) {
		in, out := k.Operand(x), k.Result(tenon.Float32, "rows")
		row, sum := k.Parallel("rows"), g.Zeros(tenon.Float32, 8)
		g.For(x.Size(1).Add(7).Div(8), func(i graph.Value) {
			v := in.LoadVector(8, row, i.Mul(8))
			sum = sum.Add(v.Mul(v))
		}, &sum)
		out.Store(sum.Sum(), row)
	})
	g.Output("squares", squares.At(0))
	show(g, []float32{1, 2, 3, 4, 5, 6}, 2, 3)
	// Output: f32[2] [14 77]
}

// Scaling the pixels and choosing the likeliest class become part of a model, in one module file.
func ExampleGraph_Call() {
	g := graph.New()
	pixels := g.Input("pixels", tenon.Uint8, "batch", 28, 28)
	scores := g.Call("../examples/digits/digits.onnx", pixels.As(tenon.Float32).Div(255).ExpandDims(1)).At(0)
	g.Output("digit", scores.ArgMax(-1))

	dir, _ := os.MkdirTemp("", "")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "digits.tenon")
	if err := g.Save(context.Background(), path, compiler.Options{CPUs: []string{"host"}}); err != nil {
		log.Fatal(err)
	}
	m, err := tenon.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	fmt.Println(m.Functions()[0].Signature())
	// Output: (u8[batch,28,28]) -> (i64[batch])
}
