package graph_test

import (
	"fmt"
	"log/slog"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/pipeline/jit"
	"github.com/tenon/tenon/internal/testing/clangtest"
)

func TestCaches(t *testing.T) {
	t.Setenv("TENON_CACHE", t.TempDir())
	jit.Forget()
	source := write(t, "scale.c", doubleInC)
	check := func(want string, lastWeight, factor float32, link ...string) {
		t.Helper()
		var log strings.Builder
		g := graph.New()
		g.Logger = slog.New(slog.NewTextHandler(&log, nil))
		g.Link(link...)
		x := g.Input("x", tenon.Float32, 1).Mul(append(make([]float32, 9999), lastWeight))
		g.Output("y", g.Kernel("times", func(k *graph.Kernel) {
			k.Result(tenon.Float32).Store(k.Operand(x).Load(9999).Mul(factor))
		}).At(0))
		expect(t, compile(t, g, "cpu"), []string{"1xf32=1"}, fmt.Sprint("f32[] ", lastWeight*factor))
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log)
		}
	}
	check("pass=canonicalize elapsed=", 2, 3)
	check("cache=memory", 2, 3)
	jit.Forget()
	check("cache=disk", 2, 3)
	check("cache=memory", 2, 3)
	check("pass=cpu-link elapsed=", 5, 3)
	check("pass=cpu-kernels", 2, 7)
	clangtest.NeedLinking(t)
	check("pass=cpu-kernels", 2, 3, source)
	check("cache=memory", 2, 3, source)
	if err := os.WriteFile(source, []byte(strings.Replace(doubleInC, "* 2", "* 3", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	check("pass=cpu-kernels", 2, 3, source)
}

func TestAGraphOutlivesItsCompilation(t *testing.T) {
	g := graph.New()
	weights := []float32{1, 2}
	x := g.Input("x", tenon.Float32, 2).Mul(must(tenon.NewTensor(weights, 2))(t))
	weights[0] = 100
	unused := x.Neg()
	g.Output("x", x)
	first := compile(t, g, "ref")
	g.Output("sum", unused.Add(g.Input("y", tenon.Float32)))

	path := write(t, "graph.tenon", "")
	if err := g.Save(t.Context(), path, compiler.Options{CPUs: []string{"host"}}); err != nil {
		t.Fatal(err)
	}
	expectError(t, g.Save(t.Context(), path, compiler.Options{Dims: map[string]int{"n": 1}}), "takes no Dims")
	saved := must(tenon.Open(path))(t)
	defer saved.Close()
	expect(t, first, []string{"2xf32=3,4"}, "f32[2] 3 8")
	expect(t, saved, []string{"2xf32=3,4", "f32=10"}, "f32[2] 3 8", "f32[2] 7 2")
}

// formulas each have ten operations.
var formulas = []struct {
	name  string
	graph func(x graph.Value) graph.Value
	loop  func(y, x []float32)
}{
	{"gelu", func(x graph.Value) graph.Value {
		return x.Mul(x).Mul(x).Mul(0.044715).Add(x).Mul(0.7978846).Tanh().Add(1).Mul(x).Mul(0.5).Minimum(6)
	}, func(y, x []float32) {
		for i, x := range x {
			y[i] = min((float32(math.Tanh(float64((x*x*x*0.044715+x)*0.7978846)))+1)*x*0.5, 6)
		}
	}},
	{"polynomial", func(x graph.Value) graph.Value {
		return x.Mul(0.1).Add(0.2).Mul(x).Add(0.3).Mul(x).Add(0.4).Mul(x).Add(0.5).Mul(x).Add(0.6)
	}, func(y, x []float32) {
		for i, x := range x {
			y[i] = ((((x*0.1+0.2)*x+0.3)*x+0.4)*x+0.5)*x + 0.6
		}
	}},
}

func elementwise(formula func(graph.Value) graph.Value) *graph.Graph {
	g := graph.New()
	g.Output("y", formula(g.Input("x", tenon.Float32, "n")))
	return g
}

func BenchmarkElementwise(b *testing.B) {
	x := make([]float32, 1_000_000)
	for i := range x {
		x[i] = float32(math.Sin(float64(i)) * 3)
	}
	y := slices.Clone(x)
	for _, f := range formulas {
		b.Run(f.name+"/go", func(b *testing.B) {
			for b.Loop() {
				f.loop(y, x)
			}
		})
		b.Run(f.name+"/tenon", func(b *testing.B) {
			m := must(elementwise(f.graph).Compile(b.Context(), tenon.WithThreads(1)))(b)
			defer m.Close()
			main, in, out := m.Functions()[0], must(tenon.NewTensor(x, len(x)))(b), []*tenon.Tensor{must(tenon.NewTensor(y, len(y)))(b)}
			for b.Loop() {
				if err := main.RunInto(b.Context(), out, in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// Each step builds the graph, and ends with a module that is ready to run.
func BenchmarkCompile(b *testing.B) {
	for _, from := range []string{"cold", "disk", "memory"} {
		b.Run(from, func(b *testing.B) {
			step := func() { _ = must(elementwise(formulas[0].graph).Compile(b.Context()))(b).Close() }
			if from != "cold" {
				b.Setenv("TENON_CACHE", b.TempDir())
				jit.Forget()
				step()
			}
			for b.Loop() {
				if from == "disk" {
					jit.Forget()
				}
				step()
			}
		})
	}
}
