package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

const (
	// A window of up to smallWindow elements is bound by memory, which is quickest when it is read in order.
	smallWindow = 16
	// A larger one takes segmentBytes of each pixel at a time, unless the image is too large for the last-level cache.
	segmentBytes, maxSegmentedBytes = 128, 6 << 20
)

// slidingLoad returns the load that makes a reduction a window that slides along an axis, or nil. Neighbouring iterations then read
// mostly the same elements.
func slidingLoad(reduction *formula.Node, a loops.Axis) *formula.Node {
	for n := range formula.Walk(reduction) {
		if n.Kind != formula.Load {
			continue
		}
		step, isLinear := n.Exprs[0].Stride(a.Vars[len(a.Vars)-1])
		tap, alsoLinear := n.Exprs[0].Stride(reduction.Vars[len(reduction.Vars)-1])
		if isLinear && alsoLinear && step != dim.Zero && tap != dim.Zero &&
			step.AtMost(tap.Times(loops.MaxTaps)) && loops.IsWindow(reduction) {
			return n
		}
	}
	return nil
}

// segmentChannels has a large window take a few channels through the whole image, and then the next few. Their rows and weights
// stay in the first-level cache, where those of all channels would not. Such an order has no Streams.
func (c chooser) segmentChannels(m *Map) {
	last, reductions := len(m.Loops)-1, outerReductions(c.r.Body)
	if last < 1 || m.Parallel != last || m.Segment != dim.Zero || m.Loops[last-1].Unroll <= 1 || len(reductions) != 1 {
		return
	}
	window, channels := reductions[0], m.Loops[last]
	load := slidingLoad(window, m.Loops[last-1])
	if load == nil || window.Length().AtMost(dim.Const(smallWindow)) || !channels.Extent.IsConst() || !slices.Contains(window.Free, channels.Vars[0]) {
		return
	}
	few := dim.Const(max(segmentBytes/(channels.Step()*int64(load.DType.Size())), 1))
	if few.Times(2).AtMost(channels.Tiles()) {
		isLarge := dim.Clamp(c.bytesWalked(load, m.Loops).Plus(-maxSegmentedBytes), dim.Zero, dim.One)
		m.Segment = dim.Max(few, isLarge.Mul(channels.Tiles()))
		for i := range m.Streams {
			m.Streams[i].Bytes = m.Streams[i].Bytes.Mul(isLarge)
		}
	}
}
