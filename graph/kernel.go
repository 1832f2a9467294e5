package graph

import (
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Kernel is a custom kernel that is being built. See [Graph.Kernel].
type Kernel struct {
	outside, inside *scope

	results, operands, counters []*hlo.Value // the parameters of its body
	arguments                   []*hlo.Value // what the operands are outside
	grid                        dim.Shape
	linked                      string
}

// Kernel adds a kernel whose loops, loads and stores are your own, and returns its results.
//
// Body is called once, now. It names the kernel's tensors with Operand and Result, and what is independent with Parallel. It
// computes with Values that are scalars or vectors of up to 64 elements, and with For, While and If. Constants and sizes from
// outside may be used as they are. The same kernel runs on the CPU, on GPUs and on the reference evaluator.
func (g *Graph) Kernel(name string, body func(k *Kernel)) Tuple {
	results := Tuple{graph: g}
	g.do(func(s *scope) {
		if s.kernel != nil {
			s.Failf("a kernel cannot hold another")
		}
		s.Loc.Name = name
		k := &Kernel{outside: s}
		k.inside = &scope{newBuilder(name), g, s, k, s.node}
		k.inside.run(func() { body(k) })
		results.values = s.wrapAll(k.finish(name))
	})
	return results
}

func (k *Kernel) finish(name string) []*hlo.Value {
	s, body := k.outside, k.inside.Finish()
	if k.linked != "" {
		if len(body.Body.Values) > 0 || len(k.grid) > 0 {
			s.Failf("a kernel that calls a linked function can do nothing else")
		}
		return s.CallLinked(k.linked, nil, hlo.TypesOf(k.results), k.arguments...)
	}
	body.Body.Params = slices.Concat(k.results, k.operands, k.counters)
	hlo.VerifyBody(body)
	for _, buffer := range body.Body.Params {
		if buffer.DType.Is(dtype.Complex) {
			s.Failf("a kernel cannot take %v: pass the real and imaginary parts", buffer.Type)
		}
	}
	return s.Custom(&hlo.Kernel{Name: name, Body: body, Grid: k.grid}, hlo.TypesOf(k.results), k.arguments...)
}

// do is Graph.do for an operation that belongs within k.
func (k *Kernel) do(operation func(s *scope)) {
	k.graph().do(func(s *scope) {
		if s.kernel != k {
			s.Failf("a Kernel and its buffers can be used only within its own body")
		}
		operation(s)
	})
}

func (k *Kernel) graph() *Graph {
	if k == nil || k.outside == nil {
		return nil
	}
	return k.outside.graph
}

// Operand returns a buffer that holds x, for the kernel to read.
func (k *Kernel) Operand(x Value) Buffer {
	buffer := Buffer{kernel: k}
	k.do(func(s *scope) {
		defer func(loc *hlo.Loc) { k.outside.Loc = loc }(k.outside.Loc)
		k.outside.Loc = s.Loc
		if s.requireVisible(x); x.scope.kernel == k {
			constant, ok := eval.Constant(x.term.Value)
			if !ok {
				s.Failf("an operand must be computed before the kernel")
			}
			x = Value{s.graph, k.outside, term{k.outside.Const(constant), x.term.untyped}}
		}
		argument := k.outside.tensor(x)
		buffer.param = s.OuterParam(argument.Type)
		k.operands, k.arguments = append(k.operands, buffer.param), append(k.arguments, argument)
	})
	return buffer
}

// Result adds a result of the given sizes, and returns its buffer. An element holds anything until the kernel stores it.
func (k *Kernel) Result(t tenon.DType, shape ...any) Buffer {
	buffer := Buffer{kernel: k}
	k.do(func(s *scope) {
		sizes := make(dim.Shape, len(shape))
		for axis, size := range shape {
			sizes[axis] = s.size(size)
		}
		buffer.param = s.OuterParam(hlo.Type{DType: s.dtype(t), Shape: sizes})
		k.results = append(k.results, buffer.param)
	})
	return buffer
}

// Parallel makes the whole body run once for each number below a size, and returns that number as an Int64. With several
// calls it runs for every combination. Those runs are shared between threads or GPU invocations in any way, so no run may
// store an element that another loads or stores. A kernel that never calls Parallel runs once, on one thread.
func (k *Kernel) Parallel(size any) Value {
	counter := Value{graph: k.graph()}
	k.do(func(s *scope) {
		if s != k.inside {
			s.Failf("Parallel cannot be called inside a loop or a branch")
		}
		counter = s.wrap(s.Param(hlo.Scalar(dtype.I64)))
		k.grid, k.counters = append(k.grid, s.size(size)), append(k.counters, counter.term.Value)
	})
	return counter
}

// CallLinked makes the kernel one call of a function from a file that was given to Link. The function gets each result and then
// each operand, as a row-major memref. It runs on one thread of the CPU, and on no other device.
func (k *Kernel) CallLinked(function string) {
	k.do(func(s *scope) {
		if function == "" || k.linked != "" || s != k.inside {
			s.Failf("a kernel can call one linked function, by its name, outside any loop or branch")
		}
		k.linked = function
	})
}

// Buffer is an operand or a result of a kernel. An index has an integer scalar for each axis. What lies outside the buffer,
// at a negative index too, is loaded as 0 and is not stored, so a last short vector needs no code of its own.
type Buffer struct {
	kernel *Kernel
	param  *hlo.Value
}

// Load returns the element at an index.
func (b Buffer) Load(index ...any) Value { return b.load(nil, index) }

// LoadVector returns so many elements along the last axis, from an index on.
func (b Buffer) LoadVector(count int, index ...any) Value { return b.load(dim.Static(count), index) }

func (b Buffer) load(shape dim.Shape, index []any) Value {
	x := Value{graph: b.kernel.graph()}
	b.kernel.do(func(s *scope) {
		x = s.wrap(s.Emit(hlo.Load, hlo.Type{DType: b.param.DType, Shape: shape}, nil, s.withIndex(index, b.param)...))
	})
	return x
}

// Store puts a scalar at an index of a result, or a vector along the last axis from there on.
func (b Buffer) Store(x any, index ...any) {
	b.kernel.do(func(s *scope) {
		if !slices.Contains(b.kernel.results, b.param) {
			s.Failf("a kernel cannot store in an operand")
		}
		s.Insert(&hlo.Value{Op: hlo.Store, Args: s.withIndex(index, b.param, s.as(b.param.DType, s.term(x)))})
	})
}

func (s *scope) withIndex(index []any, args ...*hlo.Value) []*hlo.Value {
	for _, i := range index {
		args = append(args, s.integer(i, "an index"))
	}
	return args
}
