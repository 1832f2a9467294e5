package simplify

import (
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// FindAttention turns attention that is spelled out into the op: a Dot of values with the softmax of some elementwise function
// of another Dot, with any reshapes and transposes between them. It leaves one whose scores or weights have other users.
//
// It assumes canonical form, and runs before FoldIntoProducts moves the scale of the scores. The op keeps its weights
// in F32 or F64, so it does not round them where the source does so to 16 bits.
func FindAttention(f *hlo.Func) *hlo.Func {
	uses, home := f.Uses(), map[*hlo.Value]*hlo.Value{} // the value whose block each is in
	for v := range f.Body.All() {
		for _, block := range v.Blocks {
			for _, x := range block.Values {
				home[x] = v
			}
		}
	}
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		if v.Op != hlo.Dot || !isAttentionType(v.DType) {
			return nil
		}
		for side := range v.Args {
			if s, ok := matchSoftmax(v, side); ok {
				for _, product := range productsUnder(s.scores) {
					if a, ok := matchAttention(s, product); ok && a.isPrivate(uses, home) {
						return a.build(r)
					}
				}
			}
		}
		return nil
	})
}

func isAttentionType(t dtype.Type) bool { return t.Is(dtype.Float) && t.Bits() >= 16 }

// A spelledAttention is the values that an Attention op will replace.
type spelledAttention struct {
	softmax
	product *hlo.Value
	keySide int // of the product's arguments

	// The scores are elementwise ops and views, in any order. Each value between the product and the softmax is in stage,
	// with the number of views that lie before it.
	stage map[*hlo.Value]int
	views []*hlo.Value // from the product to the weights as the second Dot takes them

	keyAxes, queryAxes []int // in the product, and after each of path(). Those of the queries are None if there is only one
}

// isScoreView reports whether v may stand between a product and its softmax. A broadcast that adds no axis is there only
// because the sizes of a mask have other names.
func isScoreView(v *hlo.Value) bool {
	return v.Op == hlo.Reshape || v.Op == hlo.Transpose || v.Op == hlo.Slice || v.Op == hlo.Broadcast && len(v.Shape.NonUnit()) == v.Args[0].Rank()
}

// maxScoreOps bounds the search for a product under a softmax.
const maxScoreOps = 64

// productsUnder lists the Dots that scores are made from by elementwise ops and views.
func productsUnder(scores *hlo.Value) (products []*hlo.Value) {
	values := []*hlo.Value{scores}
	for i := 0; i < len(values) && i < maxScoreOps; i++ {
		switch v := values[i]; {
		case v.Op == hlo.Dot:
			products = append(products, v)
		case v.Op.Is(hlo.Elementwise) || isScoreView(v):
			for _, x := range v.Args {
				if x.Splat() == nil && !slices.Contains(values, x) {
					values = append(values, x)
				}
			}
		}
	}
	return products
}

func matchAttention(s softmax, product *hlo.Value) (*spelledAttention, bool) {
	a := &spelledAttention{softmax: s, product: product, stage: map[*hlo.Value]int{product: 0}}
	if !isAttentionType(product.DType) || !a.followScores(s.scores, map[*hlo.Value]bool{}) {
		return nil, false
	}
	a.views = append(a.views, s.views...)
	if a.keyAxes = traceAxis(a.path(), s.keyAxis); a.keyAxes == nil {
		return nil, false
	}
	first, second := product.Attr.(hlo.DotAttr), s.dot.Attr.(hlo.DotAttr)
	if a.keySide = 1; slices.Contains(first.Left, a.keyAxes[0]) {
		a.keySide = 0
	}
	if slices.Contains(first.Labels(1-a.keySide), a.keyAxes[0]) || !a.findQueries() {
		return nil, false
	}
	features := first.Sizes(product.Args[0].Shape, product.Args[1].Shape)[product.Rank():]
	columns := s.dot.Shape.Pick(hlo.Others(s.dot.Rank(), second.Labels(s.side)))
	t := a.resultType()
	return a, hlo.FitsAttention(features.Count(), columns.Count()) &&
		t.Holds(product.Args[0].DType) && t.Holds(product.Args[1].DType) && t.Holds(s.dot.Args[1-s.side].DType)
}

