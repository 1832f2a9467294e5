package simplify

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// findCaches lists the results of an exported function that are caches, each of another parameter.
func findCaches(f *hlo.Func) (caches []*cache) {
	if f.Signature == nil {
		return nil
	}
	uses := f.Uses()
	for output, result := range f.Body.Results {
		// Kernels keep complex numbers, and elements under a byte, in other forms than callers do.
		if result.DType.Is(dtype.Complex) || result.DType.PerByte() > 1 {
			continue
		}
		c, param := matchCache(result, uses)
		if c == nil {
			continue
		}
		c.Input, c.Output = slices.Index(f.Body.Params, param), output
		if c.Input >= 0 && !slices.ContainsFunc(caches, func(other *cache) bool { return other.Input == c.Input }) {
			caches = append(caches, c)
		}
	}
	return caches
}

// matchCache returns a result as a cache, with the value that it is made from; or nil.
//
// Appending leaves the old entries as they are. Any other write is safe to repeat, after a call has failed, only if the
// function does not read what it replaces: the write must then be the only use of the old tensor.
func matchCache(result *hlo.Value, uses []int) (*cache, *hlo.Value) {
	c := &cache{Cache: format.Cache{Axis: format.Fixed}, write: throughBranch(result)}
	c.isResult = c.write == result
	switch {
	case c.write.Op == hlo.Concat && c.isResult:
		c.Axis = c.write.Attr.(int)
		if x := underConform(c.write.Args[0], c.Axis); !x.Shape[c.Axis].IsConst() {
			return c, x
		}
		return nil, nil
	case c.write.Op == hlo.Update, c.write.Op == hlo.Scatter && replaces(c.write):
	default:
		return nil, nil
	}
	x := c.write.Args[0]
	if x.Op == hlo.Extend && c.write.Op == hlo.Update && uses[x.ID] == 1 {
		axis := x.Attr.(int)
		if c.extend = x; c.isResult && !x.Args[0].Shape[axis].IsConst() {
			c.Axis = axis
		}
		if x = x.Args[0]; uses[x.ID] == 1 {
			x = underConform(x, axis)
		}
	}
	if uses[x.ID] > 1 {
		return nil, nil
	}
	return c, x
}

// replaces reports whether a Scatter ignores the elements that it writes over.
func replaces(scatter *hlo.Value) bool {
	combine := scatter.Blocks[0]
	return combine.Results[0] == combine.Params[1]
}

// underConform looks through a Slice that keeps the whole of an axis. Importers make one where the sizes of the other axes have
// different names.
func underConform(v *hlo.Value, axis int) *hlo.Value {
	if attr, ok := v.Attr.(hlo.SliceAttr); ok && v.Shape[axis] == v.Args[0].Shape[axis] {
		if start, step := origin(v); start.Equal(attr.Start) && step.Equal(attr.Step) {
			return v.Args[0]
		}
	}
	return v
}

// throughBranch looks through a Case that writes nothing in place, and whose first branch only passes on a value. A sliding cache
// has one, whose other branch evicts entries.
func throughBranch(v *hlo.Value) *hlo.Value {
	if v.Op != hlo.Result || v.Args[0].Op != hlo.Case {
		return v
	}
	blocks := v.Args[0].Blocks
	for _, block := range blocks {
		for x := range block.All() {
			if x.Op == hlo.Update || x.Op == hlo.Scatter {
				return v
			}
		}
	}
	passed := blocks[0].Results[v.Attr.(int)]
	if passed.Op == hlo.Reshape {
		return passed.Args[0]
	}
	return passed
}
