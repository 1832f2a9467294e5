package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A factor is one side of a workgroup's tile of a product. It goes through shared memory, a slab at a time: some
// rows or columns, which are its span, by some steps of the depth.
type factor struct {
	node        *formula.Node
	span, depth []axis
	width, step int // of a slab, along each of those
	convert     func(*kernel.Value) *kernel.Value

	alongDepth bool // its elements lie side by side along the depth
	run        int

	memory     *kernel.Memory // with room for two slabs
	depthInner bool           // the depth is a slab's inner axis
	pitch      int            // the distance along its outer axis
}

// newFactor chooses how a node is fetched: by neighbouring invocations, in runs of the given length if it can be, along
// whichever axis its elements follow.
func newFactor(n *formula.Node, span, depth []dim.Expr, width, step, run int) *factor {
	f := &factor{node: n, span: merge(span, n), depth: merge(depth, n), width: width, step: step, run: 1}
	following := func(axes []axis) bool {
		return slices.ContainsFunc(loads(n), func(load *formula.Node) bool {
			return load.DependsOn(span...) && load.DependsOn(depth...) && follows(load, axes)
		})
	}
	along := f.span
	if f.alongDepth = following(f.depth) && !following(f.span); f.alongDepth {
		along = f.depth
	}
	for ; run > 1 && f.run == 1; run /= 2 {
		if divides(run, along) {
			f.run = runLength(run, along, n)
		}
	}
	return f
}

// place lays out f's slabs in one of the shared arrays. Padding spreads their outer axis over the banks.
func (g *group) place(f *factor, t dtype.Type, slot int, depthInner bool, padding int) {
	if f.depthInner, f.pitch = depthInner, f.width+padding; depthInner {
		f.pitch = f.step + padding
	}
	f.memory = g.shared(t, slot, 2*f.slabSize())
}

func (f *factor) slabSize() int {
	if f.depthInner {
		return f.width * f.pitch
	}
	return f.step * f.pitch
}

// slot returns where an element of one of the two slabs lies.
func (f *factor) slot(slab, i, k dim.Expr) dim.Expr {
	if f.depthInner {
		i, k = k, i
	}
	return slab.Times(int64(f.slabSize())).Add(k.Times(int64(f.pitch))).Add(i)
}

// A fetcher is this invocation's part in moving one run of each slab.
type fetcher struct {
	*factor
	i, k    dim.Expr   // where the run starts in the slab
	points  []point    // along the span
	takes   []dim.Expr // a margin, if there are fewer runs than invocations
	fetched []*kernel.Value
}

// fetchers shares out the slabs whose span begins at start. Past the end of the span they repeat its last elements, whose
// results are never stored.
func (g *group) fetchers(f *factor, p point, start dim.Expr) []*fetcher {
	var all []*fetcher
	runs, spanRun := f.width*f.step/f.run, f.run
	if f.alongDepth {
		spanRun = 1
	}
	for first := 0; first < runs; first += g.size {
		item := g.thread.Plus(int64(first))
		one := &fetcher{factor: f, takes: []dim.Expr{dim.Const(runs - 1).Sub(item)}}
		element := item.Mod(dim.Const(runs)).Times(int64(f.run))
		if one.k, one.i = element.Div(dim.Const(f.width)), element.Mod(dim.Const(f.width)); f.alongDepth {
			one.i, one.k = element.Div(dim.Const(f.step)), element.Mod(dim.Const(f.step))
		}
		if f.alongDepth && f.depthInner && f.step*f.memory.Elem.Size() == slabBytes && f.width%8 == 0 {
			// Two padded rows are stored at once, and use different banks only if they are four apart.
			index := dim.Static(f.width/8, 4, 2).Unflatten(one.i)
			one.i = dim.Static(f.width/8, 2, 4).Flatten([]dim.Expr{index[0], index[2], index[1]})
		}
		shape := runsOf(f.span, spanRun)
		last := dim.Max(shape.Count().Plus(-1), dim.Zero)
		position := g.settle(dim.Min(start.Add(one.i).Div(dim.Const(spanRun)), last), last.Plus(1))
		one.points = runFrom(p, f.span, spanRun, g.settleAll(shape, position))
		all = append(all, one)
	}
	return all
}

// fetch reads a run of the slab that begins at a depth. Past the end of the depth it is zero.
func (g *group) fetch(f *fetcher, start dim.Expr) {
	k, run := start.Add(f.k), 1
	if f.alongDepth {
		run = f.run
	}
	zeros := slices.Repeat([]*kernel.Value{g.b.Bits(kernel.Type{Elem: f.memory.Elem, Lanes: 1}, 0)}, f.run)
	f.fetched = g.either(append([]dim.Expr{count(f.depth).Plus(-1).Sub(k)}, f.takes...), zeros, func() []*kernel.Value {
		var points []point
		for _, p := range f.points {
			points = append(points, runAt(p, f.depth, run, k.Div(dim.Const(run)))...)
		}
		values := g.values(f.node, points)
		for i, x := range values {
			values[i] = f.convert(x)
		}
		return values
	}, nil)
}

// put writes what was fetched into a slab.
func (g *group) put(f *fetcher, slab dim.Expr) {
	g.branch(f.takes, func() {
		position := f.slot(slab, f.i, f.k)
		if f.alongDepth == f.depthInner {
			g.storeRun(f.memory, position, f.fetched)
			return
		}
		for j, x := range f.fetched {
			g.store(f.memory, position.Plus(int64(j*f.pitch)), x, nil)
		}
	}, nil)
}

// pipeline runs multiply on so many slabs, from a depth on. While one is multiplied the next is on its way
// from memory, and it goes into the other half of each array, so a step takes one barrier.
func (g *group) pipeline(fetchers []*fetcher, start, steps dim.Expr, multiply func(slab, step dim.Expr)) {
	fetch := func(step dim.Expr) {
		for _, f := range fetchers {
			g.fetch(f, start.Add(step.Times(int64(f.step))))
		}
	}
	put := func(slab dim.Expr) {
		for _, f := range fetchers {
			g.put(f, slab)
		}
		g.b.Barrier()
	}
	g.branch([]dim.Expr{steps.Plus(-1)}, func() {
		fetch(dim.Zero)
		put(dim.Zero)
		if steps == dim.One {
			multiply(dim.Zero, dim.Zero)
			g.b.Barrier()
			return
		}
		g.each(steps, func(step dim.Expr) {
			// The last step fetches its own slab again, which is cheaper than a branch between the loads and their use.
			slab := g.settle(step.Mod(dim.Const(2)), dim.Const(2))
			fetch(g.settle(dim.Min(step.Plus(1), steps.Plus(-1)), steps))
			multiply(slab, step)
			put(dim.One.Sub(slab))
		})
	}, nil)
}
