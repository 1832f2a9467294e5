package graph_test

import (
	"fmt"
	"regexp"
	"runtime"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
)

// The results are what NumPy gives.
func TestOperations(t *testing.T) {
	g, all := graph.New(), graph.Range{}
	x, c := g.Input("x", tenon.Float32, "n", 3), g.Input("c", tenon.Int32, "n", 3, 4)
	i, k := g.Input("i", tenon.Int32, tenon.Dynamic), g.Input("k", tenon.Int32)
	top, where := x.TopK(-1, 2)
	cases := []struct {
		y    graph.Value
		want string
	}{
		{x.Add([]float32{10, 20, 30}).Mul(2).Sub(1).Div(4), "f32[2,3] 5.25 8.75 16.25 6.75 12.25 11.75"},
		{g.Const(1).Sub(x), "f32[2,3] 0 3 -2 -3 -4 7"},
		{x.Div(g.Const(2).Sqrt()), "f32[2,3] 0.7071 -1.414 2.121 2.828 3.536 -4.243"},
		{x.Div(x.Size(0).Sqrt()), "f32[2,3] 0.7071 -1.414 2.121 2.828 3.536 -4.243"},
		{x.As(tenon.Float64).Mul(0.1).Sub(0.1).At(0, 0), "f64[] 0"},
		{x.Pow(2).Rem(7), "f32[2,3] 1 4 2 2 4 1"},
		{x.Clip(-1, 2).Neg(), "f32[2,3] -1 1 -2 -2 -2 1"},
		{x.Abs().Log().Exp().Sqrt(), "f32[2,3] 1 1.414 1.732 2 2.236 2.449"},
		{x.Div(8).Expm1().Log1p(), "f32[2,3] 0.125 -0.25 0.375 0.5 0.625 -0.75"},
		{x.Sin().Add(x.Cos().Mul(x.Tan())).Add(x.Tanh()), "f32[2,3] 2.445 -2.783 1.277 -0.5143 -0.9179 -0.4412"},
		{x.Sigmoid().Add(x.Erf()).Atan2(2), "f32[2,3] 0.6667 -0.4129 0.7734 0.7809 0.7837 -0.4627"},
		{graph.Stack(0, x.Div(2).Floor(), x.Div(2).Ceil(), x.Div(2).Round(), x.Sign()).At(all, 1), "f32[4,3] 2 2 -3 2 3 -3 2 2 -3 1 1 -1"},
		{graph.Stack(0, i.Lt(2), i.Le(2), i.Gt(-3), i.Ge(-3), i.Eq(2), i.Ne(2)), "bool[6,3] 0 1 0 1 1 1 1 0 1 1 1 1 1 0 1 0 1 0"},
		{graph.Stack(0, i.And(6), i.Or(1), i.Xor(k), i.Not(), i.Shl(2), i.Shr(1), i.Div(2)), "i32[7,3] 2 4 2 3 -3 3 3 -4 3 -3 2 -3 8 -12 8 1 -2 1 1 -1 1"},
		{i.As(tenon.Uint8).Shr(1), "u8[3] 1 126 1"},
		{g.Const(200).Shr(k.As(tenon.Uint8)), "u8[] 100"},
		{x.Bitcast(tenon.Int32).Shr(23).And(255), "i32[2,3] 127 128 128 129 129 129"},
		{x.As(tenon.Complex64).Mul(2i).Imag(), "f32[2,3] 2 -4 6 8 10 -12"},
		{graph.Where(x.Gt(0), x, 0.5), "f32[2,3] 1 0.5 3 4 5 0.5"},
		{graph.Where(x.Gt(0), 1, 0), "i64[2,3] 1 0 1 1 1 0"},
		{x.Sum(), "f32[] 5"},
		{x.Prod(0), "f32[3] 4 -10 -18"},
		{c.Max(0, -1), "i32[3] 15 19 23"},
		{x.Min(1), "f32[2] -2 -6"},
		{x.Mean(0), "f32[3] 2.5 1.5 -1.5"},
		{x.Gt(0).Sum(1), "i64[2] 2 2"},
		{x.Gt(0).All(0), "bool[3] 1 0 0"},
		{c.Any(0).Not(), "bool[3,4] 0 0 0 0 0 0 0 0 0 0 0 0"},
		{x.As(tenon.Float16).Mean(-1), "f16[2] 0.6665 1"},
		{x.ArgMax(1), "i64[2] 2 1"},
		{x.ArgMin(0), "i64[3] 0 0 1"},
		{x.CumSum(1), "f32[2,3] 1 -1 2 4 9 3"},
		{x.ArgSort(-1), "i64[2,3] 1 0 2 2 0 1"},
		{top, "f32[2,2] 3 1 5 4"},
		{where, "i64[2,2] 2 0 1 0"},
		{x.Div(4).Softmax(-1), "f32[2,3] 0.3204 0.1513 0.5283 0.4226 0.5427 0.03469"},
		{x.Div(4).LogSoftmax(0), "f32[2,3] -1.137 -1.91 -0.1002 -0.3869 -0.1602 -2.35"},
		{c.Reshape(-1, "n", 6).At(1), "i32[2,6] 12 13 14 15 16 17 18 19 20 21 22 23"},
		{x.Transpose(), "f32[3,2] 1 4 -2 5 3 -6"},
		{c.Transpose(2, 0, -2).At(1), "i32[2,3] 1 5 9 13 17 21"},
		{i.ExpandDims(0, -1), "i32[1,3,1] 2 -3 2"},
		{k.BroadcastTo(x.Shape()...), "i32[2,3] 1 1 1 1 1 1"},
		{i.Pad(0, 1, x.Size(0), 9), "i32[6] 9 2 -3 2 9 9"},
		{c.Windows(-1, 2, 2).Max(-1).At(1), "i32[3,2] 13 15 17 19 21 23"},
		{graph.Concat(0, x, g.Zeros(tenon.Float32, 1, 3)), "f32[3,3] 1 -2 3 4 5 -6 0 0 0"},
		{g.Arange(k.Add(2)), "i64[3] 0 1 2"},
		{x.MatMul(x.Transpose()), "f32[2,2] 14 -24 -24 77"},
		{c.MatMul([]int32{1, 0, 0, 2}), "i32[2,3] 6 18 30 42 54 66"},
		{graph.Einsum("ij,ijk->k", x, c.As(tenon.Float32)), "f32[4] 24 29 34 39"},
		{c.As(tenon.Float32).ExpandDims(0).Conv(g.Arange(8).As(tenon.Float32).Reshape(2, 1, 2, 2),
			graph.ConvOptions{Strides: []int{2, 1}, Dilations: []int{1, 2}, Padding: []int{1, 0}, Groups: 2}), "f32[1,2,2,2] 6 11 52 58 170 183 428 450"},
		{c.At(-1, 1), "i32[4] 16 17 18 19"},
		{c.At(k, all, k), "i32[3] 13 17 21"},
		{c.At(0, graph.Range{From: 1}, graph.Range{To: -1, Step: 2}), "i32[2,2] 4 6 8 10"},
		{x.At(graph.Range{Step: -1}, graph.Range{From: 100, To: 0, Step: -1}), "f32[2,2] -6 5 3 -2"},
		{x.At(graph.Range{From: -100, Step: -1}), "f32[0,3]"},
		{x.At(all, graph.Range{From: k}), "f32[2,2] -2 3 5 -6"},
		{x.At(all, i), "f32[2,3] 3 1 3 -6 4 -6"},
		{c.At(all, i, []int{0, 1, 3}), "i32[2,3] 8 1 11 20 13 23"},
		{c.At(1, graph.Range{To: 2}, i), "i32[3,2] 14 18 13 17 14 18"},
		{x.At(g.Arange(2).ExpandDims(1), i), "f32[2,3] 3 1 3 -6 4 -6"},
		{x.TakeAlong(1, i.ExpandDims(0)), "f32[2,3] 3 1 3 -6 4 -6"},
		{x.SetAt(0, k, graph.Range{From: 1}), "f32[2,3] 1 -2 3 4 0 0"},
		{x.AddAt([]float32{10, 20}, all, -1), "f32[2,3] 1 -2 13 4 5 14"},
		{x.SetAt([]float32{7, 8}, 0, graph.Range{Step: -2}), "f32[2,3] 8 -2 7 4 5 -6"},
		{x.SetAt([]float32{7, 8, 9}, all, i), "f32[2,3] 8 -2 9 8 5 9"},
		{x.AddAt(10, 1, i), "f32[2,3] 1 -2 3 14 5 14"},
	}
	for n, test := range cases {
		g.Output(fmt.Sprint(n), test.y)
	}
	for _, kind := range deviceKinds {
		t.Run(kind, func(t *testing.T) {
			got := must(run(t, compile(t, g, device(t, kind)), "2x3xf32=1,-2,3,4,5,-6",
				"2x3x4xi32=0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23", "3xi32=2,-3,2", "i32=1"))(t)
			for n, test := range cases {
				if got[n] != test.want {
					t.Errorf("case %d gives %s, want %s", n, got[n], test.want)
				}
			}
		})
	}
}

