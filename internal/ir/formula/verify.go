package formula

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Verify checks what schedules take for granted: that every loop variable is bound where it is used, that types agree, and
// that the region has the parts that its kind needs.
func (r *Region) Verify() error {
	switch {
	case r.Target == nil || r.Target.Kind != Load || r.Kind != Custom && r.Body == nil:
		return errors.New("the region has no target or no body")
	case r.Kind == Custom:
		return nil
	case r.Kind != Sort && r.Body.DType != r.Target.DType:
		return fmt.Errorf("the region stores %v in %v", r.Body.DType, r.Target.DType)
	case r.Guard != nil && r.Guard.DType != dtype.Bool:
		return fmt.Errorf("the guard is %v", r.Guard.DType)
	}
	for _, root := range []*Node{r.Guard, r.Body, r.Target} {
		if root == nil {
			continue
		}
		for _, v := range root.Free {
			if !slices.Contains(r.Loops, v) && !slices.Contains(r.Pair[:], v) {
				return fmt.Errorf("no loop binds %v", v)
			}
		}
	}
	nodes := slices.Collect(r.Nodes())
	for i, n := range nodes {
		if err := n.verify(); err != nil {
			return fmt.Errorf("n%d: %w", i, err)
		}
		if n.Kind == Load && n.Tensor == r.Output() && n != r.Target {
			return fmt.Errorf("n%d reads the output where another iteration may write it", i)
		}
	}
	if r.Kind == Contraction || r.Kind == Attention {
		return r.verifyProduct(nodes)
	}
	return nil
}

func (r *Region) verifyProduct(nodes []*Node) error {
	want := map[RegionKind]Kind{Contraction: Reduce, Attention: Attend}[r.Kind]
	if !slices.Contains(nodes, r.Product) || r.Product.Kind != want || (r.Kind == Attention) != (r.Attention != nil) || r.Rows+r.Columns > len(r.Loops) {
		return fmt.Errorf("the %v has no product", r.Kind)
	}
	columns := r.ColumnLoops()
	rows := r.Loops[len(r.Loops)-r.Columns-r.Rows:][:r.Rows]
	factors := r.Product.Args
	if r.Kind == Contraction {
		if factors = r.Factors[:]; !slices.Contains(nodes, factors[0]) || !slices.Contains(nodes, factors[1]) {
			return errors.New("the factors are not those of the product")
		}
	}
	if factors[0].DependsOn(columns...) || factors[1].DependsOn(rows...) {
		return errors.New("a factor depends on the other's rows or columns")
	}
	return nil
}

// arities has the number of arguments of the kinds of node that have a fixed number.
var arities = map[Kind]int{Const: 0, Index: 0, Scalar: 0, Load: 0, Carried: 0, Choose: 2, Bind: 1, Reduce: 1}

func (n *Node) verify() error {
	want, fixed := arities[n.Kind]
	if n.Kind == Apply {
		want, fixed = n.Op.Arity(), true
	}
	if fixed && len(n.Args) != want {
		return fmt.Errorf("it has %d arguments, and takes %d", len(n.Args), want)
	}
	for _, arg := range slices.Concat(n.Args, n.Binds) {
		for _, v := range arg.Free {
			if !slices.Contains(n.Free, v) && !slices.Contains(n.Vars, v) {
				return fmt.Errorf("its argument depends on %v, and it does not", v)
			}
		}
	}
	var alike []*Node // the nodes that must have one type
	switch {
	case n.Kind == Load && (len(n.Exprs) != 1 || n.Tensor.Host || n.DType.Size() != n.Tensor.Stored().Size()):
		return fmt.Errorf("it is no load of %v from %v", n.DType, n.Tensor.Type)
	case n.Kind == Choose, n.Kind == Reduce:
		alike = append(slices.Clip(n.Args), n)
	case n.Kind != Apply:
	case !n.Op.Is(hlo.Elementwise):
		return fmt.Errorf("%v is not elementwise", n.Op)
	case n.Op == hlo.Convert, n.Op == hlo.Bitcast:
	case n.Op.Is(hlo.Comparison):
		alike = n.Args
	case n.Op == hlo.Select:
		alike = []*Node{n.Args[1], n.Args[2], n}
	default:
		alike = append(slices.Clip(n.Args), n)
	}
	for _, x := range alike {
		if kernel.Storage(x.DType) != kernel.Storage(alike[0].DType) {
			return fmt.Errorf("it mixes %v and %v", x.DType, alike[0].DType)
		}
	}
	return nil
}
