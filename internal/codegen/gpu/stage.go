package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// stages is a Staging and its shared memory.
type stages struct {
	Staging
	memory *kernel.Memory
}

// newStages puts so many stages of a factor in one of the shared arrays.
func (g *emitter) newStages(s Staging, slot, count int) *stages {
	return &stages{s, g.shared(s.Type, slot, count*s.stageSize())}
}

// transposed returns the same memory, with the roles of span and depth exchanged.
func (f stages) transposed() *stages {
	f.Width, f.K, f.DepthInner = f.K, f.Width, !f.DepthInner
	return &f
}

// stagePosition returns where an element of a stage lies in its shared array.
func (g *emitter) stagePosition(f *stages, stage, i, k dim.Expr) dim.Expr {
	outer, inner := k, i
	if f.DepthInner {
		outer, inner = i, k
	}
	if f.Swizzle > 1 {
		// ldmatrix reads a piece from each of 8 neighbouring lines, which this spreads over all the banks.
		piece, run := dim.Const(accessBytes/f.Type.Size()), dim.Const(f.Swizzle)
		place, turn := inner.Div(piece).Mod(run), outer.Mod(dim.Const(8)).Div(dim.Const(8/f.Swizzle))
		inner = inner.Add(g.Symbol(g.Index(place).Xor(g.Index(turn)), dim.Zero, run.Plus(-1)).Sub(place).Mul(piece))
	}
	return stage.Times(int64(f.stageSize())).Add(outer.Times(int64(f.Pitch))).Add(inner)
}

// A fetcher is this invocation's part in moving one vector of each stage.
type fetcher struct {
	*stages
	i, k    dim.Expr      // where the vector starts in the stage
	points  []loops.Point // along the span
	active  []dim.Expr    // whether it has a vector, since there may be fewer than invocations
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
		one := &fetcher{stages: f, active: []dim.Expr{dim.Const(vectors - 1).Sub(item)}}
		element := item.Mod(dim.Const(vectors)).Times(int64(f.Vector))
		if one.k, one.i = element.Div(dim.Const(f.Width)), element.Mod(dim.Const(f.Width)); f.AlongDepth {
			one.i, one.k = element.Div(dim.Const(f.K)), element.Mod(dim.Const(f.K))
		}
		shape := vectorsOf(f.Span, spanVector)
		last := dim.Max(shape.Count().Plus(-1), dim.Zero)
		position := g.Materialize(dim.Min(start.Add(one.i).Div(dim.Const(spanVector)), last), last.Plus(1))
		one.points = vectorFrom(p, f.Span, spanVector, g.Delinearize(shape, position))
		all = append(all, one)
	}
	return all
}

// at returns the points of the vector that f takes from the stage of a given step.
func (f *fetcher) at(step dim.Expr) (points []loops.Point, inside dim.Expr) {
	k, vector := step.Times(int64(f.K)).Add(f.k), 1
	if f.AlongDepth {
		vector = f.Vector
	}
	for _, p := range f.points {
		points = append(points, vectorAt(p, f.Depth, vector, k.Div(dim.Const(vector)))...)
	}
	return points, below(k, count(f.Depth))
}

// fetch reads a vector into registers. Past the end of the depth it is zero.
func (g *emitter) fetch(f *fetcher, step dim.Expr) {
	points, inside := f.at(step)
	zeros := slices.Repeat([]*kernel.Value{g.B.Bits(kernel.Type{Elem: f.memory.Elem, Lanes: 1}, 0)}, f.Vector)
	f.fetched = g.either(append([]dim.Expr{inside}, f.active...), zeros, func() []*kernel.Value {
		values := g.values(f.Node, points)
		for i, x := range values {
			values[i] = x.Convert(f.memory.Elem)
		}
		return values
	}, nil)
}

