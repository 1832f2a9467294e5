package formula

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/literal"
)

func (t *Tensor) String() string { return fmt.Sprintf("%%%d", t.ID) }

func (r *Region) String() string { return r.Format((*Tensor).String, dim.Expr.String) }

// Format writes r out in full, with the given spellings of tensors and expressions.
func (r *Region) Format(tensor func(*Tensor) string, expr func(dim.Expr) string) string {
	var text strings.Builder
	vars := func(vars []dim.Expr) {
		for _, v := range vars {
			fmt.Fprintf(&text, " %s<%s", expr(v), expr(v.Extent()))
		}
	}
	switch text.WriteString(r.Kind.String()); r.Kind {
	case Contraction:
		fmt.Fprintf(&text, " rows=%d columns=%d", r.Rows, r.Columns)
	case Prefix:
		fmt.Fprint(&text, " ", r.Combine)
	}
	vars(r.Loops)
	names := map[*Node]string{}
	for n := range r.Nodes() {
		names[n] = fmt.Sprint("n", len(names))
		fmt.Fprintf(&text, "\n  %s %v = %s", names[n], n.DType, n.head(tensor))
		vars(n.Vars)
		for _, e := range n.Exprs {
			fmt.Fprintf(&text, " [%s]", expr(e))
		}
		for _, arg := range n.Args {
			text.WriteString(" " + names[arg])
		}
	}
	if fmt.Fprintf(&text, "\n  %s <- %s", names[r.Target], names[r.Body]); r.Guard != nil {
		text.WriteString(" if " + names[r.Guard])
	}
	return text.String()
}

func (n *Node) head(tensor func(*Tensor) string) string {
	switch n.Kind {
	case Const:
		x := literal.New(n.DType)
		x.SetBits(0, n.Bits)
		return fmt.Sprintf("%s (%#x)", x.Format(0), n.Bits)
	case Scalar, Load:
		return tensor(n.Tensor)
	case Apply:
		return n.Op.String()
	case Reduce:
		return "reduce " + n.Op.String()
	case Fold:
		return fmt.Sprint("fold ", n.Bits)
	}
	return [...]string{Index: "index", Choose: "choose", Bind: "bind", Carried: "carried"}[n.Kind]
}
