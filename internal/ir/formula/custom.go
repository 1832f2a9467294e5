package formula

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Call is the work of a Custom region.
type Call struct {
	*hlo.Kernel
	Loc               *hlo.Loc
	Operands, Results []*Tensor // all row-major
}

// CustomRegion returns the region of an hlo.Custom.
func CustomRegion(v *hlo.Value, operands, results []*Tensor) *Region {
	call := &Call{v.Attr.(*hlo.Kernel), v.Loc, operands, results}
	return &Region{Kind: Custom, Call: call, Target: new(Builder).Load(results[0], dim.Zero)}
}

// Sizes lists the kernel's sizes: each expression that it needs, which the host program works out.
func (c *Call) Sizes() []dim.Expr {
	var sizes []dim.Expr
	exprs := c.SizeExprs()
	for _, t := range slices.Concat(c.Operands, c.Results) {
		exprs = append(exprs, t.Shape...)
	}
	for _, e := range exprs {
		if !e.IsConst() {
			sizes = appendNew(sizes, e)
		}
	}
	return sizes
}

// Key is the same for calls that have the same code.
func (c *Call) Key() string {
	h := sha256.New()
	c.Identify(h)
	for _, t := range slices.Concat(c.Operands, c.Results) {
		fmt.Fprintf(h, "%v %d %x\n", t.DType, t.Rank(), dim.AppendKey(nil, t.Shape...))
	}
	return fmt.Sprintf("custom %d %x", len(c.Results), h.Sum(nil))
}
