package formula

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// Builder makes the variables and nodes of one region. The zero Builder is ready to use.
type Builder struct {
	vars  []dim.Expr
	bound map[dim.Expr]binding
	nodes map[string]*Node
}

type binding struct {
	vars  []dim.Expr
	value func() *Node
}

// Var is Loop, but gives 0 if the extent is 1.
func (b *Builder) Var(extent dim.Expr) dim.Expr {
	if extent == dim.One {
		return dim.Zero
	}
	return b.Loop(extent)
}

// Loop returns a new loop variable.
func (b *Builder) Loop(extent dim.Expr) dim.Expr {
	b.vars = append(b.vars, dim.Index(fmt.Sprint("$i", len(b.vars)), extent))
	return b.vars[len(b.vars)-1]
}

// Bind returns a symbol for an integer that is read from data, clamped to between lo and hi. The integer depends
// on the given index, and is asked for only when the symbol first appears in a node.
func (b *Builder) Bind(lo, hi dim.Expr, index []dim.Expr, value func() *Node) dim.Expr {
	if b.bound == nil {
		b.bound = map[dim.Expr]binding{}
	}
	symbol := dim.Bounded(fmt.Sprint("$s", len(b.bound)), lo, hi)
	b.bound[symbol] = binding{b.VarsOf(index...), value}
	return symbol
}

// VarsOf lists the loop variables that expressions depend on, also through bound symbols.
func (b *Builder) VarsOf(exprs ...dim.Expr) []dim.Expr {
	var vars []dim.Expr
	for _, e := range exprs {
		for _, symbol := range e.Symbols() {
			if vars = append(vars, b.bound[symbol].vars...); slices.Contains(b.vars, symbol) {
				vars = append(vars, symbol)
			}
		}
	}
	return b.inOrder(vars)
}

func (b *Builder) inOrder(vars []dim.Expr) []dim.Expr {
	return slices.DeleteFunc(slices.Clone(b.vars), func(v dim.Expr) bool { return !slices.Contains(vars, v) })
}

func (b *Builder) add(n Node) *Node {
	key := fmt.Appendf(nil, "%d %d %d %d %p %d", n.Kind, n.DType, n.Op, n.Bits, n.Tensor, len(n.Exprs))
	for _, arg := range n.Args {
		key = fmt.Append(key, " ", arg.id)
	}
	key = dim.AppendKey(dim.AppendKey(append(key, ';'), n.Exprs...), n.Vars...)
	if known := b.nodes[string(key)]; known != nil {
		return known
	}
	if n.Kind != Bind {
		for _, e := range n.Exprs {
			for _, symbol := range e.Symbols() {
				if bound, ok := b.bound[symbol]; ok {
					n.Binds = append(n.Binds, b.add(Node{Kind: Bind, DType: dtype.I64, Args: []*Node{bound.value()}, Exprs: []dim.Expr{symbol}}))
				}
			}
		}
		n.Free = b.VarsOf(n.Exprs...)
	}
	for _, arg := range slices.Concat(n.Args, n.Binds) {
		n.Free = append(n.Free, arg.Free...)
	}
	n.Free = slices.DeleteFunc(b.inOrder(n.Free), func(v dim.Expr) bool { return slices.Contains(n.Vars, v) })
	if b.nodes == nil {
		b.nodes = map[string]*Node{}
	}
	n.id = len(b.nodes)
	b.nodes[string(key)] = &n
	return &n
}

// Const returns the first element of x.
func (b *Builder) Const(x *literal.Tensor) *Node {
	return b.add(Node{Kind: Const, DType: x.DType, Bits: x.Bits(0)})
}

// Int returns a constant of any type.
func (b *Builder) Int(t dtype.Type, n int64) *Node { return b.Const(literal.Ints(t, []int64{n})) }

// Index returns an expression as an integer or a Bool.
func (b *Builder) Index(t dtype.Type, e dim.Expr) *Node {
	if n, ok := e.Value(); ok {
		return b.Int(t, n)
	}
	return b.Convert(t, b.add(Node{Kind: Index, DType: dtype.I64, Exprs: []dim.Expr{e}}))
}

// Convert returns x as type t.
func (b *Builder) Convert(t dtype.Type, x *Node) *Node {
	if x.DType == t {
		return x
	}
	return b.Apply(hlo.Convert, t, x)
}

