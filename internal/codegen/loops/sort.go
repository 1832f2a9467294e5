package loops

import (
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A SortRow is one row of a Sort region.
type SortRow struct {
	*Generator
	Row   Point
	Along Axis
}

// Slot returns the position in the output of a place in the row.
func (s SortRow) Slot(i *kernel.Value) *kernel.Value {
	return s.Index(s.Exprs(s.Region.Target, s.Row.With(s.Along.Vars, s.Symbol(i, dim.Zero, s.Along.Extent.Plus(-1))))[0])
}

// Before reports whether the element at position x of the row sorts before the one at y.
func (s SortRow) Before(x, y *kernel.Value) *kernel.Value {
	pair := s.Region.Pair
	last := pair[0].Extent().Plus(-1)
	return s.Eval(s.Region.Body, s.Row.With(pair[:1], s.Symbol(x, dim.Zero, last)).With(pair[1:], s.Symbol(y, dim.Zero, last)))
}