// followScores fills in stage and views for the values under v. It reports false if the product reaches some op through
// different views.
func (a *spelledAttention) followScores(v *hlo.Value, seen map[*hlo.Value]bool) bool {
	if seen[v] || v.ID <= a.product.ID || !v.Op.Is(hlo.Elementwise) && !isScoreView(v) {
		return true
	}
	seen[v] = true
	for _, x := range v.Args {
		if !a.followScores(x, seen) {
			return false
		}
	}
	for _, x := range v.Args {
		stage, isScore := a.stage[x]
		switch {
		case !isScore:
		case stage != len(a.views):
			return false
		case isScoreView(v):
			a.views, a.stage[v] = append(a.views, v), stage+1
		default:
			a.stage[v] = stage
		}
	}
	return !v.DType.Is(dtype.Complex)
}

// A step is one view, of a tensor of some shape.
type step struct {
	view *hlo.Value
	from dim.Shape
}

// path returns the views with each run of reshapes as one, since an axis may be split for a mask and then joined again.
func (a *spelledAttention) path() (steps []step) {
	for _, v := range a.views {
		if last := len(steps) - 1; last >= 0 && v.Op == hlo.Reshape && steps[last].view.Op == hlo.Reshape {
			steps[last].view = v
		} else {
			steps = append(steps, step{v, v.Args[0].Shape})
		}
	}
	return steps
}

// traceAxis follows an axis of the last view back to the first's argument, and returns where it is in that and after each step.
// It returns nil if some step splits the axis or joins it to another.
func traceAxis(steps []step, axis int) []int {
	axes := []int{axis}
	for _, s := range slices.Backward(steps) {
		switch s.view.Op {
		case hlo.Transpose:
			axis = s.view.Axes()[axis]
		case hlo.Broadcast:
			axis = slices.Index(s.view.Axes(), axis)
		case hlo.Reshape:
			groups := dim.Groups(s.from, s.view.Shape)
			i := slices.IndexFunc(groups, func(g dim.Group) bool { return len(g.From) == 1 && slices.Equal(g.To, []int{axis}) })
			if axis = hlo.None; i >= 0 {
				axis = groups[i].From[0]
			}
		}
		if axes = slices.Insert(axes, 0, axis); axis == hlo.None {
			return nil
		}
	}
	return axes
}

// findQueries picks the axis of the weights that counts queries: the longest along which neither keys nor values vary. It
// reports false if there are several queries, but no one axis holds them throughout.
func (a *spelledAttention) findQueries() bool {
	weights, second := a.dot.Args[a.side], a.dot.Attr.(hlo.DotAttr)
	keyLabels := a.product.Attr.(hlo.DotAttr).Labels(a.keySide)
	longest := 0
	for _, axis := range weights.Shape.NonUnit() {
		axes, length := traceAxis(a.path(), axis), dim.Estimates(nil).Of(weights.Shape[axis])
		if axes != nil && length >= longest && !slices.Contains(keyLabels, axes[0]) && !slices.Contains(second.Labels(1-a.side), second.Labels(a.side)[axis]) {
			a.queryAxes, longest = axes, length
		}
	}
	if a.queryAxes != nil {
		return true
	}
	a.queryAxes = slices.Repeat([]int{hlo.None}, len(a.keyAxes))
	return a.product.Shape.Pick(hlo.Others(a.product.Rank(), keyLabels)).Count() == dim.One
}

// isPrivate reports whether nothing else uses the values that the op would replace, and they all lie in the Dot's block.
func (a *spelledAttention) isPrivate(uses []int, home map[*hlo.Value]*hlo.Value) bool {
	inside := map[*hlo.Value]int{}
	for _, v := range slices.AppendSeq(slices.Clone(a.interior), maps.Keys(a.stage)) {
		inside[v] = 0
	}
	for _, v := range append(slices.Collect(maps.Keys(inside)), a.dot) {
		for _, x := range v.Args {
			if _, ok := inside[x]; ok {
				inside[x]++
			}
		}
	}
	for v, count := range inside {
		if count != uses[v.ID] || home[v] != home[a.dot] {
			return false
		}
	}
	return true
}

func (a *spelledAttention) resultType() dtype.Type {
	if slices.ContainsFunc([]*hlo.Value{a.product, a.scores, a.dot}, func(v *hlo.Value) bool { return v.DType == dtype.F64 }) {
		return dtype.F64
	}
	return dtype.F32
}
