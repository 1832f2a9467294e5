package eval

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// tuple evaluates an op that has the Tuple trait.
func (s step) tuple(v *hlo.Value) []slot {
	var results []slot
	switch v.Op {
	case hlo.Fold:
		n := len(v.Tuple)
		for _, t := range v.Tuple {
			results = append(results, slot{Tensor: literal.New(t.DType, s.shape(t)...), exclusive: true})
		}
		fold(tensors(results), s.getAll(v.Args[:n]), s.getAll(v.Args[n:]), v.Attr.([]int), s.combiner(v))
	case hlo.While:
		results = s.loop(v)
	case hlo.Case:
		results = s.run(v.Blocks[min(uint64(s.get(v.Args[0]).Int(0)), uint64(len(v.Blocks)-1))], nil)
	case hlo.Call:
		results = s.call(s.module.Func(v.Attr.(string)), s.keepAll(v.Args), s.frame)
	case hlo.Import:
		results = s.callImport(v)
	case hlo.Custom:
		results = s.custom(v)
	case hlo.Store:
		storeLanes(s.get(v.Args[0]), s.get(v.Args[1]), s.getAll(v.Args[2:]))
	case hlo.Read:
		symbol := v.Attr.(dim.Expr)
		_, lo, hi := symbol.Atom()
		s.symbols[symbol] = dim.Const(min(max(position(s.get(v.Args[0]), 0), s.size(lo)), s.size(hi)))
	case hlo.Check:
		s.check(v.Attr.(string), s.getAll(v.Args))
	}
	s.bindResults(v, results)
	return results
}

// position returns an integer element as a number, which saturates where a U64 is too large.
func position(x *literal.Tensor, i int) int64 {
	n := x.Int(i)
	if n < 0 && x.DType == dtype.U64 {
		return math.MaxInt64
	}
	return n
}

func (f *frame) bindResults(v *hlo.Value, results []slot) {
	for i, t := range v.Tuple {
		for axis, size := range t.Shape {
			if v.BindsSize(i, axis) {
				f.symbols[size] = dim.Const(results[i].Shape[axis])
			}
		}
	}
}

func (s step) loop(v *hlo.Value) []slot {
	carried := s.keepAll(v.Args)
	for {
		s.bindResults(v, carried)
		if s.run(v.Blocks[0], shared(tensors(carried)))[0].Int(0) == 0 {
			return carried
		}
		if s.steps--; s.steps < 0 {
			s.failf("the loop takes too many steps")
		}
		carried = s.run(v.Blocks[1], carried)
	}
}

func (e *evaluator) call(callee *hlo.Func, args []slot, caller *frame) []slot {
	f := e.newFrame(caller)
	if f.depth > maxCallDepth {
		f.failf("calls are nested more than %d deep", maxCallDepth)
	}
	if len(args) != len(callee.Body.Params) {
		f.failf("function %s takes %d inputs, not %d", callee.Name, len(callee.Body.Params), len(args))
	}
	for i, p := range callee.Body.Params {
		if err := match(p.Type, args[i].Tensor, f.symbols); err != nil {
			f.failf("input %s %w", inputName(callee, i), err)
		}
	}
	return f.run(callee.Body, args)
}

func inputName(f *hlo.Func, i int) string {
	var inputs []format.Param
	if f.Signature != nil {
		for _, p := range f.Signature.Inputs {
			inputs = append(inputs, p.Tensors()...)
		}
	}
	if i < len(inputs) && inputs[i].Name != "" {
		return fmt.Sprintf("%q", inputs[i].Name)
	}
	return fmt.Sprint(i)
}

// match holds a tensor from outside to a type whose sizes are constants or symbols, and binds those that are new.
func match(t hlo.Type, x *literal.Tensor, symbols dim.Bindings) error {
	mismatch := func(detail string) error { return fmt.Errorf("is %v, not %v%s", hlo.TypeOf(x), t, detail) }
	if x.DType != t.DType || len(x.Shape) != t.Rank() {
		return mismatch("")
	}
	if len(x.Data) != literal.Count(x.Shape)*x.DType.Size() {
		return fmt.Errorf("has %d bytes for %v", len(x.Data), hlo.TypeOf(x))
	}
	for axis, size := range t.Shape {
		n := dim.Const(x.Shape[axis])
		if size.IsConst() {
			if size != n {
				return mismatch("")
			}
			continue
		}
		if bound, ok := symbols[size]; ok && bound != n {
			return mismatch(fmt.Sprintf(" where %v is %v", size, bound))
		}
		if _, lo, hi := size.Atom(); dim.Clamp(n, lo, hi).Substitute(symbols) != n {
			return mismatch(fmt.Sprintf(" where %v is from %v to %v", size, lo, hi))
		}
		symbols[size] = n
	}
	return nil
}

func (s step) callImport(v *hlo.Value) []slot {
	name := v.Attr.(*format.Import).Name
	function := s.imports[name]
	if function == nil {
		s.failf("the import %q was not supplied", name)
	}
	results, err := function(tensors(s.keepAll(v.Args)))
	if err != nil {
		s.failf("import %q: %w", name, err)
	}
	if len(results) != len(v.Tuple) {
		s.failf("import %q gave %d results, not %d", name, len(results), len(v.Tuple))
	}
	for i, t := range v.Tuple {
		if err := match(t, results[i], dim.Bindings{}); err != nil {
			s.failf("result %d of import %q %w", i, name, err)
		}
	}
	return shared(results)
}

func (f *frame) check(message string, args []*literal.Tensor) {
	if args[0].Int(0) != 0 {
		return
	}
	for _, x := range args[1:] {
		message = strings.Replace(message, "{}", x.Format(0), 1)
	}
	f.failf("%w", errkind.Errorf(errkind.ErrInvalidInput, "%s", message))
}

func (f *frame) sizes(v *hlo.Value, shape []int) *literal.Tensor {
	x := literal.New(v.DType, shape...)
	for i, e := range v.Attr.([]dim.Expr) {
		x.SetInt(i, f.size(e))
	}
	return x
}

func entropy() *literal.Tensor { return literal.Ints(dtype.U64, []int64{int64(rand.Uint64())}) }
