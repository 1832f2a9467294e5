package compose

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Reduced combines the elements along some axes, and broadcasts the result back over them.
func (b *NumPy) Reduced(combine hlo.Op, x *hlo.Value, axes ...int) *hlo.Value {
	return b.Restore(b.Reduce(combine, x, axes...), x, axes)
}

// Restore broadcasts the result of reducing x over the axes that it lost.
func (b *NumPy) Restore(y, x *hlo.Value, axes []int) *hlo.Value {
	return b.Broadcast(y, x.Shape, hlo.Others(x.Rank(), axes))
}

// Mean averages over some axes, and drops them.
func (b *NumPy) Mean(x *hlo.Value, axes ...int) *hlo.Value {
	return b.Div(b.Reduce(hlo.Add, x, axes...), b.Size(x.DType, x.Shape.Pick(axes).Count()))
}

// ArgExtreme returns the first or last position of the Max or Min along an axis. A NaN beats any number.
func (b *NumPy) ArgExtreme(op hlo.Op, x *hlo.Value, axis int, last bool) *hlo.Value {
	return b.WhereExtreme(op, x, b.Iota(dtype.I64, x.Shape, axis), last, axis)
}

// WhereExtreme returns the least or the greatest of the labels of the elements that are the Max or Min.
func (b *NumPy) WhereExtreme(op hlo.Op, x, labels *hlo.Value, greatest bool, axes ...int) *hlo.Value {
	hit := b.Apply(hlo.Eq, x, b.Reduced(op, x, axes...))
	if x.DType.Is(dtype.Float) {
		hit = b.Apply(hlo.Or, hit, b.Map(hlo.Ne, x, x))
	}
	pick := hlo.Min
	if greatest {
		pick = hlo.Max
	}
	return b.Reduce(pick, b.Apply(hlo.Select, hit, labels, b.Const(hlo.Identity(pick, labels.DType))), axes...)
}

// Softmax returns exp(x) over its sum along an axis, in a form that does not overflow.
func (b *NumPy) Softmax(x *hlo.Value, axis int) *hlo.Value {
	e := b.Map(hlo.Exp, b.Sub(x, b.Reduced(hlo.Max, x, axis)))
	return b.Div(e, b.Reduced(hlo.Add, e, axis))
}

// LogSoftmax returns the logarithm of Softmax.
func (b *NumPy) LogSoftmax(x *hlo.Value, axis int) *hlo.Value {
	shifted := b.Sub(x, b.Reduced(hlo.Max, x, axis))
	sum := b.Reduce(hlo.Add, b.Map(hlo.Exp, shifted), axis)
	return b.Sub(shifted, b.Restore(b.Map(hlo.Log, sum), x, []int{axis}))
}
