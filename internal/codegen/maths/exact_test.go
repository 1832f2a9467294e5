package maths_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/ir/literal"
)

// edges returns the values of a type at which ops change their ways.
func edges(t dtype.Type) *literal.Tensor {
	if !t.Is(dtype.Float) {
		lo, hi := t.IntRange()
		ns := []int64{lo, lo + 1, int64(hi), int64(hi - 1), 1<<60 + 1<<52 + 1, 1<<60 + 1<<36 + 1, 1<<30 + 1<<22 + 1}
		for _, n := range []int64{0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 100} {
			ns = append(ns, n, -n)
		}
		for i, n := range ns {
			ns[i] = t.Wrap(n)
		}
		return literal.Ints(t, ns, len(ns))
	}
	xs := []float64{math.NaN()}
	whole := math.Ldexp(1, t.Format().Mantissa)
	for _, x := range []float64{
		0, t.Decode(1), t.Decode(1 << t.Format().Mantissa), t.Decode(t.Encode(0.5) - 1), 0.5, 1, 1.5, 2, 2.5, 3, 7.5, 127.5, 256,
		whole - 0.5, whole + 1, 1 << 31, 1 << 32, 1 << 63, 1 << 64, t.MaxFloat(), math.Inf(1),
	} {
		xs = append(xs, x, -x)
	}
	return literal.Floats(t, xs, len(xs))
}

// arguments returns every combination of edges, and then count elements of random bits.
func arguments(t dtype.Type, arity, count int) []*literal.Tensor {
	edge, random := edges(t), rand.New(rand.NewPCG(1, 2))
	n := edge.Len()
	args := make([]*literal.Tensor, arity)
	for k := range args {
		x := literal.New(t, n*n+count)
		for i := range x.Len() {
			switch {
			case i < n*n:
				x.SetBits(i, edge.Bits([]int{i % n, i / n}[k]))
			case t.Is(dtype.Float):
				x.SetBits(i, random.Uint64()>>(64-t.Bits()))
			default:
				x.SetInt(i, t.Wrap(int64(random.Uint64())>>random.IntN(64)))
			}
		}
		args[k] = x
	}
	return args
}

// evaluate returns the reference evaluator's result.
func (o operation) evaluate(args ...*literal.Tensor) *literal.Tensor {
	b := hlo.NewBuilder("reference", nil)
	var constants []*hlo.Value
	for _, x := range args {
		constants = append(constants, b.Const(x))
	}
	want, _ := eval.Constant(b.Emit(o.op, hlo.Type{DType: o.to, Shape: constants[0].Shape}, nil, constants...))
	return want
}

func (o operation) requireExact(t *testing.T, got *literal.Tensor, args ...*literal.Tensor) {
	t.Helper()
	want := o.evaluate(args...)
	for i := range want.Len() {
		x, y := got.Float(i), want.Float(i)
		eitherZero := (o.op == hlo.Max || o.op == hlo.Min) && x == 0 && y == 0
		if got.Bits(i) != want.Bits(i) && (!math.IsNaN(x) || !math.IsNaN(y)) && !eitherZero && !o.flushed(t, args, i, y) {
			t.Errorf("%v(%s, %s) = %s, want %s", o, args[0].Format(i), args[len(args)-1].Format(i), got.Format(i), want.Format(i))
			return
		}
	}
}

func exactOperations() (operations []operation) {
	for _, op := range hlo.Ops() {
		for _, from := range dtype.All() {
			switch {
			case !op.Is(hlo.Elementwise) || !op.Accepts(from) || kernel.Storage(from) != from || from.Is(dtype.Complex):
			case slices.Contains([]hlo.Op{hlo.Convert, hlo.Bitcast, hlo.Complex, hlo.Select}, op):
			case from.Is(dtype.Float) && bounds[op] != [2]float64{}:
			case op.Is(hlo.Comparison):
				operations = append(operations, operation{op, dtype.Bool, from})
			default:
				operations = append(operations, operation{op, from, from})
			}
		}
	}
	return operations
}

func TestExactOps(t *testing.T) {
	operations := exactOperations()
	onEachMachine(t, operations, func(t *testing.T, run runner) {
		t.Helper()
		for i, o := range operations {
			args := arguments(o.from, o.op.Arity(), 2003)
			o.requireExact(t, run(i, args...), args...)
		}
	})
}

// conversionInputs has every value of a narrow type. For a narrow result it has each of that type's values, the
// point halfway to the next, and the neighbours of both.
func conversionInputs(to, from dtype.Type) *literal.Tensor {
	if from.Bits() <= 16 {
		x := literal.New(from, 1<<from.Bits())
		for i := range x.Len() {
			if x.SetBits(i, uint64(i)); !from.Is(dtype.Float) {
				x.SetInt(i, from.Wrap(int64(i)))
			}
		}
		return x
	}
	x := arguments(from, 1, 1001)[0]
	if !to.IsNarrowFloat() || !from.Is(dtype.Float) {
		return x
	}
	near := literal.New(from, 9<<to.Bits())
	for i := range near.Len() {
		code := uint64(i / 9)
		here := to.Decode(code)
		gap := []float64{0, to.Decode(code+1) - here, here - to.Decode(code-1)}[i/3%3]
		near.SetBits(i, from.Encode(here+gap/2)+uint64(i%3)-1)
	}
	return &literal.Tensor{DType: from, Shape: []int{x.Len() + near.Len()}, Data: slices.Concat(x.Data, near.Data)}
}

func conversions() (operations []operation) {
	for _, from := range dtype.All() {
		for _, to := range dtype.All() {
			// Narrow floats meet other types through F32, so a few of their pairs stand for the rest.
			partners := []dtype.Type{dtype.F32, dtype.F64, dtype.BF16, dtype.I4}
			if to == from || to.Is(dtype.Complex) || from.Is(dtype.Complex) ||
				from.IsNarrowFloat() && !slices.Contains(partners, to) && from != dtype.BF16 ||
				to.IsNarrowFloat() && !slices.Contains(partners, from) && to != dtype.BF16 && to != dtype.F16 {
				continue
			}
			operations = append(operations, operation{hlo.Convert, to, from})
			if to.Bits() == from.Bits() && to.Is(dtype.Real) && from.Is(dtype.Real) {
				operations = append(operations, operation{hlo.Bitcast, to, from})
			}
		}
	}
	return operations
}

func TestConversions(t *testing.T) {
	operations := conversions()
	onEachMachine(t, operations, func(t *testing.T, run runner) {
		t.Helper()
		for i, o := range operations {
			x := conversionInputs(o.to, o.from)
			o.requireExact(t, run(i, x), x)
		}
	})
}

func TestRectifierIsOneOp(t *testing.T) {
	b := kernel.NewBuilder("relu", kernel.Features{})
	x := b.Load(b.Buffer(dtype.F32, true), b.Index(0), 8, nil)
	y := maths.Apply(hlo.Max, dtype.F32, dtype.F32, x, b.Float(kernel.Type{Elem: dtype.F32, Lanes: 1}, 0))
	if y.Op != kernel.Max || y.Args[1] != x {
		t.Errorf("max(x, 0) is not one op that keeps a NaN:\n%v", b.Finish())
	}
}
