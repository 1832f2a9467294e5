// Package eval is the reference evaluator of the tensor IR. It folds constants, is the oracle of the tests, and runs
// models where there is no toolchain. It shares no arithmetic with the kernel generator.
//
// Floats are computed in float64 and rounded to their type after each op.
package eval

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// Imports supplies a module's imported functions, by name. They must not change their arguments.
type Imports map[string]func(args []*literal.Tensor) ([]*literal.Tensor, error)

const (
	maxBytes      = min(1<<32, math.MaxInt) // of one tensor: running out of memory would end the process
	maxCallDepth  = 10_000
	constantSteps = 1 << 16 // how many steps of loops Constant takes before it gives up
	// Constant computes at most so many elements, and some more for each element of the constants that it starts from.
	constantWork, workPerElement = 1 << 24, 64
)

// Run calls a function of a module. It leaves the inputs as they are, but the outputs may share their memory.
func Run(ctx context.Context, m *hlo.Module, function string, inputs []*literal.Tensor, imports Imports) ([]*literal.Tensor, error) {
	return RunWithin(ctx, maxBytes, m, function, inputs, imports)
}

// RunWithin is Run with a lower limit on the bytes of each tensor.
func RunWithin(ctx context.Context, limit int64, m *hlo.Module, function string, inputs []*literal.Tensor, imports Imports) ([]*literal.Tensor, error) {
	f := m.Func(function)
	if f == nil {
		return nil, fmt.Errorf("the module has no function %q", function)
	}
	e := &evaluator{ctx: ctx, module: m, imports: imports, steps: math.MaxInt64, work: math.Inf(1), limit: min(limit, maxBytes)}
	var outputs []*literal.Tensor
	err := hlo.Catch(func() { outputs = tensors(e.call(f, shared(inputs), nil)) })
	return outputs, err
}

// Constant evaluates v, if it depends on no parameter, symbol or effect. It also declines what is too large to
// hold or takes long to compute. v need not have been inserted yet.
func Constant(v *hlo.Value) (*literal.Tensor, bool) {
	if x := v.Literal(); x != nil {
		return x, true
	}
	if v.Op.Is(hlo.Tuple) || !v.IsConstant() {
		return nil, false
	}
	block, seen := &hlo.Block{Results: []*hlo.Value{v}}, map[*hlo.Value]bool{}
	e := &evaluator{ctx: context.Background(), steps: constantSteps, work: constantWork, limit: maxBytes}
	var visit func(v *hlo.Value)
	visit = func(v *hlo.Value) {
		if !seen[v] {
			seen[v] = true
			if x := v.Literal(); x != nil {
				e.work += workPerElement * float64(x.Len())
			}
			for _, x := range operands(v) {
				visit(x)
			}
			block.Values = append(block.Values, v)
		}
	}
	visit(v)
	var x *literal.Tensor
	err := hlo.Catch(func() { x = e.newFrame(nil).run(block, nil)[0].Tensor })
	return x, err == nil
}

// An evaluator holds what the frames of one run share.
type evaluator struct {
	ctx       context.Context
	module    *hlo.Module
	imports   Imports
	steps     int64   // that loops may still take
	work      float64 // the elements that may still be computed
	limit     int64   // on the bytes of one tensor
	lifetimes map[*hlo.Block]*lifetimes
}

// A frame is one call of a function.
type frame struct {
	*evaluator
	caller  *frame
	depth   int
	loc     *hlo.Loc // of the value being evaluated
	slots   map[*hlo.Value]*slot
	symbols dim.Bindings
}

func (e *evaluator) newFrame(caller *frame) *frame {
	f := &frame{evaluator: e, caller: caller, slots: map[*hlo.Value]*slot{}, symbols: dim.Bindings{}}
	if caller != nil {
		f.depth, f.loc = caller.depth+1, caller.loc
	}
	return f
}

// failf ends the run with an error that names the current value's place in the source, and its callers.
func (f *frame) failf(format string, args ...any) {
	const shown = 16
	var trace []*hlo.Loc
	for g := f; g != nil; g = g.caller {
		for loc := g.loc; loc != nil && len(trace) < shown; loc = loc.Caller {
			trace = append(trace, loc)
		}
	}
	failure := &hlo.Error{Err: fmt.Errorf(format, args...)}
	for _, loc := range slices.Compact(trace) {
		if failure.Loc == nil {
			failure.Loc = loc
		} else {
			failure.Err = fmt.Errorf("%w\n\tcalled from %v", failure.Err, loc)
		}
	}
	panic(failure)
}

// poll ends the run if its context has ended.
func (f *frame) poll() {
	if err := f.ctx.Err(); err != nil {
		panic(&hlo.Error{Err: err})
	}
}

func (f *frame) size(e dim.Expr) int64 {
	n, ok := e.Substitute(f.symbols).Value()
	if !ok {
		f.failf("the size %v is not bound", e)
	}
	return n
}

// shape evaluates the shape of a result, and refuses one that could not be allocated.
func (f *frame) shape(t hlo.Type) []int {
	shape := make([]int, t.Rank())
	for axis, size := range t.Shape {
		n := f.size(size)
		if n < 0 || n > min(dim.MaxSize, math.MaxInt) {
			f.failf("%w", errkind.Errorf(errkind.ErrInvalidInput, "a tensor cannot have an axis of size %d", n))
		}
		shape[axis] = int(n)
	}
	f.requireRoom(t.DType, shape)
	return shape
}

func (f *frame) requireRoom(t dtype.Type, shape []int) {
	bytes := float64(t.Size())
	for _, size := range shape {
		bytes *= float64(size)
	}
	if bytes > float64(f.limit) {
		f.failf("%w: a tensor of %v%v is over the reference evaluator's limit of %d bytes", errkind.ErrOutOfMemory, t, shape, f.limit)
	}
	f.spend(bytes / float64(t.Size()))
}

func (f *frame) spend(work float64) {
	if f.work -= work; f.work < 0 {
		f.failf("it takes too long to compute")
	}
}
