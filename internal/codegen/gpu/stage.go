package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// stages is a Staging and its shared memory.
type stages struct {
	Staging
	memory *kernel.Memory
}

// newStages puts a factor's two stages in one of the shared arrays.
func (g *emitter) newStages(s Staging, slot int) *stages {
	f := &stages{Staging: s}
	f.memory = g.shared(s.Type, slot, 2*f.stageSize())
	return f
}

func (f *stages) stageSize() int {
	if f.DepthInner {
		return f.Width * f.Pitch
	}
	return f.K * f.Pitch
}

// slot returns where an element of one of the two stages lies.
func (f *stages) slot(stage, i, k dim.Expr) dim.Expr {
	if f.DepthInner {
		i, k = k, i
	}
	return stage.Times(int64(f.stageSize())).Add(k.Times(int64(f.Pitch))).Add(i)
}

// A fetcher is this invocation's part in moving one vector of each stage.
type fetcher struct {
	*stages
	i, k    dim.Expr      // where the vector starts in the stage
	points  []loops.Point // along the span
	takes   []dim.Expr    // a predicate, if there are fewer vectors than invocations
	fetched []*kernel.Value
}

// fetchers divides between the invocations the stages whose span begins at start. Past the end of the span they repeat its
// last elements, whose results are never stored.
func (g *emitter) fetchers(f *stages, p loops.Point, start dim.Expr) []*fetcher {
	var all []*fetcher
	vectors, spanVector := f.Width*f.K/f.Vector, f.Vector
	if f.AlongDepth {
		spanVector = 1
	}
	for first := 0; first < vectors; first += g.size {
		item := g.thread.Plus(int64(first))
		one := &fetcher{stages: f, takes: []dim.Expr{dim.Const(vectors - 1).Sub(item)}}
		element := item.Mod(dim.Const(vectors)).Times(int64(f.Vector))
		if one.k, one.i = element.Div(dim.Const(f.Width)), element.Mod(dim.Const(f.Width)); f.AlongDepth {
			one.i, one.k = element.Div(dim.Const(f.K)), element.Mod(dim.Const(f.K))
		}
		if f.AlongDepth && f.DepthInner && f.K*f.memory.Elem.Size() == stageBytes && f.Width%8 == 0 {
			// Two padded rows are stored at once, and use different banks only if they are four apart.
			index := dim.Static(f.Width/8, 4, 2).Unflatten(one.i)
			one.i = dim.Static(f.Width/8, 2, 4).Flatten([]dim.Expr{index[0], index[2], index[1]})
		}
		shape := vectorsOf(f.Span, spanVector)
		last := dim.Max(shape.Count().Plus(-1), dim.Zero)
		position := g.Materialize(dim.Min(start.Add(one.i).Div(dim.Const(spanVector)), last), last.Plus(1))
		one.points = vectorFrom(p, f.Span, spanVector, g.Delinearize(shape, position))
		all = append(all, one)
	}
	return all
}

// fetch reads a vector of the stage that begins at a depth. Past the end of the depth it is zero.
func (g *emitter) fetch(f *fetcher, start dim.Expr) {
	k, vector := start.Add(f.k), 1
	if f.AlongDepth {
		vector = f.Vector
	}
	zeros := slices.Repeat([]*kernel.Value{g.B.Bits(kernel.Type{Elem: f.memory.Elem, Lanes: 1}, 0)}, f.Vector)
	f.fetched = g.either(append([]dim.Expr{count(f.Depth).Plus(-1).Sub(k)}, f.takes...), zeros, func() []*kernel.Value {
		var points []loops.Point
		for _, p := range f.points {
			points = append(points, vectorAt(p, f.Depth, vector, k.Div(dim.Const(vector)))...)
		}
		values := g.values(f.Node, points)
		for i, x := range values {
			if values[i] = x.Convert(f.memory.Elem); f.TF32 {
				values[i] = roundToTF32(x)
			}
		}
		return values
	}, nil)
}

// put writes what was fetched into a stage.
func (g *emitter) put(f *fetcher, stage dim.Expr) {
	g.If(f.takes, func() {
		position := f.slot(stage, f.i, f.k)
		if f.AlongDepth == f.DepthInner {
			g.storeVector(f.memory, position, f.fetched)
			return
		}
		for j, x := range f.fetched {
			g.Store(f.memory, position.Plus(int64(j*f.Pitch)), x, nil)
		}
	}, nil)
}

// pipeline runs multiply on so many stages, from a depth on. While one stage is multiplied, the next is on its way from
// memory into the other half of each array, so a step takes one barrier.
func (g *emitter) pipeline(fetchers []*fetcher, start, steps dim.Expr, multiply func(stage, step dim.Expr)) {
	fetch := func(step dim.Expr) {
		for _, f := range fetchers {
			g.fetch(f, start.Add(step.Times(int64(f.K))))
		}
	}
	put := func(stage dim.Expr) {
		for _, f := range fetchers {
			g.put(f, stage)
		}
		g.B.Barrier()
	}
	g.If([]dim.Expr{steps.Plus(-1)}, func() {
		fetch(dim.Zero)
		put(dim.Zero)
		if steps == dim.One {
			multiply(dim.Zero, dim.Zero)
			g.B.Barrier()
			return
		}
		g.For(steps, func(step dim.Expr) {
			// The last step fetches its own stage again, which is cheaper than a branch between the loads and their use.
			stage := g.Materialize(step.Mod(dim.Const(2)), dim.Const(2))
			fetch(g.Materialize(dim.Min(step.Plus(1), steps.Plus(-1)), steps))
			multiply(stage, step)
			put(dim.One.Sub(stage))
		})
	}, nil)
}
