package hlo

import "github.com/tenon/tenon/internal/ir/dim"

// IsPlainView reports whether each element of v is an element of its one argument, whatever the index.
func (v *Value) IsPlainView() bool {
	return v.Op.Is(View) && v.Op != Pad && v.Op != Concat
}

// SourceIndex returns the element of its argument that a plain view has at index.
func (v *Value) SourceIndex(index []dim.Expr) []dim.Expr {
	x := v.Args[0]
	source := make([]dim.Expr, x.Rank())
	switch attr := v.Attr; v.Op {
	case Reshape:
		return dim.Reindex(index, v.Shape, x.Shape)
	case Transpose:
		return Pick(index, Inverse(v.Axes()))
	case Broadcast:
		for i, axis := range v.Axes() {
			if source[i] = index[axis]; x.Shape[i] != v.Shape[axis] {
				source[i] = source[i].Mul(dim.Clamp(x.Shape[i].Plus(-1), dim.Zero, dim.One))
			}
		}
	case Slice:
		for axis, start := range attr.(SliceAttr).Start {
			source[axis] = start.Add(index[axis].Mul(attr.(SliceAttr).Step[axis]))
		}
	case Window:
		copy(source, index)
		for i, s := range attr.(WindowAttr) {
			source[s.Axis] = index[s.Axis].Times(s.Stride).Add(index[x.Rank()+i].Times(s.Dilation))
		}
	}
	return source
}

// Overlaps reports whether neighbouring positions of a Window may share elements.
func (v *Value) Overlaps() bool {
	for i, s := range v.Attr.(WindowAttr) {
		if !v.Shape[v.Args[0].Rank()+i].Plus(-1).Times(s.Dilation).AtMost(dim.Const(s.Stride - 1)) {
			return true
		}
	}
	return false
}