func TestLoopsAndBranches(t *testing.T) {
	g := graph.New()
	n, x := g.Input("n", tenon.Int32), g.Input("x", tenon.Float32, "size")

	steps := g.Const(0)
	g.While(func() graph.Value { return n.Ne(1) }, func() {
		g.If(n.Rem(2).Eq(0), func() { n = n.Div(2) }, func() { n = n.Mul(3).Add(1) }, &n)
		steps = steps.Add(1)
	}, &n, &steps)
	g.Output("collatz", steps)

	running, total := g.Zeros(tenon.Float32, "size"), g.Const(0.0)
	g.For("size", func(i graph.Value) {
		total = total.Add(x.At(i))
		running = running.SetAt(total, i)
	}, &running, &total)
	g.Output("running", running)

	var tail graph.Value
	g.If(total.Gt(0), func() { tail = x.At(graph.Range{From: 1}) }, func() { tail = x }, &tail)
	g.If(total.Gt(0), nil, func() { total = g.Const(7) }, &total)
	g.If(g.Const(false), func() { t.Error("a branch that cannot be taken was built") }, nil)
	g.Output("tail", tail.Mul(total))

	for _, kind := range deviceKinds {
		t.Run(kind, func(t *testing.T) {
			m := compile(t, g, device(t, kind))
			expect(t, m, []string{"i32=27", "3xf32=1,2,3"}, "i64[] 111", "f32[3] 1 3 6", "f32[2] 12 18")
			expect(t, m, []string{"i32=1", "1xf32=-1"}, "i64[] 0", "f32[1] -1", "f32[1] -7")
		})
	}
}

