package cpu

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

const (
	// minLanes is the least extent that is worth a masked vector.
	minLanes = 4
	// minChainInstructions is the length of a loop's body below which a core overlaps its iterations by itself.
	minChainInstructions = 12
	// maxUnrolledInstructions bounds the code that unrolling makes.
	maxUnrolledInstructions = 1024
	// accumulators is how many vectors a long reduction is kept in, to hide the latency of combining.
	accumulators = 4
)

// Map is the schedule of a Map or a Scatter region: one nest of loops, with each reduction in the outermost loop that can
// hold it.
type Map struct {
	Loops []loops.Axis
	// Interleaved says that lanes run along one of the last two loops, and that the other is unrolled for elements that are neighbours
	// in the output. The vectors are then interleaved in registers, as planes of colours are into pixels.
	Interleaved bool
	Parallel    int // how many of the outer loops are divided between threads
	// Segment, unless it is 0, says that the last loop is the only one that is not divided, and may be too long for one native
	// call, or for the cache. It is cut into segments of so many tiles, and a loop over those goes around all the others.
	Segment dim.Expr
	// Stages, if set, are used in place of this nest at sizes where a row is too long for one native call.
	Stages []Stage
	// Cached is a costly node that both a row's reduction and the row's results need, as the exponentials of a softmax.
	// The reduction, CachedBy, stores it in the output, where the results then read and replace it.
	Cached, CachedBy *formula.Node
	Streams          []Stream // that are prefetched
	EpilogueChains   int      // the results of a transform that go through what follows it side by side
}

// Reduction is the schedule of a Reduce node.
type Reduction struct {
	Node   *formula.Node
	Serial loops.Serial // for each lane by itself
	// Vector, if set, is used wherever all lanes would have the same result. Lanes then run along its last axis.
	Vector       []loops.Axis
	VectorBlocks loops.Blocks
}

// vectorCounts returns the iterations of each loop of Vector.
func (s Reduction) vectorCounts() dim.Shape {
	last := len(s.Vector) - 1
	return loops.Extents(s.Vector).With(last, s.Vector[last].Tiles())
}

func (c chooser) mapLoops() *Map {
	r := c.r
	rolled := r.Loops[r.Unrolled:]
	rows := loops.Coalesce(rolled[:r.Rows], r.Guard, r.Body, r.Target) // of a band
	m := &Map{Loops: append(rows, loops.Coalesce(rolled[r.Rows:], r.Guard, r.Body, r.Target)...)}
	if last := len(m.Loops) - 1; c.interleaves(m.Loops) {
		m.Interleaved, m.Loops[last-1].Lanes, m.Loops[last].Unroll = true, c.s.Lanes, m.Loops[last].Bound()
	} else if group := c.interleavesSteps(m.Loops); group > 0 {
		m.Interleaved, m.Loops[last].Lanes, m.Loops[last-1].Unroll = true, c.s.Lanes, group
	} else if last >= 0 {
		c.widenVectors(m.Loops[last])
		c.vectorise(m.Loops)
	}
	if m.Interleaved {
		m.Parallel = len(m.Loops) - 1
	} else if r.Kind == formula.Map {
		m.Parallel, m.Stages = cmp.Or(len(rows), c.parallelLoops(m.Loops)), stagesOf(r)
		m.Segment, m.Streams = c.segment(m), c.streams(m.Loops)
		c.segmentChannels(m)
	}
	if r.Unrolled > 0 {
		m.EpilogueChains = c.chains(loops.Instructions(r.Body, r.Product))
	}
	if r.Guard == nil && !slices.ContainsFunc(m.Loops, func(a loops.Axis) bool { return a.Unroll > 1 && a.Lanes <= 1 }) {
		m.Cached, m.CachedBy = findCached(r)
	}
	return m
}

func (c chooser) reduction(n *formula.Node) Reduction {
	s := Reduction{Node: n, Serial: loops.SerialLoops(n)}
	if !n.VectorisesWithin() {
		return s
	}
	roots := []*formula.Node{n.Args[0]}
	if c.s.Map != nil && n == c.s.Map.CachedBy {
		roots = append(roots, c.r.Target)
	}
	s.Vector = loops.Coalesce(n.Vars, roots...)
	inner := &s.Vector[len(s.Vector)-1]
	if inner.Lanes, inner.Unroll = c.s.Lanes, accumulators; inner.Extent.AtMost(dim.Const(accumulators*c.s.Lanes - 1)) {
		inner.Unroll = 1
	}
	s.VectorBlocks = loops.SumBlocks(n.Op, n.DType, s.vectorCounts()...)
	return s
}

