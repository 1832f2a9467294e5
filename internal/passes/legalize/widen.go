package legalize

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// computeType returns the type in which arithmetic on t is done.
func computeType(t dtype.Type) dtype.Type {
	switch {
	case t.IsNarrowFloat():
		return dtype.F32
	case t.Bits() < 8 && t.Is(dtype.Signed):
		return dtype.I8
	case t.Bits() < 8 && t.Is(dtype.Unsigned):
		return dtype.U8
	}
	return t
}

func isNarrow(t dtype.Type) bool { return computeType(t) != t }

func needsWidening(v *hlo.Value) bool {
	switch v.Op {
	case hlo.Select, hlo.Convert, hlo.Bitcast:
		return false
	case hlo.Dot:
		return isNarrow(v.DType) || v.DType == dtype.Bool || !v.DType.Holds(v.Args[0].DType) || !v.DType.Holds(v.Args[1].DType)
	case hlo.Iota, hlo.Reduce, hlo.Prefix:
		return isNarrow(v.DType)
	}
	return v.Op.Is(hlo.Elementwise) && isNarrow(v.Args[0].DType)
}

// widen does an op in a wider type, and converts the result back.
func widen(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
	if !needsWidening(v) {
		return nil
	}
	args, wide := r.NewAll(v.Args), computeType(v.DType)
	if v.Op == hlo.Dot && wide == dtype.Bool {
		wide = dtype.I32
	}
	if y := widenBitOp(r.Builder, v.Op, args); y != nil {
		return r.Convert(y, v.DType)
	}
	for i, x := range args {
		if v.Op != hlo.Dot {
			args[i] = r.Convert(x, computeType(x.DType))
		} else if !v.DType.Holds(x.DType) {
			args[i] = r.Convert(x, v.DType)
		}
	}
	y := r.Emit(v.Op, hlo.Type{DType: wide, Shape: v.Shape}, v.Attr, args...)
	if attr, _ := v.Attr.(hlo.ReduceAttr); v.Op == hlo.Reduce && (attr.Combine == hlo.Max || attr.Combine == hlo.Min) {
		// With no elements the result is the wide type's extreme, which need not convert to the narrow one's.
		y = r.Map(attr.Combine, y, r.Convert(r.Const(hlo.Identity(attr.Combine, v.DType)), wide))
	}
	return r.Convert(y, v.DType)
}

// widenBitOp handles the ops that see what fills the rest of an integer's byte. For others it returns nil.
func widenBitOp(b *hlo.Builder, op hlo.Op, args []*hlo.Value) *hlo.Value {
	extend := func(i int, kind dtype.Kind) *hlo.Value {
		return b.Convert(b.Bitcast(args[i], dtype.Of(kind, args[i].DType.Bits())), dtype.U8)
	}
	switch op {
	case hlo.Popcount:
		return b.Map(op, extend(0, dtype.Unsigned))
	case hlo.LeadingZeros:
		return b.Sub(b.Map(op, extend(0, dtype.Unsigned)), b.Int(dtype.U8, int64(8-args[0].DType.Bits())))
	case hlo.ShiftRightLogical:
		return b.Map(op, extend(0, dtype.Unsigned), extend(1, dtype.Unsigned))
	case hlo.ShiftRightSigned:
		return b.Map(op, extend(0, dtype.Signed), extend(1, dtype.Unsigned))
	}
	return nil
}
