package canon

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func mergeBroadcasts(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if x := v.Args[0]; x.Op == hlo.Broadcast {
		return b.Emit(hlo.Broadcast, v.Type, hlo.Pick(v.Axes(), x.Axes()), x.Args[0])
	}
	return nil
}

// squeezeBroadcast leaves a broadcast only where it repeats something, and its argument no axis of size 1.
func squeezeBroadcast(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	x := v.Args[0]
	kept := x.Shape.NonUnit()
	switch shape := x.Shape.Pick(kept); {
	case len(kept) < x.Rank():
		return b.Emit(hlo.Broadcast, v.Type, hlo.Pick(v.Axes(), kept), b.Reshape(x, shape))
	case x.Shape.Equal(v.Shape):
		return x
	case x.Rank() > 0 && shape.Equal(v.Shape.Pick(v.Shape.NonUnit())):
		return b.Reshape(x, v.Shape)
	}
	return nil
}

func mergeTransposes(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if x := v.Args[0]; x.Op == hlo.Transpose {
		return b.Transpose(x.Args[0], hlo.Pick(x.Axes(), v.Axes())...)
	}
	return nil
}

// transposeAsReshape catches a transpose that moves only axes of size 1.
func transposeAsReshape(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if slices.IsSorted(hlo.Pick(v.Axes(), v.Shape.NonUnit())) {
		return b.Reshape(v.Args[0], v.Shape)
	}
	return nil
}

func mergeReshapes(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	switch x := v.Args[0]; {
	case x.Shape.Equal(v.Shape):
		return x
	case x.Op == hlo.Reshape:
		return b.Emit(hlo.Reshape, v.Type, nil, x.Args[0])
	}
	return nil
}

func all(exprs []dim.Expr, want dim.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e dim.Expr) bool { return e != want })
}

func dropWholeSlice(_ *hlo.Builder, v *hlo.Value) *hlo.Value {
	if attr := v.Attr.(hlo.SliceAttr); v.Shape.Equal(v.Args[0].Shape) && all(attr.Start, dim.Zero) && all(attr.Step, dim.One) {
		return v.Args[0]
	}
	return nil
}

func mergeSlices(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	x := v.Args[0]
	if x.Op != hlo.Slice {
		return nil
	}
	outer, inner := v.Attr.(hlo.SliceAttr), x.Attr.(hlo.SliceAttr)
	var merged hlo.SliceAttr
	for axis, step := range inner.Step {
		merged.Start = append(merged.Start, inner.Start[axis].Add(outer.Start[axis].Mul(step)))
		merged.Step = append(merged.Step, outer.Step[axis].Mul(step))
	}
	return b.Emit(hlo.Slice, v.Type, merged, x.Args[0])
}

// sliceOnePart takes a slice of a concatenation from the one part that holds it.
func sliceOnePart(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	x, attr := v.Args[0], v.Attr.(hlo.SliceAttr)
	if x.Op != hlo.Concat {
		return nil
	}
	axis := x.Attr.(int)
	start := attr.Start[axis]
	for _, part := range x.Args {
		if attr.Step[axis] == dim.One && start.NonNegative() && start.Add(v.Shape[axis]).AtMost(part.Shape[axis]) {
			return b.Emit(hlo.Slice, v.Type, hlo.SliceAttr{Start: dim.Shape(attr.Start).With(axis, start), Step: attr.Step}, part)
		}
		start = start.Sub(part.Shape[axis])
	}
	return nil
}

func dropNoPadding(_ *hlo.Builder, v *hlo.Value) *hlo.Value {
	if attr := v.Attr.(hlo.PadAttr); v.Shape.Equal(v.Args[0].Shape) && all(attr.Low, dim.Zero) && all(attr.Step, dim.One) {
		return v.Args[0]
	}
	return nil
}

// mergePads catches padding that only adds to the end of padding with the same value.
func mergePads(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	x, attr := v.Args[0], v.Attr.(hlo.PadAttr)
	if x.Op != hlo.Pad || x.Args[1] != v.Args[1] || !all(attr.Low, dim.Zero) || !all(attr.Step, dim.One) {
		return nil
	}
	inner := x.Attr.(hlo.PadAttr)
	for axis, size := range x.Args[0].Shape {
		if !inner.Low[axis].Add(size.Plus(-1).Mul(inner.Step[axis])).Plus(1).AtMost(x.Shape[axis]) {
			return nil // The inner one also crops.
		}
	}
	return b.Emit(hlo.Pad, v.Type, inner, x.Args...)
}

// flattenConcat drops the parts that are empty, and the concatenation if one part is left.
func flattenConcat(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	axis := v.Attr.(int)
	parts := slices.DeleteFunc(slices.Clone(v.Args), func(x *hlo.Value) bool { return x.Shape[axis] == dim.Zero })
	switch len(parts) {
	case 1:
		return parts[0]
	case 0, len(v.Args):
		return nil
	}
	return b.Emit(hlo.Concat, v.Type, axis, parts...)
}