// parallelLoops returns how many of the outer loops threads can divide without repeating a reduction.
func (c chooser) parallelLoops(axes []loops.Axis) int {
	count := len(axes)
	if len(axes) > 2 && axes[len(axes)-1].Unroll <= 1 || len(axes) == 2 && axes[0].Unroll > 1 {
		count--
	}
	for _, n := range formula.Unconditional(c.r.Body) {
		if n.Loops() {
			count = min(count, loops.Depth(axes, n))
		}
	}
	return count
}

// segment decides Map.Segment. Where a reduction is outside the last loop, the Stages bound that loop instead.
func (c chooser) segment(m *Map) dim.Expr {
	if m.Parallel == 0 || m.Parallel != len(m.Loops)-1 {
		return dim.Zero
	}
	last, steps := m.Loops[m.Parallel], dim.Zero
	for _, n := range outerReductions(c.r.Body) {
		if steps = steps.Add(n.Length()); !n.DependsOn(last.Vars...) {
			return dim.Zero
		}
	}
	if steps = dim.Max(steps, dim.One); last.Extent.Mul(steps).AtMost(dim.Const(rowChunk)) {
		return dim.Zero
	}
	return dim.Max(dim.Const(rowChunk).Div(steps.Times(last.Step())), dim.One)
}

// chains returns how many vectors to take through a body of so many instructions at once. The chains are independent, so the
// core has other work while each waits for its last result.
func (c chooser) chains(instructions int) int {
	if instructions < minChainInstructions || c.m.Rare {
		return 1
	}
	return min(max(2*maxUnrolledInstructions/instructions, 1), c.m.Registers/4)
}

// maxInterleaved is the most planes that are interleaved in registers.
const maxInterleaved = 8

// interleaves decides Map.Interleaved: the loads are contiguous along the last loop but one, and not along the last.
func (c chooser) interleaves(axes []loops.Axis) bool {
	r, last := c.r, len(axes)-1
	if r.Kind != formula.Map || r.Unrolled > 0 || r.Guard != nil || r.Body.HasLoops() || last < 1 || r.Target.DType.Size() > 2 ||
		!axes[last].Extent.IsConst() || !axes[last].Extent.AtMost(dim.Const(maxInterleaved)) ||
		len(loops.Coalesce(slices.Concat(axes[last-1].Vars, axes[last].Vars), r.Target)) > 1 || !loops.Contiguous(r.Target, axes) {
		return false
	}
	return slices.ContainsFunc(formula.Loads(r.Body), func(n *formula.Node) bool { return loops.Contiguous(n, axes[:last]) })
}

// interleavesSteps returns how many steps of the last loop but one lie together for each step of the last, as those of depth do in the
// panels that a transform of weights fills for a dot instruction. It is 0 if that is not so.
func (c chooser) interleavesSteps(axes []loops.Axis) int {
	r, last := c.r, len(axes)-1
	if r.Unrolled == 0 || r.Rows > 0 || r.Guard != nil || last < 1 {
		return 0
	}
	lanes := loops.VectorPositions(r.Target, axes[last], c.s.Lanes)
	if len(lanes) < 2 {
		return 0
	}
	group, _ := lanes[1].Sub(lanes[0]).Value()
	for i, position := range lanes {
		if position != lanes[0].Plus(int64(i)*group) {
			return 0
		}
	}
	if group < 2 || group > maxInterleaved || axes[last-1].Extent.Mod(dim.Const(group)) != dim.Zero ||
		!loops.Adjacent(loops.VectorPositions(r.Target, axes[last-1], int(group))) {
		return 0
	}
	return int(group)
}

