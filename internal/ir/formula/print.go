package formula

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

func (t *Tensor) String() string { return fmt.Sprintf("%%%d", t.ID) }

func (r *Region) String() string { return r.Format((*Node).leaf, dim.Expr.String) }

// Format writes r out in full, with the given spellings of expressions, and of constants and loads.
func (r *Region) Format(leaf func(*Node) string, expr func(dim.Expr) string) string {
	b := r.Band
	if b == nil {
		return r.formatPart(leaf, expr)
	}
	return fmt.Sprintf("%s\nin bands of up to %d of %s rows, between\n%s\nand\n%s",
		r.formatPart(leaf, expr), b.Most, expr(b.Rows.Count()), b.Before.Format(leaf, expr), b.After.Format(leaf, expr))
}

func (r *Region) formatPart(leaf func(*Node) string, expr func(dim.Expr) string) string {
	if r.Kind == Custom {
		return fmt.Sprint("custom ", r.Call.Operands, " ", r.Call.Kernel)
	}
	var text strings.Builder
	vars := func(vars []dim.Expr) {
		for _, v := range vars {
			fmt.Fprintf(&text, " %s<%s", expr(v), expr(v.Extent()))
		}
	}
	switch text.WriteString(r.Kind.String()); r.Kind {
	case Contraction, Attention:
		fmt.Fprintf(&text, " rows=%d columns=%d", r.Rows, r.Columns)
	case Map:
		if r.Unrolled > 0 {
			fmt.Fprint(&text, " unrolled=", r.Unrolled)
		}
	case Sort:
		vars(r.Pair[:1])
	case Prefix:
		fmt.Fprint(&text, " ", r.Combine)
	}
	vars(r.Loops)
	names := map[*Node]string{}
	for n := range r.Nodes() {
		names[n] = fmt.Sprint("n", len(names))
		fmt.Fprintf(&text, "\n  %s %v = %s", names[n], n.DType, n.head(leaf))
		vars(n.Vars)
		for _, e := range n.Exprs {
			fmt.Fprintf(&text, " [%s]", expr(e))
		}
		for _, arg := range n.Args {
			text.WriteString(" " + names[arg])
		}
	}
	if r.Kind == Contraction {
		fmt.Fprintf(&text, "\n  factors %s %s", names[r.Factors[0]], names[r.Factors[1]])
	}
	if r.Headroom {
		text.WriteString(" with headroom")
	}
	if r.Sparse {
		text.WriteString(" with zeros to skip")
	}
	if r.WarmWeights {
		text.WriteString(" with warm weights")
	}
	if r.NarrowSteps > 1 {
		fmt.Fprintf(&text, " with %d steps in 16 bits", r.NarrowSteps)
	}
	if r.Remark != "" {
		fmt.Fprintf(&text, " (%s)", r.Remark)
	}
	if a := r.Attention; a != nil {
		fmt.Fprintf(&text, "\n  query %s key %s, keys [%s, %s), %v", names[a.Query], names[a.Key], names[a.First], names[a.End], a.Masked)
		if a.Narrow != dtype.Invalid {
			fmt.Fprint(&text, ", narrow ", a.Narrow)
		}
	}
	if fmt.Fprintf(&text, "\n  %s <- %s", names[r.Target], names[r.Body]); r.Guard != nil {
		text.WriteString(" if " + names[r.Guard])
	}
	return text.String()
}

func (n *Node) leaf() string {
	if n.Kind != Const {
		return n.Tensor.String()
	}
	x := literal.New(n.DType)
	x.SetBits(0, n.Bits)
	return x.Format(0)
}

func (n *Node) head(leaf func(*Node) string) string {
	switch n.Kind {
	case Const, Scalar, Load:
		return leaf(n)
	case Apply:
		return n.Op.String()
	case Reduce:
		return "reduce " + n.Op.String()
	case Fold:
		return fmt.Sprint("fold ", n.Bits)
	}
	return [...]string{Index: "index", Choose: "choose", Bind: "bind", Attend: "attend", Carried: "carried"}[n.Kind]
}

// Key is the same for regions that one kernel can compute.
func (r *Region) Key() string { return r.key(true) }

// Skeleton is the same for regions that differ at most in the values of their Const nodes and Inline tensors.
func (r *Region) Skeleton() string { return r.key(false) }

func (r *Region) key(values bool) string {
	if r.Kind == Custom {
		return r.Call.Key()
	}
	iface, inline := r.operands(), r.Inlined()
	leaf := func(n *Node) string {
		switch t := n.Tensor; {
		case t != nil && !slices.Contains(inline, t):
			return fmt.Sprint(t.DType, slices.Index(iface.Buffers, t), slices.Index(iface.Scalars, t), n.Interleave, r.Corrections != nil, r.RolledDepth)
		case values:
			return fmt.Sprintf("%x", n.Value())
		}
		return fmt.Sprint(n.Kind, slices.Index(inline, n.Tensor))
	}
	rename := byPosition(iface.Symbols)
	return r.Format(leaf, func(e dim.Expr) string { return string(dim.AppendKey(nil, rename(e))) })
}

// byPosition returns a function that renames the sizes which the compiler has made up after their places among a kernel's
// arguments. Layers that each read a size of their own, as a mixture of experts does, then share their kernels. The sizes of
// inputs keep their names, since they may have different estimates.
func byPosition(symbols []dim.Expr) func(dim.Expr) dim.Expr {
	names := map[dim.Expr]string{}
	for i, s := range symbols {
		if hlo.IsMadeUp(s) {
			names[s] = fmt.Sprint("$size", i)
		}
	}
	if len(names) == 0 {
		return func(e dim.Expr) dim.Expr { return e }
	}
	return dim.Renamer(names)
}

// Value returns the bits of a Const, or the bytes of the constant that a Load reads, in a form that == compares.
func (n *Node) Value() any {
	if n.Kind == Const {
		return n.Bits
	}
	return string(n.Tensor.Literal.Data)
}
