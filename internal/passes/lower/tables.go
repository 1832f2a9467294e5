package lower

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Tabulate replaces each costly function from one byte to another by a lookup in a table, as the activations of a quantised
// model are: dequantise, take a sigmoid, quantise, and perhaps multiply by the input and quantise again.
//
// It assumes canonical form. The tables come from the reference evaluator, so they round as that does.
func Tabulate(f *hlo.Func) *hlo.Func {
	functions := make([]byteFunction, f.NumValues())
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		fn := functionOf(v, functions)
		if functions[v.ID] = fn; !fn.costly || !isByte(v.DType) {
			return nil
		}
		table, ok := eval.Constant(onEveryByte(hlo.NewBuilder("table", nil), v, fn.source, map[*hlo.Value]*hlo.Value{}))
		if !ok {
			return nil
		}
		return r.Take(r.Const(table), 0, r.Bitcast(r.New(fn.source), dtype.U8))
	})
}

// A byteFunction says that each element of a value depends only on the same element of a tensor of bytes. The zero value says not.
type byteFunction struct {
	source *hlo.Value
	costly bool
}

func isByte(t dtype.Type) bool { return t == dtype.U8 || t == dtype.I8 }

func functionOf(v *hlo.Value, known []byteFunction) (fn byteFunction) {
	if !v.Op.Is(hlo.Elementwise) {
		return fn
	}
	for _, x := range v.Args {
		arg := known[x.ID]
		if x.Splat() != nil {
			continue
		} else if arg.source == nil && isByte(x.DType) {
			arg.source = x
		}
		if arg.source == nil || fn.source != nil && fn.source != arg.source {
			return byteFunction{}
		}
		fn = byteFunction{arg.source, fn.costly || arg.costly || v.Op.Is(hlo.Costly) && v.Op != hlo.Div}
	}
	return fn
}

// onEveryByte builds v again for a source that has each of the 256 patterns of bits.
func onEveryByte(b *hlo.Builder, v, source *hlo.Value, built map[*hlo.Value]*hlo.Value) *hlo.Value {
	shape := dim.Static(256)
	switch {
	case built[v] != nil:
	case v == source:
		built[v] = b.Bitcast(b.Iota(dtype.U8, shape, 0), v.DType)
	case v.Splat() != nil:
		built[v] = b.Fill(b.Const(v.Splat()), shape)
	default:
		args := make([]*hlo.Value, len(v.Args))
		for i, x := range v.Args {
			args[i] = onEveryByte(b, x, source, built)
		}
		built[v] = b.Emit(v.Op, hlo.Type{DType: v.DType, Shape: shape}, v.Attr, args...)
	}
	return built[v]
}