// widenVectors gives more lanes to a map of narrow elements, as far as they divide its last axis. A lookup in a table counts as
// bytes whatever else the map does, since it costs the same for a whole register as for a part.
func (c chooser) widenVectors(last loops.Axis) {
	widest, looksUp := 1, false
	for n := range c.r.Nodes() {
		switch {
		case n.TableIndex() != nil:
			looksUp = c.m.Features.PermuteLanes > 0
		case n.Kind == formula.Load && n.DependsOn(last.Vars...) && !loops.Contiguous(n, []loops.Axis{last}), n.Loops() && !n.DependsOn(last.Vars...):
			return
		case n.Kind != formula.Bind:
			widest = max(widest, n.DType.Size())
		}
	}
	if looksUp {
		widest = 1
	}
	for c.r.VectorisesAcross() && 2*c.s.Lanes*widest <= 4*c.m.Lanes && last.Extent.Mod(dim.Const(2*c.s.Lanes)) == dim.Zero {
		c.s.Lanes *= 2
	}
}

// vectorise gives the innermost axis its lanes. If each lane has a reduction of its own, it also unrolls an axis,
// so that several chains of additions run at once.
func (c chooser) vectorise(axes []loops.Axis) {
	last := &axes[len(axes)-1]
	if !c.r.VectorisesAcross() || last.Extent.AtMost(dim.Const(minLanes-1)) {
		return
	}
	last.Lanes = c.s.Lanes
	var reduction *formula.Node
	for _, n := range formula.Unconditional(c.r.Body) {
		if n.Kind == formula.Reduce && n.DependsOn(last.Vars...) {
			reduction = n
		}
	}
	size := loops.Instructions(c.r.Body, nil)
	if reduction == nil {
		if isCostlyChain(c.r) {
			last.Unroll = min(c.chains(size), max(c.sizes.IfSeveral(last.Extent)/c.s.Lanes, 1))
		}
		return
	}
	most := min(c.m.Registers/2, max(maxUnrolledInstructions/size, 1))
	if c.m.Rare {
		most = min(most, shortUnroll)
	}
	// A window is unrolled along the axis that it slides on, where neighbours share loads and weights.
	if len(axes) > 1 && slidingLoad(reduction, axes[len(axes)-2]) != nil {
		axes[len(axes)-2].Unroll = evenUnroll(axes[len(axes)-2].Extent, most)
		return
	}
	if !hasOpenStride(reduction, *last) {
		last.Unroll = evenUnroll(last.Extent.Div(dim.Const(c.s.Lanes)), most)
	}
}

// hasOpenStride reports whether a reduction loads along an axis with a stride that depends on sizes. Each lane is then a
// scalar load with an address of its own, and unrolling makes thousands of those, which LLVM takes seconds over.
func hasOpenStride(reduction *formula.Node, a loops.Axis) bool {
	for n := range formula.Walk(reduction) {
		if n.Kind == formula.Load {
			if step, isLinear := n.Exprs[0].Stride(a.Vars[len(a.Vars)-1]); isLinear && !step.IsConst() && !step.Within(dim.Const(2)) {
				return true
			}
		}
	}
	return false
}

// isCostlyChain reports whether the region is a map of costly arithmetic, with no loops or branches within.
func isCostlyChain(r *formula.Region) (costly bool) {
	for n := range r.Nodes() {
		if n.Kind == formula.Choose || n.Loops() {
			return false
		}
		costly = costly || n.Op.Is(hlo.Costly)
	}
	return costly && r.Kind == formula.Map
}

// evenUnroll returns the factor, at most most, that covers an extent in the fewest tiles with the least left over.
func evenUnroll(extent dim.Expr, most int) int {
	n, static := extent.Value()
	if !static {
		return most
	}
	unroll, _ := evenTiles(int(n), most)
	return unroll
}

// findCached looks for Map.Cached.
func findCached(r *formula.Region) (cached, by *formula.Node) {
	wanted := formula.Unconditional(r.Body)
	for _, n := range wanted {
		outer := len(r.Loops) - len(n.Vars)
		if !n.VectorisesWithin() || outer < 0 || !slices.Equal(n.Vars, r.Loops[outer:]) || len(n.Free) != outer {
			continue
		}
		for _, x := range formula.Unconditional(n.Args[0]) {
			if x.Op.Is(hlo.Costly) && x.DType == r.Target.DType && len(x.Free) == len(r.Loops) && slices.Contains(wanted, x) {
				cached, by = x, n
			}
		}
	}
	return cached, by
}
