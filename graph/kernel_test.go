package graph_test

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

// rowStatistics returns the sum of the squares of each row, and how many of its elements are positive.
func rowStatistics(x graph.Value, lanes int) graph.Tuple {
	g := x.Graph()
	return g.Kernel("row_statistics", func(k *graph.Kernel) {
		in, squares, counts := k.Operand(x), k.Result(x.DType(), x.Size(0)), k.Result(tenon.Int32, x.Size(0))
		row := k.Parallel(x.Size(0))
		sum, count := g.Zeros(x.DType(), lanes), g.Const(0).As(tenon.Int32)
		g.For(x.Size(1).Add(lanes-1).Div(lanes), func(i graph.Value) {
			v := in.LoadVector(lanes, row, i.Mul(lanes))
			sum, count = sum.Add(v.Mul(v)), count.Add(v.Gt(0).Sum().As(tenon.Int32))
		}, &sum, &count)
		squares.Store(sum.Sum(), row)
		counts.Store(count, row)
	})
}

func TestKernelWithVectors(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tenon.Float32, "rows", "columns")
	results := rowStatistics(x.Neg(), 4)
	g.Output("squares", results.At(0).Add(1))
	g.Output("counts", results.At(1))
	g.Output("in halves", rowStatistics(x.Transpose().As(tenon.Float16), 3).At(0))
	for _, kind := range deviceKinds {
		t.Run(kind, func(t *testing.T) {
			m := compile(t, g, device(t, kind))
			expect(t, m, []string{"2x5xf32=1,2,3,4,-5,-1,-1,-1,-1,0"}, "f32[2] 56 5", "i32[2] 1 4", "f16[5] 2 5 10 17 25")
			expect(t, m, []string{"2x0xf32="}, "f32[2] 1 1", "i32[2] 0 0", "f16[0]")
		})
	}
}

func TestKernelStaysWithinItsBuffers(t *testing.T) {
	g := graph.New()
	x, at := g.Input("x", tenon.Int16, "rows", 3), g.Input("at", tenon.Int64, "n", 2)
	results := g.Kernel("pick", func(k *graph.Kernel) {
		in, places := k.Operand(x), k.Operand(at)
		vectors, scalars := k.Result(tenon.Int16, "n", 3), k.Result(tenon.Bool, "n")
		i := k.Parallel("n")
		row, column := places.Load(i, 0), places.Load(i, 1)
		vectors.Store(in.LoadVector(4, row, column), i, 0) // Its last lane has no place.
		scalars.Store(in.Load(row, column).Ne(0), i)
		scalars.Store(true, i.Sub(1<<30).Sub(1<<30).Mul(2))
	})
	g.Output("vectors", results.At(0))
	g.Output("scalars", results.At(1))
	for _, kind := range deviceKinds {
		t.Run(kind, func(t *testing.T) {
			expect(t, compile(t, g, device(t, kind)), []string{"2x3xi16=1,2,3,4,5,6", "6x2xi64=1,0,0,2,1,-1,2,0,4294967296,0,0,9223372036854775807"},
				"i16[6,3] 4 5 6 3 0 0 0 4 5 0 0 0 0 0 0 0 0 0", "bool[6] 1 1 0 0 0 0")
		})
	}
}

func TestKernelWithLoopsAndBranches(t *testing.T) {
	g := graph.New()
	x, limit := g.Input("x", tenon.Int32, "n"), g.Input("limit", tenon.Int32)
	g.For(2, func(step graph.Value) {
		lower := limit.Sub(step.As(tenon.Int32))
		// It runs on one thread, and reads what it has stored.
		x = g.Kernel("insertion_sort", func(k *graph.Kernel) {
			in, most, out := k.Operand(x), k.Operand(lower).Load(), k.Result(tenon.Int32, x.Shape()...)
			g.For("n", func(i graph.Value) {
				v := in.Load(i)
				g.If(v.Gt(most), func() { v = most }, nil, &v)
				g.While(func() graph.Value { return i.Gt(0).And(out.Load(i.Sub(1)).Gt(v)) }, func() {
					out.Store(out.Load(i.Sub(1)), i)
					i = i.Sub(1)
				}, &i)
				out.Store(v, i)
			})
		}).At(0)
	}, &x)
	g.Output("sorted", x)
	weights := g.Const([]float32{1, 10, 100})
	g.Output("lanes", g.Kernel("lanes", func(k *graph.Kernel) {
		v := k.Operand(g.Const([]float32{1, 2, 3})).LoadVector(3, 0).Mul(weights)
		k.Result(tenon.Float32, 6).Store(graph.Concat(0, v.At(graph.Range{Step: -1}), graph.Stack(0, v.At(1), v.Max()), g.Arange(1).As(tenon.Float32).Exp()), 0)
	}).At(0))
	for _, kind := range deviceKinds {
		t.Run(kind, func(t *testing.T) {
			expect(t, compile(t, g, device(t, kind)), []string{"5xi32=3,50,-1,7,2", "i32=10"}, "i32[5] -1 2 3 7 9", "f32[6] 300 20 1 20 300 1")
		})
	}
}

