package hlo

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
)

// Require makes sure of a condition on sizes: now if it is constant, and otherwise at run time.
// Each {} in the message stands for the next of values.
func (b *Builder) Require(condition dim.Expr, message string, values ...dim.Expr) {
	switch condition {
	case dim.One:
		return
	case dim.Zero:
		for _, e := range values {
			message = strings.Replace(message, "{}", e.String(), 1)
		}
		b.Failf("%s", message)
	}
	args := make([]*Value, len(values))
	for i, e := range values {
		args[i] = b.Size(dtype.I64, e)
	}
	b.Check(b.Size(dtype.Bool, condition), message, args...)
}

// RequireEqual is Require for the condition x = y.
func (b *Builder) RequireEqual(x, y dim.Expr, message string, values ...dim.Expr) {
	if x != y {
		b.Require(dim.Equal(x, y), message, values...)
	}
}

// RequireShape makes sure that no size is negative.
func (b *Builder) RequireShape(shape dim.Shape) {
	for _, size := range shape {
		b.Require(dim.LessEq(dim.Zero, size), "the shape "+placeholders(shape)+" has a negative size", shape...)
	}
}

func placeholders(shape dim.Shape) string {
	return "[" + strings.TrimSuffix(strings.Repeat("{}, ", len(shape)), ", ") + "]"
}

// Check ends a call with an error unless a Bool scalar is true. Each {} in the message stands for the next of
// values, which are integer scalars.
func (b *Builder) Check(condition *Value, message string, values ...*Value) {
	if x := condition.Literal(); x == nil || x.Len() != 1 || x.Float(0) == 0 {
		b.Insert(&Value{Op: Check, Attr: message, Args: slices.Concat([]*Value{condition}, values)})
	}
}

// Read returns the elements of a small integer or Bool tensor as expressions. Those that only the running
// program knows become new symbols, clamped to between lo and hi.
func (b *Builder) Read(x *Value, lo, hi dim.Expr) []dim.Expr {
	if exprs, ok := x.Exprs(); ok {
		return slices.Clone(exprs)
	}
	count, ok := x.Shape.Count().Value()
	if !ok || count > MaxSizes {
		b.Failf("a tensor of sizes must have a fixed length of at most %d, not the shape %v", MaxSizes, x.Shape)
	}
	flat, exprs := b.Reshape(x, dim.Shape{dim.Const(count)}), make([]dim.Expr, count)
	for i := range exprs {
		element := b.Reshape(b.SliceAxis(flat, 0, dim.Const(i), dim.One), nil)
		if known, ok := element.Exprs(); ok {
			exprs[i] = known[0]
			continue
		}
		exprs[i] = b.Symbol(element, lo, hi)
	}
	return exprs
}

// Symbol returns a symbol for an integer or Bool scalar, clamped to between lo and hi. The same request gets the same symbol,
// so that the layers of a model which read one size can share their kernels.
func (b *Builder) Symbol(x *Value, lo, hi dim.Expr) dim.Expr {
	key := string(dim.AppendKey([]byte{byte(Read)}, dim.Const(x.ID), lo, hi))
	read := b.lookUp(key)
	if read == nil {
		read = b.Insert(&Value{Op: Read, Attr: b.NewSymbol("n", lo, hi), Args: []*Value{x}})
		b.current().known[key] = read
	}
	return read.Attr.(dim.Expr)
}

// ReadInts is Read with the widest bounds.
func (b *Builder) ReadInts(x *Value) []dim.Expr {
	return b.Read(x, dim.Const(int64(-dim.MaxSize)), dim.Const(int64(dim.MaxSize)))
}

// While repeats body for as long as condition holds. The carried values keep their shapes.
func (b *Builder) While(initial []*Value, condition func([]*Value) *Value, body func([]*Value) []*Value) []*Value {
	return b.WhileAs(TypesOf(initial), initial, condition, body)
}

