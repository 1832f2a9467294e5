package simplify

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// SliceBeforeProducts computes only the part of a Dot that is used, where all its users lead to the same Slice. The last token's
// logits then cost one row of the product, and so does each earlier layer back to the last attention.
//
// Going backwards, it finds the part of each value that its users need, through elementwise ops, reductions, views and other
// products. Those values are then built again where the Slice was, which is after any check that the Slice relies on.
//
// It assumes canonical form, and that attentions have been found. No result changes.
func SliceBeforeProducts(f *hlo.Func) *hlo.Func {
	s := &slicer{uses: f.Uses(), needs: make([]need, f.NumValues())}
	if s.survey(f.Body); !slices.ContainsFunc(s.needs, func(n need) bool { return n.narrowed }) {
		return f
	}
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		if v.Op != hlo.Slice || !s.needs[v.Args[0].ID].narrowed {
			return nil
		}
		return s.build(r, v.Args[0], partOf(v), map[*hlo.Value]*hlo.Value{})
	})
}

// A part is the elements that a Slice takes of a value.
type part struct{ start, step, shape dim.Shape }

func partOf(slice *hlo.Value) part {
	attr := slice.Attr.(hlo.SliceAttr)
	return part{attr.Start, attr.Step, slice.Shape}
}

func wholeOf(v *hlo.Value) part {
	start, step := origin(v)
	return part{start, step, slices.Clone(v.Shape)}
}

func (p part) equal(q part) bool {
	return p.start.Equal(q.start) && p.step.Equal(q.step) && p.shape.Equal(q.shape)
}

// A need is what the users of a value ask of it.
type need struct {
	part
	users    int    // that need just that part
	args     []part // what the part is computed from, if all users need it and it can be computed alone
	narrowed bool   // there is also a Dot to gain by that, so it will be
}

type slicer struct {
	uses  []int  // by ID
	needs []need // likewise
}

// survey works out the needs of a block's values. A need does not leave its block, since that could move a product into a loop.
func (s *slicer) survey(b *hlo.Block) {
	local := map[*hlo.Value]bool{}
	for _, v := range b.Values {
		local[v] = true
	}
	ask := func(v *hlo.Value, p part) {
		if n := &s.needs[v.ID]; local[v] && !p.shape.Equal(v.Shape) && (n.users == 0 || n.part.equal(p)) {
			n.part, n.users = p, n.users+1
		}
	}
	for _, v := range slices.Backward(b.Values) {
		for _, inner := range v.Blocks {
			s.survey(inner)
		}
		if n := &s.needs[v.ID]; v.Op == hlo.Slice && !renamesSizes(v) {
			ask(v.Args[0], partOf(v))
		} else if n.users > 0 && n.users == s.uses[v.ID] {
			n.args = partsOfArgs(v, n.part)
			for i, p := range n.args {
				ask(v.Args[i], p)
			}
		}
	}
	for _, v := range b.Values {
		n := &s.needs[v.ID]
		n.narrowed = n.args != nil && (v.Op == hlo.Dot || slices.ContainsFunc(v.Args, func(x *hlo.Value) bool { return s.needs[x.ID].narrowed }))
	}
}

// renamesSizes reports whether a Slice may take everything, as one does that only gives sizes other names.
func renamesSizes(slice *hlo.Value) bool {
	p, whole := partOf(slice), wholeOf(slice.Args[0])
	return p.start.Equal(whole.start) && p.step.Equal(whole.step) &&
		!slices.EqualFunc(p.shape, whole.shape, func(size, limit dim.Expr) bool { return size.IsConst() || size.AtMost(limit) })
}

// partsOfArgs returns the part of each argument that a part of v is computed from, or nil if there is none to be had cheaply.
func partsOfArgs(v *hlo.Value, p part) []part {
	var parts []part
	for i, x := range v.Args {
		q := wholeOf(x)
		for axis, size := range v.Shape {
			if p.shape[axis] == size && p.start[axis] == dim.Zero && p.step[axis] == dim.One {
				continue
			}
			source, ok := sourceAxis(v, i, axis)
			if !ok || source != hlo.None && x.Shape[source] != size {
				return nil
			} else if source != hlo.None {
				q.start[source], q.step[source], q.shape[source] = p.start[axis], p.step[axis], p.shape[axis]
			}
		}
		if v.Op == hlo.Dot && !q.equal(wholeOf(x)) && !staysFast(x, q) {
			return nil
		}
		parts = append(parts, q)
	}
	return parts
}

// sourceAxis returns the axis of v's i'th argument that one of v's own runs along, or None if the argument lacks it. It reports
// false if there is no such simple relation.
func sourceAxis(v *hlo.Value, i, axis int) (source int, ok bool) {
	x := v.Args[i]
	switch {
	case v.Op.Is(hlo.Elementwise):
		return axis, x.Shape.Equal(v.Shape)
	case v.Op == hlo.Dot:
		return slices.Index(v.Attr.(hlo.DotAttr).Labels(i), axis), true
	case v.Op == hlo.Reduce:
		return hlo.Others(x.Rank(), v.Attr.(hlo.ReduceAttr).Axes)[axis], true
	case v.Op == hlo.Transpose:
		return v.Axes()[axis], true
	case v.Op == hlo.Broadcast:
		return slices.Index(v.Axes(), axis), true
	case v.Op == hlo.Reshape:
		for _, g := range dim.Groups(x.Shape, v.Shape) {
			if len(g.From) == 1 && slices.Equal(g.To, []int{axis}) {
				return g.From[0], true
			}
		}
	}
	return hlo.None, false
}

// staysFast reports whether a product of a part of a factor is still lowered as that of the whole would be. Weights are packed
// only at fixed positions, and convolutions are recognised by their Window.
func staysFast(factor *hlo.Value, p part) bool {
	if factor.IsConstant() {
		_, fixed := slices.Concat(p.start, p.step, p.shape).Ints()
		return fixed
	}
	for canon.IsRearrangement(factor) && factor.Op != hlo.Window {
		factor = factor.Args[0]
	}
	return factor.Op != hlo.Window
}

// build returns a part of an original value. It remembers in built the values that it has narrowed.
func (s *slicer) build(r *hlo.Rewriter, v *hlo.Value, p part, built map[*hlo.Value]*hlo.Value) *hlo.Value {
	t, n := hlo.Type{DType: v.DType, Shape: p.shape}, s.needs[v.ID]
	if !n.narrowed {
		return r.Emit(hlo.Slice, t, hlo.SliceAttr{Start: p.start, Step: p.step}, r.New(v))
	}
	if built[v] == nil {
		args := make([]*hlo.Value, len(v.Args))
		for i, x := range v.Args {
			args[i] = s.build(r, x, n.args[i], built)
		}
		r.Loc = v.Loc
		built[v] = r.Emit(v.Op, t, v.Attr, args...)
	}
	return built[v]
}