// here returns the pattern for an operation on the caller's line.
func here(operation string) string {
	_, file, line, _ := runtime.Caller(1)
	return regexp.QuoteMeta(fmt.Sprintf("%s at %s:%d", operation, file, line))
}

func TestTheFirstMistakeIsKept(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tenon.Float32, 2, 3)
	y, place := x.Add(x.Transpose()), here("Add")
	y = y.Sum(7).MatMul(y).At(1, 2, 3).Reshape(y.Shape()...)
	g.For(y.Size(0), func(graph.Value) { t.Error("a loop was built after the mistake") }, &y)
	g.Output("y", g.Call("missing.onnx", y).At(5))
	_, err := g.Compile(t.Context())
	expectError(t, err, "^"+place+`: cannot broadcast \[2, 3\] to \[3, 2\]$`)
	if err != g.Err() { //nolint:errorlint // It is the same value.
		t.Errorf("Err returns %v", g.Err())
	}
}

func TestFailuresWhileRunningNameTheLine(t *testing.T) {
	g := graph.New()
	x, i := g.Input("x", tenon.Float32, "n"), g.Input("i", tenon.Int64, "m")
	y, indexed := x.At(i), here("At")
	y, reshaped := y.Reshape(-1, 2), here("Reshape")
	g.Output("y", y)
	for _, kind := range deviceKinds {
		t.Run(kind, func(t *testing.T) {
			m := compile(t, g, device(t, kind))
			_, err := run(t, m, "2xf32=1,2", "2xi64=0,2")
			expectError(t, err, indexed+": index 2 is outside an axis of size 2")
			_, err = run(t, m, "2xf32=1,2", "3xi64=0,0,0")
			expectError(t, err, reshaped+`: cannot reshape \[3\] to \[1, 2\]`)
		})
	}
}

