package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// minColumns is the least width at which a tile of vectors beats one dot product for each element.
const minColumns = 2

// A product is a Dot with its labels sorted by role. Labels of size 1 have none.
type product struct {
	// factors holds the argument that is read a scalar at a time, and then the one that is read in vectors.
	factors [2]*hlo.Value
	labels  [2][]int
	sizes   dim.Shape

	batch, rows, columns, depth []int // each outermost first
	order                       []int // of the result
	tiled                       bool  // otherwise it is an ordinary reduction, as a depthwise convolution is
}

func (p *partitioner) analyseProduct(v *hlo.Value) *product {
	attr := v.Attr.(hlo.DotAttr)
	d := &product{
		factors: [2]*hlo.Value{v.Args[0], v.Args[1]},
		labels:  [2][]int{attr.Left, attr.Right},
		sizes:   attr.Sizes(v.Args[0].Shape, v.Args[1].Shape),
	}
	// inOrder lists a side's labels as they lie in memory, and own those that the other side lacks.
	inOrder := func(side int) []int {
		labels := hlo.Pick(d.labels[side], p.of(d.factors[side]).order)
		return slices.DeleteFunc(labels, func(label int) bool { return d.sizes[label] == dim.One })
	}
	own := func(side int) []int {
		return slices.DeleteFunc(inOrder(side), func(label int) bool { return slices.Contains(d.labels[1-side], label) })
	}
	// The columns come from the weights, which are packed ahead of time, or else hold the result's last axis.
	claim := func(side int) int {
		labels := own(side)
		if len(labels) > 0 && p.of(d.factors[side]).constant {
			return len(d.sizes) + slices.Max(labels)
		}
		return slices.Max(append(labels, -1))
	}
	if claim(0) > claim(1) {
		d.swap()
	}
	weights := p.of(d.factors[1]).constant
	count, static := d.sizes.Pick(own(1)).Count().Value()
	d.tiled = (!static || count >= minColumns) && slices.ContainsFunc(inOrder(0), func(label int) bool { return label >= v.Rank() })
	if second := inOrder(1); len(own(0)) == 0 && !weights && len(second) > 0 && !slices.Contains(own(1), second[len(second)-1]) {
		d.tiled = false
		d.swap()
	}

	d.rows, d.columns = own(0), own(1)
	if weights {
		// The longest axis fills the vectors.
		slices.SortStableFunc(d.columns, func(a, b int) int {
			m, _ := d.sizes[a].Value()
			n, _ := d.sizes[b].Value()
			return int(m - n)
		})
	}
	for _, label := range inOrder(0) {
		if label >= v.Rank() {
			d.depth = append(d.depth, label)
			continue
		}
		if d.order = append(d.order, label); !slices.Contains(d.rows, label) {
			d.batch = append(d.batch, label)
		}
	}
	d.order = complete(append(d.order, d.columns...), v.Rank())
	return d
}

func (d *product) swap() {
	slices.Reverse(d.factors[:])
	slices.Reverse(d.labels[:])
}

// vars returns a new variable for each label, or 0.
func (d *product) vars(b *formula.Builder) []dim.Expr {
	vars := make([]dim.Expr, len(d.sizes))
	for _, label := range slices.Concat(d.batch, d.rows, d.columns, d.depth) {
		vars[label] = b.Var(d.sizes[label])
	}
	return vars
}

// markOperands has the operands stored that a step cannot compute as it goes.
func (p *partitioner) markOperands(v *hlo.Value) {
	switch v.Op {
	case hlo.Dot, hlo.Reduce:
		if d := p.of(v).product; d != nil && d.tiled && !p.StagesFactors {
			p.markScalarFactor(d)
		}
	case hlo.Transform:
		p.markTransformed(v)
	case hlo.Attention:
		p.layOutScoreInputs(v)
	case hlo.Scatter, hlo.Update:
		// What is read from the tensor that is written must be read first, or the tensor could not be reused.
		base := v.Args[0]
		for base.IsPlainView() {
			base = base.Args[0]
		}
		for _, x := range v.Args[1:] {
			if p.mayRead(x, base, map[*hlo.Value]bool{}) {
				p.of(x).stored = true
			}
		}
	}
}

// markScalarFactor sees to it that the inner loop of a contraction steps through memory by constant strides.
func (p *partitioner) markScalarFactor(d *product) {
	vars := d.vars(&formula.Builder{})
	x, index := d.factors[0], hlo.Pick(vars, d.labels[0])
	var reshape *hlo.Value
	for ; !p.of(x).stored && x.IsPlainView(); x = x.Args[0] {
		if index = x.SourceIndex(index); x.Op == hlo.Reshape && reshape == nil {
			reshape = x
		}
	}
	position := (&formula.Tensor{Type: x.Type, Order: p.of(x).order}).Position(index)
	for _, label := range d.depth {
		if _, strided := position.Stride(vars[label]); !strided && reshape != nil {
			x = reshape
		}
	}
	p.of(x).stored = true
}

// mayRead reports whether a kernel that computes v might load from source.
func (p *partitioner) mayRead(v, source *hlo.Value, seen map[*hlo.Value]bool) bool {
	if v == source {
		return true
	}
	if seen[v] || v.ID < source.ID || p.of(v).host || p.of(v).stored && !v.IsPlainView() {
		return false
	}
	seen[v] = true
	return slices.ContainsFunc(v.Args, func(x *hlo.Value) bool { return p.mayRead(x, source, seen) })
}