// WhileAs is While for carried values whose shapes may change. Where a size in types is not that of the
// initial value, it must be a new symbol, which each step binds afresh.
func (b *Builder) WhileAs(types []Type, initial []*Value, condition func([]*Value) *Value, body func([]*Value) []*Value) []*Value {
	test := b.Block(types, func(params []*Value) []*Value { return []*Value{condition(params)} })
	step := b.Block(types, func(params []*Value) []*Value {
		next := slices.Clone(body(params))
		if len(next) != len(types) {
			b.Failf("a loop carries %d values, but its body gives %d", len(types), len(next))
		}
		for i, x := range next {
			shape := slices.Clone(types[i].Shape)
			for axis := range min(len(shape), x.Rank(), initial[i].Rank()) {
				if shape[axis] != initial[i].Shape[axis] {
					shape[axis] = x.Shape[axis]
				}
			}
			next[i] = b.Conform(x, shape)
		}
		return next
	})
	return b.Results(b.Insert(&Value{Op: While, Tuple: types, Args: initial, Blocks: []*Block{test, step}}))
}

// If evaluates one of two branches, by a Bool scalar.
func (b *Builder) If(condition *Value, yes, no func() []*Value) []*Value {
	return b.Case(b.Convert(condition, dtype.I32), no, yes)
}

// Case evaluates the branch that an integer scalar names, or the last if it names none. The branches' results
// agree in element type and rank; where their sizes differ, the result has a new symbol. If the index is
// constant, no other branch is built.
func (b *Builder) Case(index *Value, branches ...func() []*Value) []*Value {
	if x := index.Literal(); x != nil && x.Len() == 1 && len(branches) > 0 {
		return branches[min(uint64(x.Int(0)), uint64(len(branches)-1))]()
	}
	blocks := make([]*Block, len(branches))
	for i, branch := range branches {
		blocks[i] = b.Block(nil, func([]*Value) []*Value { return branch() })
	}
	return b.CaseOf(index, blocks)
}

// CaseOf is Case for branches that have been built with Block.
func (b *Builder) CaseOf(index *Value, blocks []*Block) []*Value {
	if len(blocks) == 0 {
		b.Failf("a case needs a branch")
	}
	types := TypesOf(blocks[0].Results)
	for i, t := range types {
		for axis, size := range t.Shape {
			if slices.ContainsFunc(blocks, func(block *Block) bool {
				return i >= len(block.Results) || block.Results[i].Rank() != t.Rank() ||
					block.Results[i].Shape[axis] != size || block.binds(size)
			}) {
				types[i].Shape = types[i].Shape.With(axis, b.NewSize("n"))
			}
		}
	}
	return b.Results(b.Insert(&Value{Op: Case, Tuple: types, Args: []*Value{index}, Blocks: blocks}))
}

// binds reports whether e mentions a symbol that a value of b binds.
func (b *Block) binds(e dim.Expr) bool {
	return !e.IsConst() && slices.ContainsFunc(b.Values, func(v *Value) bool { return e.Mentions(v.Binds()...) })
}

// Binds lists the symbols that v gives their values.
func (v *Value) Binds() []dim.Expr {
	if v.Op == Read {
		return []dim.Expr{v.Attr.(dim.Expr)}
	}
	var symbols []dim.Expr
	for i, t := range v.Tuple {
		for axis, size := range t.Shape {
			if v.BindsSize(i, axis) {
				symbols = append(symbols, size)
			}
		}
	}
	return symbols
}

// BindsSize reports whether a size of v's i'th result is a symbol that v binds.
func (v *Value) BindsSize(i, axis int) bool {
	size := v.Tuple[i].Shape[axis]
	switch v.Op {
	case While:
		return size != v.Args[i].Shape[axis]
	case Case:
		return size != v.Blocks[0].Results[i].Shape[axis]
	case Call, Import:
		return !size.IsConst()
	}
	return false
}

// Call calls a function of the module. Each size in results is a constant or a new symbol.
func (b *Builder) Call(name string, results []Type, args ...*Value) []*Value {
	return b.Results(b.Insert(&Value{Op: Call, Tuple: results, Attr: name, Args: args}))
}

// Import calls a function that the program's user supplies. Each size in results is a constant or a new symbol.
func (b *Builder) Import(function *format.Import, results []Type, args ...*Value) []*Value {
	return b.Results(b.Insert(&Value{Op: Import, Tuple: results, Attr: function, Args: args}))
}

// Entropy returns a U64 scalar that is random on every call.
func (b *Builder) Entropy() *Value { return b.Emit(Entropy, Scalar(dtype.U64), nil) }
