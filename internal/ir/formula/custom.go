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

func (c *Call) face() *Interface {
	// What has no grid runs on one thread, however long it takes.
	work := dim.One
	if len(c.Grid) > 0 {
		work = c.Grid.Count().Mul(blockCost(c.Body.Body)).CeilDiv(dim.Const(perNanosecond))
	}
	return &Interface{Buffers: slices.Concat(c.Operands, c.Results), Symbols: c.Sizes(), Work: work}
}

const (
	// scalarCost is that of one op of a custom kernel, which does not spread over the lanes of many elements.
	scalarCost = perNanosecond / 8
	// guessedTrips is taken for a loop that does not count up to a size.
	guessedTrips = 16
)

func blockCost(b *hlo.Block) dim.Expr {
	total := dim.Const(scalarCost)
	for _, v := range b.Values {
		cost := dim.Const(scalarCost)
		if v.Op.Is(hlo.Costly) {
			cost = cost.Times(costlyCost)
		}
		for _, inner := range v.Blocks {
			cost = cost.Add(blockCost(inner))
		}
		if v.Op == hlo.While {
			cost = cost.Mul(trips(v))
		}
		total = total.Add(cost)
	}
	return total
}

func trips(loop *hlo.Value) dim.Expr {
	if test := loop.Blocks[0].Results[0]; test.Op == hlo.Lt {
		if limit, ok := test.Args[1].Exprs(); ok {
			const most = 1 << 20 // A greater limit may only stand for "no limit", and must not overflow the estimate.
			return dim.Clamp(limit[0], dim.One, dim.Const(most))
		}
	}
	return dim.Const(guessedTrips)
}
