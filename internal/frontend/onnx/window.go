package onnx

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A window says how a convolution or a pooling moves over the axes after the batch and the channels.
type window struct {
	taps               dim.Shape
	strides, dilations []int64
	low, high          []dim.Expr // the padding of each axis of the input, the first two included
}

// window reads the node's attributes, for an input of the given shape.
func (n *node) window(shape, taps dim.Shape) window {
	spatial := len(shape) - 2
	n.requireLength("sizes of the kernel", len(taps), spatial)
	w := window{
		taps: taps, strides: n.perAxis("strides", spatial, 1), dilations: n.perAxis("dilations", spatial, 1),
		low: make([]dim.Expr, len(shape)), high: make([]dim.Expr, len(shape)),
	}
	pads, mode := n.perAxis("pads", 2*spatial, 0), n.autoPad()
	for i := range spatial {
		switch size, stride := shape[2+i], dim.Const(w.strides[i]); mode {
		case "NOTSET":
			w.low[2+i], w.high[2+i] = dim.Const(pads[i]), dim.Const(pads[spatial+i])
		case "SAME_UPPER", "SAME_LOWER":
			total := dim.Max(w.reach(i).Plus(-1).Sub(size.Plus(-1).Mod(stride)), dim.Zero)
			w.low[2+i], w.high[2+i] = halves(total, mode == "SAME_UPPER")
			if !total.IsConst() {
				// No window reaches this further padding, and it makes their number a plain quotient.
				w.high[2+i] = w.reach(i).Plus(-1).Sub(w.low[2+i])
			}
		}
	}
	return w
}

func (n *node) autoPad() string {
	return n.choice("auto_pad", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")
}

// halves divides padding between the two ends of an axis.
func halves(total dim.Expr, oddAtEnd bool) (low, high dim.Expr) {
	half := total.Div(dim.Const(2))
	if oddAtEnd {
		return half, total.Sub(half)
	}
	return total.Sub(half), half
}

// reach is the distance that the window spans along the i'th spatial axis.
func (w window) reach(i int) dim.Expr { return w.taps[i].Plus(-1).Times(w.dilations[i]).Plus(1) }

func (w window) isPadded() bool {
	return slices.ContainsFunc(slices.Concat(w.low, w.high), func(e dim.Expr) bool { return e != dim.Zero })
}

// padded returns x with w's padding.
func (n *node) padded(x, fill *tensor, w window) *tensor {
	if !w.isPadded() {
		return x
	}
	return n.Pad(x, fill, w.low, w.high, nil)
}

// windows returns the elements of each window of x, along new last axes, and lists those.
func (n *node) windows(x, fill *tensor, w window) (*tensor, []int) {
	slides := make(hlo.WindowAttr, len(w.taps))
	for i := range slides {
		slides[i] = hlo.Slide{Axis: 2 + i, Stride: w.strides[i], Dilation: w.dilations[i]}
	}
	return n.Window(n.padded(x, fill, w), slides, w.taps), span(x.Rank(), x.Rank()+len(slides))
}