// The grid is large enough to be shared out, and each part of it starts and ends within a row.
func TestKernelCoversItsGrid(t *testing.T) {
	const planes, rows, columns = 3, 67, 301
	g := graph.New()
	x := g.Input("x", tenon.Float32, planes, "rows", "columns")
	g.Output("y", g.Kernel("transpose", func(k *graph.Kernel) {
		p, i, j := k.Parallel(planes), k.Parallel("rows"), k.Parallel("columns")
		k.Result(tenon.Float32, planes, "columns", "rows").Store(k.Operand(x).Load(p, i, j).Sqrt().Log(), p, j, i)
	}).At(0))
	values := make([]float32, planes*rows*columns)
	for i := range values {
		values[i] = float32(i + 2)
	}
	for _, kind := range deviceKinds {
		t.Run(kind, func(t *testing.T) {
			out := must(compile(t, g, device(t, kind)).Run(t.Context(), must(tenon.NewTensor(values, planes, rows, columns))(t)))(t)
			got := must(tenon.Values[float32](out[0]))(t)
			for n, x := range values {
				p, i, j := n/columns/rows, n/columns%rows, n%columns
				if y, want := got[(p*columns+j)*rows+i], math.Log(float64(x))/2; math.Abs(float64(y)-want) > 2e-6 {
					t.Fatalf("element %d, %d, %d is %v, want %v", p, i, j, y, want)
				}
			}
		})
	}
}

// A Vulkan device need not have integers of 8, 16 or 64 bits.
func TestKernelOnTheLeastOfGPUs(t *testing.T) {
	g := graph.New()
	g.Output("y", rowStatistics(g.Input("x", tenon.Int8, "rows", "columns"), 2).At(0))
	expect(t, compile(t, g, vulkantest.Open(t).Minimal.Info().ID()), []string{"2x3xi8=1,2,3,-4,5,12"}, "i8[2] 14 -71")
}

func TestKernelCompilesForEveryTarget(t *testing.T) {
	g := graph.New()
	g.Output("y", rowStatistics(g.Input("x", tenon.Float32, "rows", "columns"), 8).At(0))
	path := filepath.Join(t.TempDir(), "kernel.tenon")
	if err := g.Save(t.Context(), path, compiler.Options{Targets: []string{"*"}, CPUs: []string{"host", "arm64-neon", "armv7-neon"}}); err != nil {
		t.Fatal(err)
	}
	m := must(tenon.Open(path))(t)
	defer m.Close()
	expect(t, m, []string{"1x2xf32=3,4"}, "f32[1] 25")
}

func TestKernelMistakes(t *testing.T) {
	type K = *graph.Kernel
	var g *graph.Graph
	var x graph.Value
	for want, body := range map[string]func(k K, in, out graph.Buffer){
		`Exp .*pass it to Operand`:                     func(K, graph.Buffer, graph.Buffer) { x.Exp() },
		`Store .*cannot store in an operand`:           func(_ K, in, _ graph.Buffer) { in.Store(1, 0, 0) },
		`Store .*cannot mix f32 and i64`:               func(k K, _, out graph.Buffer) { out.Store(k.Parallel(1), 0) },
		`Load .*takes 2 indices, not 1`:                func(_ K, in, _ graph.Buffer) { in.Load(0) },
		`Load .*an index must be a scalar`:             func(_ K, in, _ graph.Buffer) { in.Load(0, g.Arange(2)) },
		`LoadVector .*1 to 64 elements, not f32\[65\]`: func(_ K, in, _ graph.Buffer) { in.LoadVector(65, 0, 0) },
		`CumSum .*can only do arithmetic`:              func(_ K, in, out graph.Buffer) { out.Store(in.LoadVector(4, 0, 0).CumSum(0), 0) },
		`Parallel .*must follow from numbers`:          func(k K, in, _ graph.Buffer) { k.Parallel(in.Load(0, 0).As(tenon.Int32)) },
		`Parallel .*inside a loop`:                     func(k K, _, _ graph.Buffer) { g.For(2, func(graph.Value) { k.Parallel(2) }) },
		`Operand .*before the kernel`:                  func(k K, in, _ graph.Buffer) { k.Operand(in.Load(0, 0)) },
		`Kernel .*cannot take elements of i4`:          func(k K, _, _ graph.Buffer) { k.Result(tenon.Int4, 2) },
		`Kernel .*cannot take c64`:                     func(k K, _, _ graph.Buffer) { k.Result(tenon.Complex64) },
		`Kernel .*cannot hold another`:                 func(K, graph.Buffer, graph.Buffer) { g.Kernel("inner", nil) },
		`Kernel .*can do nothing else`:                 func(k K, _, out graph.Buffer) { k.CallLinked("f"); out.Store(1, 0) },
		`At .*no result 1 among 1`:                     func(K, graph.Buffer, graph.Buffer) {},
	} {
		g = graph.New()
		x = g.Input("x", tenon.Float32, "n", 4)
		g.Kernel("k", func(k K) { body(k, k.Operand(x), k.Result(tenon.Float32, 4)) }).At(1)
		expectError(t, g.Err(), want)
	}
}