func TestMistakes(t *testing.T) {
	type V = graph.Value
	for want, build := range map[string]func(g *graph.Graph, x, n V){
		`Add .*cannot mix f32 and i32: convert one with As`:    func(_ *graph.Graph, x, n V) { x.Add(n) },
		`Mul .*0.5 is not a value of i32`:                      func(_ *graph.Graph, _, n V) { n.Mul(0.5) },
		`Add .*300 is not a value of u8`:                       func(_ *graph.Graph, _, n V) { n.As(tenon.Uint8).Add(300) },
		`Add .*-1 is not a value of u64`:                       func(_ *graph.Graph, _, n V) { n.As(tenon.Uint64).Add(-1) },
		`Clip .*must be a Value, .* not string`:                func(_ *graph.Graph, x, _ V) { x.Clip("a", nil) },
		`Exp .*not defined on i32`:                             func(_ *graph.Graph, _, n V) { n.Exp() },
		`Mean .*must be floats`:                                func(_ *graph.Graph, _, n V) { n.Mean() },
		`Sub .*the zero Value`:                                 func(_ *graph.Graph, x, _ V) { V{}.Exp().Sub(x) },
		`Output .*the zero Value`:                              func(g *graph.Graph, _, _ V) { g.Output("y", graph.Concat(0)) },
		`Add .*another graph`:                                  func(_ *graph.Graph, x, _ V) { x.Add(graph.New().Const(1)) },
		`Sum .*rank 2 has no axis -3`:                          func(_ *graph.Graph, x, _ V) { x.Sum(-3) },
		`Transpose .*name axis 1 twice`:                        func(_ *graph.Graph, x, _ V) { x.Transpose(1, -1) },
		`Reshape .*only one size can be -1`:                    func(_ *graph.Graph, x, _ V) { x.Reshape(-1, -1) },
		`Reshape .*cannot reshape \[2, 3\] to \[\d+, 0\]`:      func(_ *graph.Graph, x, _ V) { x.Reshape(-1, 0) },
		`Zeros .*no input has a size named "m"`:                func(g *graph.Graph, _, _ V) { g.Zeros(tenon.Bool, "m") },
		`Zeros .*is too large`:                                 func(g *graph.Graph, _, _ V) { g.Zeros(tenon.Bool, 1<<30, 1<<30) },
		`Arange .*negative size`:                               func(g *graph.Graph, _, _ V) { g.Arange(-1) },
		`As .*not an element type`:                             func(_ *graph.Graph, x, _ V) { x.As(200) },
		`At .*index -3 is outside an axis of size 2`:           func(_ *graph.Graph, x, _ V) { x.At(-3) },
		`At .*an index must be an integer, not bool`:           func(_ *graph.Graph, x, _ V) { x.At(x.Gt(0)) },
		`At .*cannot take 3 indices`:                           func(_ *graph.Graph, x, _ V) { x.At(0, 0, 0) },
		`MatMul .*cannot multiply \[2, 3\] by \[2, 3\]`:        func(_ *graph.Graph, x, _ V) { x.MatMul(x) },
		`Einsum .*takes 2 inputs, not 1`:                       func(_ *graph.Graph, x, _ V) { graph.Einsum("ij,jk", x) },
		`Stack .*differ`:                                       func(_ *graph.Graph, x, _ V) { graph.Stack(2, x, x.Sum()) },
		`Conv .*rank, of 3 or more`:                            func(_ *graph.Graph, x, _ V) { x.Conv(x, graph.ConvOptions{}) },
		`Input .*named "x" already`:                            func(g *graph.Graph, _, _ V) { g.Input("x", tenon.Bool) },
		`Input .*must be a number or a name`:                   func(g *graph.Graph, _, n V) { g.Input("y", tenon.Bool, n) },
		`Output .*inside a loop`:                               func(g *graph.Graph, x, n V) { g.For(n, func(V) { g.Output("y", x) }) },
		`If .*must be a bool scalar`:                           func(g *graph.Graph, x, _ V) { g.If(x.Gt(0), nil, nil) },
		`If .*variable 0 has no value in one branch`:           func(g *graph.Graph, _, n V) { g.If(n.Gt(0), nil, nil, new(V)) },
		`For .*f32\[2, 3\] before the loop, and f32\[\] after`: func(g *graph.Graph, x, n V) { g.For(n, func(V) { x = x.Sum() }, &x) },
		`For .*listed twice`:                                   func(g *graph.Graph, x, n V) { g.For(n, func(V) {}, &x, &x) },
		`Neg .*pass the address of its variable`: func(g *graph.Graph, x, n V) {
			g.For(n, func(V) { x = g.Const(1) })
			x.Neg()
		},
		`^the graph has no output`: func(*graph.Graph, V, V) {},
	} {
		g := graph.New()
		build(g, g.Input("x", tenon.Float32, 2, 3), g.Input("n", tenon.Int32))
		_, err := g.Compile(t.Context())
		expectError(t, err, want)
	}
}
