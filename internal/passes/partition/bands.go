package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// The tensors on each side of Winograd's product are several times as large as the convolution's own. Where its weights are small
// enough to be read again and again, the product and both transforms become one kernel, which never stores more than a band of them.

const (
	// bandRows divides the most rows of a band. It is a multiple of the usual heights of a tile.
	bandRows = 12
	// A band has more rows than that if they fit in bandBytes, and there are no bands if that many exceed maxBandBytes.
	bandBytes, maxBandBytes = 448 << 10, 640 << 10
	// maxBandedWeights bounds the bytes that each band reads again.
	maxBandedWeights = 2 << 20
	// minBandedBytes is the size of the two tensors up to which they stay in the cache anyway.
	minBandedBytes = 1 << 20
)

// A band is a formula.Band that is being built.
type band struct {
	*formula.Band
	rowAxes       map[*hlo.Value][]int // of the two values that are stored only for a band
	before, after *epilogue
	product       *formula.Region // once it is built
}

// findBand puts a Dot in a band with the transforms on each side of it, if that is possible and pays.
func (p *partitioner) findBand(dot *hlo.Value) {
	e, d := p.of(dot).epilogue, p.of(dot).product
	if e == nil || e.root != dot || len(d.rows) == 0 || !isDerived(d.factors[1]) {
		return
	}
	left := d.factors[0]
	before, after := p.of(left).epilogue, p.transformOf(dot)
	if before == nil || before.anchor.Op != hlo.Transform || isDerived(before.anchor) || before.root != left ||
		!slices.Equal(before.index, before.vars) || !p.isPrivate(left) || !p.isPrivate(dot) || after == nil {
		return
	}
	b := &band{Band: &formula.Band{Rows: d.sizes.Pick(d.rows)}, before: before, after: after, rowAxes: map[*hlo.Value][]int{dot: d.rows}}
	for _, label := range d.rows {
		b.rowAxes[left] = append(b.rowAxes[left], slices.Index(d.labels[0], label))
	}
	if !p.leadsWith(before.anchor, b.rowAxes[left]) || !p.leadsWith(after.anchor, d.rows) {
		return
	}
	perRow, static := left.Shape.Drop(b.rowAxes[left]).Count().Times(int64(left.DType.Size())).
		Add(dot.Shape.Drop(d.rows).Count().Times(int64(dot.DType.Size()))).Value()
	weights := d.factors[1].Shape.Count().Times(int64(d.factors[1].DType.Size()))
	if !static || perRow > maxBandBytes/bandRows || !weights.AtMost(dim.Const(maxBandedWeights)) ||
		p.Sizes.Of(b.Rows.Count().Times(perRow)) < max(minBandedBytes, 2*p.Sizes.Of(weights)) {
		return
	}
	b.Most = max(bandBytes/int(perRow)/bandRows, 1) * bandRows
	before.band, e.band, after.band = b, b, b
	e.confine(d.rows)
}

// isPrivate reports whether v has one user, in its own block, and need not be seen outside the kernels.
func (p *partitioner) isPrivate(v *hlo.Value) bool {
	info := p.of(v)
	return len(info.users) == 1 && !info.rowMajor && p.of(info.users[0]).block == info.block
}

// transformOf returns the epilogue of the chain of transforms that is v's first user, or nil.
func (p *partitioner) transformOf(v *hlo.Value) *epilogue {
	if users := p.of(v).users; len(users) == 0 || users[0].Op != hlo.Transform {
		return nil
	}
	last := p.of(v).users[0]
	for p.continuesTransform(last) {
		last = p.of(last).users[0]
	}
	return p.of(last).epilogue
}

// leadsWith reports whether a chain of transforms loops over some axes first, and has another left for its lanes.
func (p *partitioner) leadsWith(v *hlo.Value, axes []int) bool {
	looped := slices.DeleteFunc(p.untransformedAxes(v), func(axis int) bool { return v.Shape[axis] == dim.One })
	return len(looped) > len(axes) && slices.Equal(looped[:len(axes)], axes)
}

// confine replaces a product's loops over its rows by one loop over those of its band.
func (e *epilogue) confine(rows []int) {
	b, row := e.band, e.region.Loop(e.band.Last().Plus(1))
	e.vars, e.loops = slices.Clone(e.vars), slices.Clone(e.vars)
	for i, index := range b.Rows.Unflatten(b.First().Add(row)) {
		e.vars[rows[i]], e.loops[rows[i]] = index, dim.Zero
	}
	e.index, e.loops[rows[0]] = e.vars[:e.anchor.Rank()], row
}

// shorten makes t, which holds the root of an epilogue in the band, hold only the band's rows, unless it is the last one's.
func (b *band) shorten(t *formula.Tensor, v *hlo.Value) {
	axes := b.rowAxes[v]
	if axes == nil {
		return
	}
	for _, axis := range axes {
		t.Shape = t.Shape.With(axis, dim.One)
	}
	t.Band, t.RowAxes, t.Shape = b.Band, axes, t.Shape.With(axes[0], dim.Const(b.Most))
	t.Planes = slices.Index(t.Order, axes[0])
}

// dispatchInBand builds the region of an epilogue in a band. The last of the three has the step.
func (p *partitioner) dispatchInBand(block *Block, e *epilogue) {
	b := e.band
	switch e {
	case b.after:
		step, build := &Step{Value: e.anchor, Out: p.of(e.root).tensors, Base: p.of(e.root).base}, p.transform(e)
		block.Steps = append(block.Steps, step)
		p.unfinished = append(p.unfinished, func() { b.After, step.Region = build(), b.product })
		b.product = &formula.Region{}
	case b.before:
		build := p.transform(e)
		p.unfinished = append(p.unfinished, func() { b.Before = build() })
	default:
		build := p.contraction(e)
		p.unfinished = append(p.unfinished, func() {
			*b.product = *build()
			b.product.Band = b.Band
		})
	}
}
