package legalize

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// parts is what stands for a value: its real and imaginary parts if it is complex, and otherwise one copy.
type parts []*hlo.Value

// A splitter rebuilds a function with each complex tensor as two real ones.
type splitter struct {
	*hlo.Builder
	copies  []parts   // by the ID of the original
	results [][]parts // of each tuple, likewise
}

func isComplex(v *hlo.Value) bool { return v.DType.Is(dtype.Complex) }

func splitComplex(f *hlo.Func, rule hlo.Rule) *hlo.Func {
	s := &splitter{f.Rebuilder(rule), make([]parts, f.NumValues()), make([][]parts, f.NumValues())}
	var params []parts
	for _, p := range f.Body.Params {
		s.Loc = p.Loc
		params = append(params, s.takeApart(s.Param(p.Type)))
	}
	return s.Finish(s.join(s.inline(f.Body, params))...)
}

// takeApart and join cross the boundary of a function.
func (s *splitter) takeApart(x *hlo.Value) parts {
	if isComplex(x) {
		return parts{s.Map(hlo.Real, x), s.Map(hlo.Imag, x)}
	}
	return parts{x}
}

func (s *splitter) join(values []parts) []*hlo.Value {
	joined := make([]*hlo.Value, len(values))
	for i, p := range values {
		if joined[i] = p[0]; len(p) == 2 {
			joined[i] = s.Map(hlo.Complex, p...)
		}
	}
	return joined
}

func flatten(values []parts) []*hlo.Value { return slices.Concat(values...) }

// group undoes flatten, for values of the given original types.
func group(flat []*hlo.Value, types []hlo.Type) []parts {
	values := make([]parts, len(types))
	for i, t := range types {
		n := t.DType.Bits() / t.DType.Part().Bits()
		values[i], flat = flat[:n:n], flat[n:]
	}
	return values
}

func (s *splitter) find(originals []*hlo.Value) []parts {
	values := make([]parts, len(originals))
	for i, v := range originals {
		values[i] = s.copies[v.ID]
	}
	return values
}

func (s *splitter) inline(block *hlo.Block, params []parts) []parts {
	for i, p := range block.Params {
		s.copies[p.ID] = params[i]
	}
	for _, v := range block.Values {
		if s.Loc = v.Loc; v.Op.Is(hlo.Tuple) {
			s.results[v.ID] = s.tuple(v, s.find(v.Args))
		} else {
			s.copies[v.ID] = s.value(v, s.find(v.Args))
		}
	}
	return s.find(block.Results)
}

func (s *splitter) value(v *hlo.Value, args []parts) parts {
	switch {
	case v.Op == hlo.Result:
		return s.results[v.Args[0].ID][v.Attr.(int)]
	case v.Op == hlo.Scatter:
		return s.scatter(v, args)
	case v.Op == hlo.Argsort:
		return parts{s.argsort(v, args)}
	case !isComplex(v) && !slices.ContainsFunc(v.Args, isComplex):
		return parts{s.Clone(v, flatten(args), nil)}
	case v.Op == hlo.Const:
		return parts{s.Const(part(v.Literal(), 0)), s.Const(part(v.Literal(), 1))}
	case v.Op == hlo.Convert:
		return s.convert(args[0], v.DType)
	case v.Op == hlo.Dot:
		return s.dot(v, s.convert(args[0], v.DType), s.convert(args[1], v.DType))
	case actsOnEachPart(v):
		return parts{s.onPart(v, args, 0), s.onPart(v, args, 1)}
	case v.Op == hlo.Reduce:
		return s.reduce(v, args[0])
	case v.Op == hlo.Prefix:
		return s.prefix(v, args[0])
	}
	return complexOp(s.Builder, v.Op, args...)
}

// actsOnEachPart reports whether an op with a complex result never mixes real parts with imaginary ones.
func actsOnEachPart(v *hlo.Value) bool {
	switch v.Op {
	case hlo.Const, hlo.Neg, hlo.Add, hlo.Sub, hlo.Select, hlo.Gather, hlo.Update:
		return true
	case hlo.Reduce, hlo.Prefix:
		return v.Attr.(hlo.ReduceAttr).Combine == hlo.Add
	}
	return v.Op.Is(hlo.View)
}

