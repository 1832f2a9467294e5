package simplify

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// HoistInvariants is loop-invariant code motion. It takes out of each loop the values that the loop carries unchanged, and the
// work on tensors of fixed shape that is the same in every step. It also has the matrices that a loop multiplies by laid out
// once, ahead of it, as weights are.
//
// It assumes canonical form, in which equal values are one. No result changes.
func HoistInvariants(f *hlo.Func) *hlo.Func {
	results := map[*hlo.Value][]*hlo.Value{}
	inPanels := map[*hlo.Value]*hlo.Value{} // by the Dot
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		switch {
		case v.Op == hlo.While:
			results[v] = hoist(r, v, inPanels)
			return v // Only its results are used, and those are replaced.
		case v.Op == hlo.Result && results[v.Args[0]] != nil:
			return results[v.Args[0]][v.Attr.(int)]
		case inPanels[v] != nil:
			return multiplyByPanels(r, v, inPanels[v])
		}
		return nil
	})
}

func hoist(r *hlo.Rewriter, loop *hlo.Value, inPanels map[*hlo.Value]*hlo.Value) []*hlo.Value {
	test, body := loop.Blocks[0], loop.Blocks[1]
	values, varies := r.NewAll(loop.Args), map[*hlo.Value]bool{}
	var carried []int
	for i, param := range body.Params {
		if r.Define(param, values[i]); body.Results[i] != param || !param.Type.Equal(values[i].Type) {
			carried, varies[param] = append(carried, i), true
		}
	}
	for _, v := range body.Values {
		varies[v] = v.Op.Is(hlo.Tuple|hlo.Effect) || v.Op == hlo.Sizes || len(v.Blocks) > 0 || !isStatic(v) ||
			slices.ContainsFunc(v.Args, func(x *hlo.Value) bool { return varies[x] || !isStatic(x) })
		if r.Loc = v.Loc; !varies[v] {
			r.Define(v, r.Clone(v, r.NewAll(v.Args), nil))
		} else if v.Op == hlo.Dot && !varies[v.Args[1]] {
			inPanels[v] = panels(r, v)
		}
	}

	with := func(changed []*hlo.Value) []*hlo.Value {
		all := slices.Clone(values)
		for i, position := range carried {
			all[position] = changed[i]
		}
		return all
	}
	r.Loc = loop.Loc
	types := hlo.Pick(loop.Tuple, carried)
	blocks := []*hlo.Block{
		r.Block(types, func(params []*hlo.Value) []*hlo.Value { return r.Inline(test, with(params)) }),
		r.Block(types, func(params []*hlo.Value) []*hlo.Value { return hlo.Pick(r.Inline(body, with(params)), carried) }),
	}
	return with(r.Results(r.Insert(&hlo.Value{Op: hlo.While, Tuple: types, Args: hlo.Pick(values, carried), Blocks: blocks})))
}

// isStatic reports whether v involves no symbol, so that no check in a loop's body is needed before it.
func isStatic(v *hlo.Value) bool {
	return !slices.ContainsFunc(v.SizeExprs(), func(e dim.Expr) bool { return !e.IsConst() })
}

// panelWidth is that of packed weights.
const panelWidth = 16

// panels returns a Dot's second argument as (panel, depth, column within panel), or nil if it is not a plain matrix
// that varies from call to call. The partitioner stores a transpose that a loop uses from outside.
func panels(r *hlo.Rewriter, dot *hlo.Value) *hlo.Value {
	matrix, attr, last := r.New(dot.Args[1]), dot.Attr.(hlo.DotAttr), dot.Rank()-1
	axis := slices.Index(attr.Right, last)
	if canon.IsWeights(matrix) || matrix.Rank() != 2 || !isStatic(matrix) || axis < 0 ||
		attr.Right[1-axis] <= last || slices.Contains(attr.Left, last) || matrix.Shape[axis].Mod(dim.Const(panelWidth)) != dim.Zero {
		return nil
	}
	matrix = r.Transpose(matrix, 1-axis, axis)
	shape := dim.Shape{matrix.Shape[0], matrix.Shape[1].Div(dim.Const(panelWidth)), dim.Const(panelWidth)}
	return r.Transpose(r.Reshape(matrix, shape), 1, 0, 2)
}

func multiplyByPanels(r *hlo.Rewriter, dot, panels *hlo.Value) *hlo.Value {
	rank, labels := dot.Rank(), slices.Clone(dot.Attr.(hlo.DotAttr).Left)
	labels[slices.Index(labels, rank)]++
	return r.Reshape(r.Dot(dot.DType, rank+1, r.New(dot.Args[0]), labels, panels, []int{rank - 1, rank + 1, rank}), dot.Shape)
}