// maxParts bounds the parts of one concatenation, which one kernel must choose among. LLVM's time grows with the square
// of a kernel's size.
const maxParts = 128

// groupConcat joins many parts in groups, and then the groups.
func groupConcat(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if len(v.Args) <= maxParts {
		return nil
	}
	var groups []*hlo.Value
	for parts := range slices.Chunk(v.Args, maxParts) {
		groups = append(groups, b.Concat(v.Attr.(int), parts...))
	}
	return b.Concat(v.Attr.(int), groups...)
}

// gatherAsSlice catches a gather whose starts are single sizes, and whose axes are in order.
func gatherAsSlice(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	x := v.Args[0]
	start, shape := make([]dim.Expr, x.Rank()), make(dim.Shape, x.Rank())
	var axes []int
	for axis, part := range v.Attr.(hlo.IndexAttr) {
		if shape[axis] = dim.One; part.Offset != hlo.None {
			if len(axes) > 0 && part.Offset <= axes[len(axes)-1] {
				return nil
			}
			shape[axis], axes = v.Shape[part.Offset], append(axes, part.Offset)
		}
		if part.Start != hlo.None {
			exprs, ok := v.Args[1+part.Start].Exprs()
			if !ok || len(exprs) != 1 {
				return nil
			}
			start[axis] = dim.Clamp(exprs[0], dim.Zero, x.Shape[axis].Sub(shape[axis]))
		}
	}
	if !all(v.Shape.Drop(axes), dim.One) {
		return nil
	}
	attr := hlo.SliceAttr{Start: start, Step: slices.Repeat([]dim.Expr{dim.One}, x.Rank())}
	return b.Reshape(b.Emit(hlo.Slice, hlo.Type{DType: x.DType, Shape: shape}, attr, x), v.Shape)
}

func dropWholeUpdate(_ *hlo.Builder, v *hlo.Value) *hlo.Value {
	switch patch := v.Args[1]; {
	case patch.Shape.Equal(v.Shape):
		return patch
	case patch.Shape.Count() == dim.Zero:
		return v.Args[0]
	}
	return nil
}

func dropUnitReduce(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if x := v.Args[0]; all(x.Shape.Pick(v.Attr.(hlo.ReduceAttr).Axes), dim.One) {
		return b.Reshape(x, v.Shape)
	}
	return nil
}

// convertBeforeWindow converts each element once, not once for each window that shows it.
func convertBeforeWindow(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if x := v.Args[0]; x.Op == hlo.Window {
		return b.Emit(hlo.Window, v.Type, x.Attr, b.Convert(x.Args[0], v.DType))
	}
	return nil
}

// widenWeightsLast rearranges or gathers narrow float weights before it widens them. A product then finds a conversion
// of weights, which it can pack, and a lookup converts only the rows that it takes. So does a lookup in an input.
func widenWeightsLast(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	x := v.Args[0]
	if x.Op != hlo.Convert || x.DType != dtype.F32 || !x.Args[0].DType.IsNarrowFloat() {
		return nil
	}
	if table := x.Args[0]; !IsWeights(table) && (v.Op != hlo.Gather || table.Op != hlo.Param) {
		return nil
	}
	narrow := hlo.Type{DType: x.Args[0].DType, Shape: v.Shape}
	return b.Convert(b.Emit(v.Op, narrow, v.Attr, slices.Concat(x.Args, v.Args[1:])...), v.DType)
}

func allBroadcast(values []*hlo.Value) bool {
	return !slices.ContainsFunc(values, func(x *hlo.Value) bool { return x.Op != hlo.Broadcast })
}

// sinkBroadcasts computes an elementwise op of broadcasts before repeating it, not after.
func sinkBroadcasts(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if !v.Op.Is(hlo.Elementwise) || !allBroadcast(v.Args) {
		return nil
	}
	widest := slices.MaxFunc(v.Args, func(x, y *hlo.Value) int { return len(x.Axes()) - len(y.Axes()) })
	shape, args := widest.Args[0].Shape, make([]*hlo.Value, len(v.Args))
	for _, x := range v.Args {
		if source := x.Args[0]; source.Rank() > 0 && (!slices.Equal(x.Axes(), widest.Axes()) || !source.Shape.Equal(shape)) {
			return nil
		}
	}
	for i, x := range v.Args {
		if args[i] = x.Args[0]; args[i].Rank() == 0 {
			args[i] = b.Fill(args[i], shape)
		}
	}
	return b.Emit(hlo.Broadcast, v.Type, widest.Attr, b.Emit(v.Op, hlo.Type{DType: v.DType, Shape: shape}, nil, args...))
}