// onPart applies v's op to one part of each complex argument.
func (s *splitter) onPart(v *hlo.Value, args []parts, k int, blocks ...*hlo.Block) *hlo.Value {
	picked := make([]*hlo.Value, len(args))
	for i, p := range args {
		picked[i] = p[min(k, len(p)-1)]
	}
	return s.Insert(&hlo.Value{Op: v.Op, Type: partType(v.Type), Attr: v.Attr, Args: picked, Blocks: blocks})
}

func partType(t hlo.Type) hlo.Type { return hlo.Type{DType: t.DType.Part(), Shape: t.Shape} }

func part(x *literal.Tensor, k int) *literal.Tensor {
	y := literal.New(x.DType.Part(), x.Shape...)
	for i := range y.Len() {
		copy(y.Element(i), x.Element(i)[k*y.DType.Size():])
	}
	return y
}

func (s *splitter) convert(x parts, t dtype.Type) parts {
	re := s.Convert(x[0], t.Part())
	switch {
	case !t.Is(dtype.Complex):
		return parts{re}
	case len(x) == 1:
		return parts{re, s.Fill(s.Float(t.Part(), 0), re.Shape)}
	}
	return parts{re, s.Convert(x[1], t.Part())}
}

func (s *splitter) dot(v *hlo.Value, x, y parts) parts {
	dot := func(i, j int) *hlo.Value { return s.Emit(hlo.Dot, partType(v.Type), v.Attr, x[i], y[j]) }
	if !isComplex(v) {
		return parts{dot(0, 0)}
	}
	return parts{s.Sub(dot(0, 0), dot(1, 1)), s.Add(dot(0, 1), dot(1, 0))}
}

// tuple rebuilds an op that has the Tuple trait.
func (s *splitter) tuple(v *hlo.Value, args []parts) []parts {
	switch v.Op {
	case hlo.Fold:
		return s.fold(v, args)
	case hlo.While, hlo.Case:
		return s.control(v, args)
	}
	var results []parts
	for _, x := range s.Results(s.Clone(v, s.join(args), nil)) {
		results = append(results, s.takeApart(x))
	}
	return results
}

// control rebuilds a While or a Case. A symbol is bound only once, so where v binds a size of a complex tensor, the
// imaginary part gets a symbol of its own and is then given the real part's shape.
func (s *splitter) control(v *hlo.Value, args []parts) []parts {
	var types []hlo.Type
	for i, t := range v.Tuple {
		if types = append(types, partType(t)); t.DType.Is(dtype.Complex) {
			imaginary := partType(t)
			for axis := range t.Shape {
				if v.BindsSize(i, axis) {
					imaginary.Shape = imaginary.Shape.With(axis, s.NewSize("n"))
				}
			}
			types = append(types, imaginary)
		}
	}
	regroup := func(flat []*hlo.Value) []parts {
		values := group(flat, v.Tuple)
		for _, p := range values {
			if rank := p[0].Rank(); len(p) == 2 && !p[0].Shape.Equal(p[1].Shape) {
				whole := hlo.SliceAttr{Start: make([]dim.Expr, rank), Step: slices.Repeat([]dim.Expr{dim.One}, rank)}
				p[1] = s.Emit(hlo.Slice, p[0].Type, whole, p[1])
			}
		}
		return values
	}
	var blocks []*hlo.Block
	for _, block := range v.Blocks {
		if v.Op == hlo.Case {
			blocks = append(blocks, s.Block(nil, func([]*hlo.Value) []*hlo.Value { return flatten(s.inline(block, nil)) }))
		} else {
			blocks = append(blocks, s.Block(types, func(params []*hlo.Value) []*hlo.Value { return flatten(s.inline(block, regroup(params))) }))
		}
	}
	s.Loc = v.Loc
	return regroup(s.Results(s.Insert(&hlo.Value{Op: v.Op, Tuple: types, Args: flatten(args), Blocks: blocks})))
}
