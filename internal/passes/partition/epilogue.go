package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// maxEpilogue bounds the values that are computed from a contraction's tile before it is stored.
const maxEpilogue = 64

// An epilogue is an anchor, which is a tiled Dot, an Attention or the last of a chain of Transform, with the values after it that need only
// one element of it at a time. Of them all, only the root is used elsewhere.
type epilogue struct {
	anchor, root *hlo.Value
	region       *region
	vars         []dim.Expr // by the anchor's axis, or by the label of a Dot
	loops        []dim.Expr // the same as vars, but that for a product in a band one loop stands for all the axes of rows
	band         *band      // that it is part of, or nil
	index        []dim.Expr // of the root's element
	predicates   []dim.Expr // that say the root has that element
}

// growEpilogue takes in the users of an anchor, in order, for as long as they fit.
func (p *partitioner) growEpilogue(anchor *hlo.Value) {
	e := &epilogue{anchor: anchor, root: anchor}
	switch info := p.of(anchor); {
	case info.product != nil && info.product.tiled:
		e.region = &region{block: info.block}
		e.vars = info.product.vars(&e.region.Builder)
	case anchor.Op == hlo.Transform && !p.continuesTransform(anchor):
		e.region = &region{block: info.block}
		e.vars = e.region.everyElement(anchor.Type, info.order).index
	default:
		return
	}
	e.loops = e.vars
	members, indexes := []*hlo.Value{anchor}, map[*hlo.Value][]dim.Expr{anchor: e.vars[:anchor.Rank()]}
	var pending []*hlo.Value
	for last := anchor; !p.of(last).stored && !isDerived(anchor) && len(members) < maxEpilogue; {
		pending = append(pending, p.of(last).users...)
		slices.SortFunc(pending, func(x, y *hlo.Value) int { return x.ID - y.ID })
		if pending = slices.Compact(pending); len(pending) == 0 {
			break
		}
		last, pending = pending[0], pending[1:]
		index, ok := forwardIndex(last, indexes)
		crops := anchor.Op == hlo.Transform && len(pending) == 0 && isCrop(last)
		if crops {
			index, ok = indexes[last.Args[0]], true
		}
		if info := p.of(last); !ok || info.epilogue != nil || info.host || info.block != e.region.block {
			break
		}
		members, indexes[last] = append(members, last), index
		if crops {
			for axis, size := range last.Shape {
				e.predicates = append(e.predicates, size.Plus(-1).Sub(index[axis]))
			}
		}
		if len(pending) == 0 && (p.of(last).stored || p.of(last).dequantises == 0 && (last.Op.Is(hlo.Elementwise) || anchor.Op == hlo.Transform)) {
			e.root = last
		}
	}
	e.index, p.of(e.root).stored = indexes[e.root], true
	for _, v := range members[:slices.Index(members, e.root)+1] {
		p.of(v).epilogue = e
	}
}

// isCrop reports whether v only drops elements from the ends of its axes.
func isCrop(v *hlo.Value) bool {
	attr, ok := v.Attr.(hlo.SliceAttr)
	return ok && dim.Shape(attr.Start).Equal(make(dim.Shape, v.Rank())) && dim.Shape(attr.Step).NonUnit() == nil
}

// forwardIndex returns the one element of v that the given elements of its arguments go into.
func forwardIndex(v *hlo.Value, indexes map[*hlo.Value][]dim.Expr) ([]dim.Expr, bool) {
	switch {
	case v.Op == hlo.Transpose:
		return hlo.Pick(indexes[v.Args[0]], v.Axes()), true
	case v.Op == hlo.Reshape:
		return dim.Reindex(indexes[v.Args[0]], v.Args[0].Shape, v.Shape), true
	case !v.Op.Is(hlo.Elementwise) || v.DType.Is(dtype.Complex):
		return nil, false
	}
	var common []dim.Expr
	for _, x := range v.Args {
		if index, isMember := indexes[x]; isMember {
			if common != nil && !slices.Equal(common, index) {
				return nil, false
			}
			common = index
		}
	}
	return common, true
}