// Apply returns an elementwise op whose result has type t.
func (b *Builder) Apply(op hlo.Op, t dtype.Type, args ...*Node) *Node {
	return b.add(Node{Kind: Apply, DType: t, Op: op, Args: args})
}

// Load returns the Stored number at a position.
func (b *Builder) Load(t *Tensor, position dim.Expr) *Node {
	return b.add(Node{Kind: Load, DType: t.Stored(), Tensor: t, Exprs: []dim.Expr{position}})
}

// Element returns the element of t at a position. Of a complex one it returns the given part, 0 or 1.
func (b *Builder) Element(t *Tensor, position, part dim.Expr) *Node {
	switch {
	case t.Host:
		return b.add(Node{Kind: Scalar, DType: t.DType, Tensor: t})
	case t.DType.Is(dtype.Complex):
		return b.Load(t, position.Times(2).Add(part))
	case !t.BitPacked:
		return b.Load(t, position)
	}
	per, bits := dim.Const(t.DType.PerByte()), t.DType.Bits()
	shift := b.Index(dtype.U8, position.Mod(per).Times(int64(bits)))
	shifted := b.Apply(hlo.ShiftRightLogical, dtype.U8, b.Load(t, position.Div(per)), shift)
	field := b.Convert(dtype.Of(dtype.Unsigned, bits), shifted)
	if field.DType == t.DType {
		return field
	}
	return b.Apply(hlo.Bitcast, t.DType, field)
}

// Choose returns yes where all the predicates hold, and no elsewhere. A predicate is an expression, and holds where that
// is not negative: i < n is n - 1 - i.
func (b *Builder) Choose(predicates []dim.Expr, yes, no *Node) *Node {
	return b.add(Node{Kind: Choose, DType: yes.DType, Args: []*Node{yes, no}, Exprs: predicates})
}

// Guard returns the Bool that all the predicates hold.
func (b *Builder) Guard(predicates []dim.Expr) *Node {
	return b.Choose(predicates, b.Int(dtype.Bool, 1), b.Int(dtype.Bool, 0))
}

// Undecided returns the predicates that may fail, and false if one must.
func Undecided(predicates []dim.Expr) (open []dim.Expr, possible bool) {
	for _, m := range predicates {
		switch {
		case m.NonNegative():
		case m.AtMost(dim.Const(-1)):
			return nil, false
		default:
			open = append(open, m)
		}
	}
	return open, true
}

// Reduce combines x over every value of vars.
func (b *Builder) Reduce(combine hlo.Op, vars []dim.Expr, x *Node) *Node {
	if len(vars) == 0 {
		return x
	}
	return b.add(Node{Kind: Reduce, DType: x.DType, Op: combine, Vars: vars, Args: []*Node{x}})
}

// Attend returns the result of an attention over every value of key. It first makes parts.Score -∞ for the keys out of range.
func (b *Builder) Attend(key dim.Expr, parts *AttentionParts) *Node {
	t, position := parts.Score.DType, b.Index(dtype.I64, key)
	hidden := b.Const(hlo.Identity(hlo.Max, t))
	if parts.First != nil {
		parts.Score = b.Apply(hlo.Select, t, b.Apply(hlo.Le, dtype.Bool, parts.First, position), parts.Score, hidden)
	}
	if parts.End != nil {
		parts.Score = b.Apply(hlo.Select, t, b.Apply(hlo.Lt, dtype.Bool, position, parts.End), parts.Score, hidden)
	}
	args := []*Node{parts.Score, parts.Value, parts.Product}
	if parts.Sink != nil {
		args = append(args, parts.Sink)
	}
	return b.add(Node{Kind: Attend, DType: t, Vars: []dim.Expr{key}, Args: args})
}

// Carried returns a new node for a value that a Fold carries, which changes with the given variables.
func (b *Builder) Carried(t dtype.Type, vars []dim.Expr) *Node {
	return b.add(Node{Kind: Carried, DType: t, Bits: uint64(len(b.nodes)), Exprs: vars})
}

// Fold steps through every value of vars in order, and returns the last value of one part of the state.
func (b *Builder) Fold(vars []dim.Expr, f Folding, which int) *Node {
	args := slices.Concat(f.State, f.Incoming, f.First, f.Elements, f.Next)
	return b.add(Node{Kind: Fold, DType: f.State[which].DType, Bits: uint64(which), Vars: vars, Args: args})
}