// put writes what was fetched into a stage.
func (g *emitter) put(f *fetcher, stage dim.Expr) {
	g.If(f.active, func() {
		if f.AlongDepth == f.DepthInner {
			g.storeVector(f.memory, g.stagePosition(f.stages, stage, f.i, f.k), f.fetched)
			return
		}
		for j, x := range f.fetched {
			i, k := f.i.Plus(int64(j)), f.k
			if f.AlongDepth {
				i, k = f.i, f.k.Plus(int64(j))
			}
			g.Store(f.memory, g.stagePosition(f.stages, stage, i, k), x, nil)
		}
	}, nil)
}

// startCopy is fetch and put for an asynchronous copy. It reads nothing unless a predicate holds.
func (g *emitter) startCopy(f *fetcher, step, stage, wanted dim.Expr) {
	g.If(f.active, func() {
		points, inside := f.at(step)
		n, predicates := f.Node, []dim.Expr{wanted, inside}
		for ; n.Kind == formula.Choose; n = n.Args[0] {
			predicates = append(predicates, g.Exprs(n, points[0])...)
		}
		reads := g.B.Int(loops.ScalarOf(dtype.Bool), 0)
		if open, possible := g.Undecided(predicates); possible {
			reads = g.Test(open)
		}
		g.B.CopyAsync(f.memory, g.Index(g.stagePosition(f.stages, stage, f.i, f.k)), g.Memory[n.Tensor], g.Index(g.Exprs(n, points[0])[0]), reads)
	}, nil)
}

// A pipeline is the steps along the depth that a workgroup takes, each through a stage.
type pipeline struct {
	fetchers     []*fetcher
	stages       int
	first, steps dim.Expr
}

// startStage starts to fill a stage for the i'th step, which may be past the last.
func (g *emitter) startStage(p pipeline, i, stage dim.Expr) {
	for _, f := range p.fetchers {
		if f.Async {
			g.startCopy(f, p.first.Add(i), stage, below(i, p.steps))
		} else {
			// Fetching the last step again is cheaper than a branch between the loads and their use.
			g.fetch(f, g.Materialize(p.first.Add(dim.Min(i, p.steps.Plus(-1))), count(f.Depth).CeilDiv(dim.Const(f.K))))
		}
	}
}

// finishStage writes to a stage what startStage has read into registers. Asynchronous copies have yet to be waited for.
func (g *emitter) finishStage(p pipeline, stage dim.Expr) {
	for _, f := range p.fetchers {
		if !f.Async {
			g.put(f, stage)
		}
	}
}

// runPipeline is the main loop of a product: it calls multiply for each step, while later steps are on their way into the other
// stages. A step takes one barrier, which says both that its own stage is full and that the one before is free.
func (g *emitter) runPipeline(p pipeline, multiply func(stage, i dim.Expr)) {
	async, ahead := slices.ContainsFunc(p.fetchers, func(f *fetcher) bool { return f.Async }), p.stages-1
	begin := func(i, stage dim.Expr) {
		if g.startStage(p, i, stage); async {
			g.B.CommitCopies()
		}
	}
	synchronise := func(inFlight int) {
		if async {
			g.B.WaitCopies(inFlight)
		}
		g.B.Barrier()
	}
	stageOf := func(i dim.Expr) dim.Expr { return g.Materialize(i.Mod(dim.Const(p.stages)), dim.Const(p.stages)) }
	g.If([]dim.Expr{p.steps.Plus(-1)}, func() {
		for i := range ahead {
			begin(dim.Const(i), dim.Const(i))
			g.finishStage(p, dim.Const(i))
		}
		g.For(p.steps, func(i dim.Expr) {
			if synchronise(ahead - 1); p.steps == dim.One && ahead == 1 {
				multiply(i, i)
				return
			}
			later := i.Plus(int64(ahead))
			begin(later, stageOf(later))
			multiply(stageOf(i), i)
			g.finishStage(p, stageOf(later))
		})
		synchronise(0)
	}, nil)
}
