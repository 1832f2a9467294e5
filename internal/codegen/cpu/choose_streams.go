package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

// A window or a transform over an image takes one vector of channels from each of many pixels, and then the next vector. A core
// does not see that this walks along a few rows, and waits for each line. The kernel therefore prefetches the rows itself.

const (
	// minStreamedBytes is the size of a tensor that is not expected to be in the second-level cache.
	minStreamedBytes = 512 << 10
	// maxWindow bounds the elements of a window that is looked at, and maxPrefetches the instructions in an iteration.
	maxWindow, maxPrefetches = 81, 32
	// minAheadBytes is how far a prefetch must be ahead of the loads to hide the latency of memory.
	minAheadBytes = 1 << 10
)

// A Stream is a row of a tensor that a map's last loop but one walks along. The iterations of the last loop each prefetch a share
// of what the next tile of pixels needs.
type Stream struct {
	Load  *formula.Node
	Start dim.Expr `describe:"-"` // of what is prefetched, in terms of the region's outer loops
	Pace  int64    // the elements for each of the last loop's
	Bytes dim.Expr `describe:"-"` // about how many the whole map walks over, or 0 where it goes by segments
}

// streams decides Map.Streams.
func (c chooser) streams(axes []loops.Axis) (all []Stream) {
	last := len(axes) - 1
	if last < 1 || axes[last].Lanes == 0 || c.r.Unrolled == 0 && axes[last-1].Unroll <= 1 || c.m.Rare {
		return nil
	}
	channels, static := axes[last].Extent.Value()
	if !static || channels == 0 {
		return nil
	}
	nodes := formula.Loads(c.r.Body)
	if c.r.Unrolled > 0 {
		nodes = append(nodes, c.r.Target)
	}
	rows, prefetches := map[*formula.Tensor][]dim.Expr{}, int64(0)
	for _, n := range nodes {
		if t := n.Tensor; !t.IsWeights() && t.Band == nil && len(n.Binds) == 0 && loops.Contiguous(n, axes) && c.sizes.Of(c.bytesWalked(n, axes)) >= minStreamedBytes {
			rows[t] = append(rows[t], c.positionsInTile(n, axes)...)
		}
	}
	for _, n := range nodes {
		positions, pitch := rows[n.Tensor], stepAlong(n, axes[last-1])
		if delete(rows, n.Tensor); pitch <= 0 || pitch%channels != 0 {
			continue
		}
		advance := pitch * axes[last-1].Step()
		for _, end := range rowEnds(positions, advance) {
			// A row that the window met one step earlier along the outer axis is in the cache.
			if last > 1 {
				if down, linear := n.Exprs[0].Stride(axes[last-2].Vars[len(axes[last-2].Vars)-1]); linear && slices.Contains(positions, end.Add(down)) {
					continue
				}
			}
			s := Stream{n, end.Plus(max(channels, int64(minAheadBytes/n.Tensor.DType.Size())) + advance - pitch), advance / channels, c.bytesWalked(n, axes)}
			all, prefetches = append(all, s), prefetches+s.lines(axes[last])
		}
	}
	if prefetches > maxPrefetches {
		return nil
	}
	return all
}

// bytesWalked estimates the size of the tensor that a load reads. It goes by the loops, since the kernel may not be told the tensor's
// own sizes.
func (c chooser) bytesWalked(n *formula.Node, axes []loops.Axis) dim.Expr {
	last, elements := len(axes)-1, formula.Extents(c.r.Loops).Count()
	if channels, _ := axes[last].Extent.Value(); c.r.Unrolled == 0 {
		stride := stepAlong(n, axes[last-1]) / channels
		elements = elements.Times(stride * stride)
	}
	return elements.Times(int64(n.Tensor.DType.Size()))
}

// lines is the number of cache lines that one iteration of the last loop prefetches.
func (s Stream) lines(last loops.Axis) int64 {
	return (s.Pace*last.Step()*int64(s.Load.Tensor.DType.Size()) + cacheLineBytes - 1) / cacheLineBytes
}

// positionsInTile lists where a load reads for the first channel of one pixel, through any window and the region's unrolled loops.
func (c chooser) positionsInTile(n *formula.Node, axes []loops.Axis) (positions []dim.Expr) {
	within := slices.DeleteFunc(slices.Clone(n.Free), func(v dim.Expr) bool { return slices.Contains(c.r.Loops[c.r.Unrolled:], v) })
	count, static := formula.Extents(within).Count().Value()
	if !static || count > maxWindow {
		return nil
	}
	first := loops.Point{}.With(axes[len(axes)-1].Vars, dim.Zero)
	for i := range count {
		positions = append(positions, n.Exprs[0].Substitute(first.With(within, dim.Const(i)).At))
	}
	return positions
}

// stepAlong returns by how much a load moves with most steps of an axis, or 0 if that is not constant. It may jump at others,
// as it does from the end of one row of an image to the next.
func stepAlong(n *formula.Node, a loops.Axis) int64 {
	for _, t := range n.Exprs[0].Terms() {
		if slices.Equal(t.Atoms, a.Vars[len(a.Vars)-1:]) {
			return t.Coefficient
		}
	}
	return 0
}

// rowEnds returns the positions that no other follows within some distance.
func rowEnds(positions []dim.Expr, distance int64) (ends []dim.Expr) {
	for _, p := range positions {
		follows := func(q dim.Expr) bool {
			gap, static := q.Sub(p).Value()
			return static && 0 < gap && gap <= distance
		}
		if !slices.ContainsFunc(positions, follows) && !slices.Contains(ends, p) {
			ends = append(ends, p)
		}
	}
	return ends
}
