package formula

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
)

// Band joins a Contraction, the Map that computes its left factor and the Map that reads its result into one kernel. The kernel
// takes a few rows at a time through all three, so that the two tensors between them stay in the cache.
//
// The two tensors hold only the rows of one band, and the Contraction loops over only those. Each Map has loops over all the rows,
// after its Unrolled ones, and its Rows counts them. The kernel runs the iterations of those that are in the band.
type Band struct {
	Before, After *Region
	Rows          dim.Shape // of all the bands together, outermost first
	Most          int       // the rows that one band can have
}

// First is the symbol for the number of a band's first row.
func (b *Band) First() dim.Expr { return dim.Index("$first", b.Rows.Count()) }

// Last is the symbol for the number of a band's last row, counting from its first.
func (b *Band) Last() dim.Expr { return dim.Index("$last", dim.Const(b.Most)) }

// Whole returns what a sum over one band, which grows with its rows, comes to over all of them.
func (b *Band) Whole(sum dim.Expr) dim.Expr {
	return sum.Substitute(dim.Bindings{b.Last(): b.Rows.Count().Plus(-1)})
}

// Parts returns the regions that r's kernel computes, in order: r itself, between the two of its Band if it has one.
func (r *Region) Parts() []*Region {
	if r.Band == nil {
		return []*Region{r}
	}
	return []*Region{r.Band.Before, r, r.Band.After}
}

// Inlined returns the Inline tensors of all the Parts.
func (r *Region) Inlined() (all []*Tensor) {
	for _, part := range r.Parts() {
		all = append(all, part.Inline...)
	}
	return all
}

// inBand returns the index in t of an element of the whole tensor that it is a band of.
func (t *Tensor) inBand(index []dim.Expr) []dim.Expr {
	index, rows := slices.Clone(index), make([]dim.Expr, len(t.RowAxes))
	for i, axis := range t.RowAxes {
		rows[i], index[axis] = index[axis], dim.Zero
	}
	index[t.RowAxes[0]] = t.Band.Rows.Flatten(rows).Sub(t.Band.First())
	return index
}
