package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/hlo"
)

// maxEpilogue bounds the values that are computed from a contraction's tile before it is stored.
const maxEpilogue = 64

// An epilogue is a tiled Dot with the values after it that need only one element of it at a time. Of them all,
// only the root is used elsewhere.
type epilogue struct {
	dot, root *hlo.Value
	region    *region
	vars      []dim.Expr // by the Dot's label
	index     []dim.Expr // of the root's element
}

// growEpilogue takes in the users of a tiled Dot, in order, for as long as they fit.
func (p *partitioner) growEpilogue(dot *hlo.Value) {
	if dot.Op != hlo.Dot || !p.of(dot).product.tiled {
		return
	}
	e := &epilogue{dot: dot, root: dot, region: &region{block: p.of(dot).block}}
	e.vars = p.of(dot).product.vars(&e.region.Builder)
	members, indexes := []*hlo.Value{dot}, map[*hlo.Value][]dim.Expr{dot: e.vars[:dot.Rank()]}
	var pending []*hlo.Value
	for last := dot; !p.of(last).stored && len(members) < maxEpilogue; {
		pending = append(pending, p.of(last).users...)
		slices.SortFunc(pending, func(x, y *hlo.Value) int { return x.ID - y.ID })
		if pending = slices.Compact(pending); len(pending) == 0 {
			break
		}
		last, pending = pending[0], pending[1:]
		index, ok := forwardIndex(last, indexes)
		if info := p.of(last); !ok || info.epilogue != nil || info.host || info.block != e.region.block {
			break
		}
		members, indexes[last] = append(members, last), index
		if len(pending) == 0 && (last.Op.Is(hlo.Elementwise) || p.of(last).stored) {
			e.root = last
		}
	}
	e.index, p.of(e.root).stored = indexes[e.root], true
	for _, v := range members[:slices.Index(members, e.root)+1] {
		p.of(v).epilogue = e
	}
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
