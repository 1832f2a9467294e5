package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// combines reports whether a Scatter's update needs what it replaces.
func combines(r *formula.Region) bool { return slices.Contains(loads(r.Body), r.Target) }

// splitScatter gives the scratch a word for each element of the output and, if they are to be listed, for each update.
func splitScatter(r *formula.Region) split {
	words := stored(r.Output())
	switch {
	case !combines(r):
	case r.Target.DType.Bits() == 32:
		return split{}
	default:
		words = words.Add(formula.Extents(r.Loops).Count())
	}
	return split{passes: dim.Const(3), scratch: scratch(dtype.I32, words)}
}

// stored counts the numbers that a kernel sees in a tensor.
func stored(t *formula.Tensor) dim.Expr {
	return t.Extent().Count().Times(int64(t.DType.Size() / t.Stored().Size()))
}

// scatter gives each update an invocation. One that combines 32 bits does so atomically. Otherwise the updates of an
// element first agree on an owner, which alone stores it: the last of them, or the head of a list of them all.
func (g *group) scatter() {
	g.start(usualGroup)
	r, b := g.region, g.b
	axes := merge(r.Loops, r.Guard, r.Body, r.Target)
	g.eachThread(count(axes), func(i dim.Expr) {
		p := locate(point{}, axes, i)
		b.If(g.value(r.Guard, p), g.scoped(func() {
			position, update := g.index(g.exprs(r.Target, p)[0]), g.index(i)
			if r.Scratch == nil {
				g.atomically(g.memory[r.Output()], position, func(old *kernel.Value) *kernel.Value {
					g.define(r.Target, p, old)
					return g.value(r.Body, p)
				})
				return
			}
			words, links := g.memory[r.Scratch], g.index(stored(r.Output()))
			g.inPass(0, func() { b.Store(words, position, b.Index(-1), nil) }, func() {
				g.inPass(1, func() {
					if combines(r) {
						b.Store(words, links.Add(update), g.atomically(words, position, func(*kernel.Value) *kernel.Value { return update }), nil)
					} else {
						g.atomically(words, position, update.Max)
					}
				}, func() {
					b.If(b.Load(words, position, 1, nil).Eq(update), g.scoped(func() { g.applyUpdates(axes, update, links) }), nil)
				})
			})
		}), nil)
	})
}

func (g *group) applyUpdates(axes []axis, head, links *kernel.Value) {
	r, b := g.region, g.b
	apply := func(update *kernel.Value) {
		p := locate(point{}, axes, g.name(update, dim.Zero, count(axes).Plus(-1)))
		g.write(p, g.value(r.Body, p))
	}
	if !combines(r) {
		apply(head)
		return
	}
	next := b.Variable(head)
	g.repeatWhile(func() *kernel.Value { return b.Index(0).Le(next.Get()) }, func() {
		update := next.Get()
		apply(update)
		next.Set(b.Load(g.memory[r.Scratch], links.Add(update), 1, nil))
	})
}

// atomically replaces an element of 32 bits by a function of it, and returns what it replaced.
func (g *group) atomically(m *kernel.Memory, position *kernel.Value, change func(old *kernel.Value) *kernel.Value) *kernel.Value {
	seen := g.b.Variable(g.b.Load(m, position, 1, nil))
	g.repeatWhile(func() *kernel.Value {
		expected := seen.Get()
		old := g.b.CompareSwap(m, position, expected, change(expected))
		seen.Set(old)
		return old.Bitcast(dtype.U32).Ne(expected.Bitcast(dtype.U32))
	}, func() {})
	return seen.Get()
}

// rowsOf divides a region's loops into the last and the others.
func rowsOf(r *formula.Region) (outer []axis, along axis) {
	last := len(r.Loops) - 1
	return merge(r.Loops[:last], r.Body, r.Target), newAxis(r.Loops[last])
}

// splitPrefix leaves chunks at 0 if each row is for one invocation.
func splitPrefix(r *formula.Region) split {
	outer, along := rowsOf(r)
	chunks := along.extent.Div(dim.Const(chunkElements))
	switch {
	case atMost(along.extent, maxLoneRow), atLeast(count(outer), manyOutputs/8) && follows(r.Target, outer):
		return split{}
	case atMost(chunks, 1), atLeast(count(outer), manyGroups/4):
		return split{chunks: dim.One}
	}
	chunks = dim.Clamp(chunks, dim.One, dim.Const(maxChunks))
	return split{chunks: chunks, passes: dim.Const(2), scratch: scratch(r.Body.DType, count(outer), chunks)}
}

// prefix gives a workgroup a chunk of a row. If there are several, a first pass leaves the total of each in the scratch.
func (g *group) prefix() {
	g.start(usualGroup)
	r, t, chunks := g.region, g.region.Body.DType, g.plan.split.chunks
	outer, along := rowsOf(r)
	if chunks == dim.Zero {
		g.eachThread(count(outer), func(i dim.Expr) { g.prefixRow(g.locateOnce(point{}, outer, i), along) })
		return
	}
	totalOf := func(count dim.Expr, element func(i dim.Expr) *kernel.Value) *kernel.Value {
		total := g.b.Variable(g.identity(r.Combine, t))
		g.stride(g.everyThread(), count, func(i dim.Expr) { total.Set(maths.Apply(r.Combine, t, t, total.Get(), element(i))) })
		return g.combine(1, r.Combine, t, total.Get())[0]
	}
	work := dim.Shape{count(outer), chunks}
	g.eachGroup(work.Count(), func(i dim.Expr) {
		index, span := g.settleAll(work, i), along.extent.CeilDiv(chunks)
		row, start := g.locateOnce(point{}, outer, index[0]), index[1].Mul(span)
		elements := g.settle(dim.Clamp(along.extent.Sub(start), dim.Zero, span), span.Plus(1))
		at := func(j dim.Expr) point { return row.with(along.vars, start.Add(j)) }
		if r.Scratch == nil {
			g.scan(g.identity(r.Combine, t), elements, at)
			return
		}
		partials := g.memory[r.Scratch]
		g.inPass(0, func() {
			total := totalOf(elements, func(j dim.Expr) *kernel.Value { return g.value(r.Body, at(j)) })
			g.first(g.everyThread(), func() { g.store(partials, i, total, nil) })
		}, func() {
			g.scan(totalOf(index[1], func(j dim.Expr) *kernel.Value { return g.load(partials, index[0].Mul(chunks).Add(j), nil) }), elements, at)
		})
	})
}

// scan stores the prefixes of some elements, after a total of those before them. A workgroup takes one element for each
// invocation at a time, and doubles the distance that each has combined, after Hillis and Steele.
func (g *group) scan(before *kernel.Value, elements dim.Expr, at func(i dim.Expr) point) {
	r, b, t := g.region, g.b, g.region.Body.DType
	combine := func(x, y *kernel.Value) *kernel.Value { return maths.Apply(r.Combine, t, t, x, y) }
	m, carry, thread := g.shared(t, 0, g.size), b.Variable(before), g.index(g.thread)
	g.each(elements.CeilDiv(dim.Const(g.size)), func(tile dim.Expr) {
		i := tile.Times(int64(g.size)).Add(g.thread)
		inside, x := []dim.Expr{elements.Plus(-1).Sub(i)}, b.Variable(g.identity(r.Combine, t))
		g.branch(inside, func() { x.Set(g.value(r.Body, at(i))) }, nil)
		distance := b.Variable(b.Index(1))
		g.repeatWhile(func() *kernel.Value {
			b.Store(m, thread, x.Get(), nil)
			b.Barrier()
			return distance.Get().Lt(b.Index(g.size))
		}, func() {
			d := distance.Get()
			b.If(d.Le(thread), func() { x.Set(combine(b.Load(m, thread.Sub(d), 1, nil), x.Get())) }, nil)
			b.Barrier()
			distance.Set(d.Add(d))
		})
		g.branch(inside, func() { g.write(at(i), combine(carry.Get(), x.Get())) }, nil)
		carry.Set(combine(carry.Get(), b.Load(m, b.Index(g.size-1), 1, nil)))
		b.Barrier()
	})
}

// splitSort takes a pass for each doubling of the sorted stretches, which go back and forth in the scratch.
func splitSort(r *formula.Region) split {
	outer, _ := rowsOf(r)
	n, passes := r.Pair[0].Extent(), dim.One
	for width := 2; width < 1<<30; width *= 2 {
		passes = passes.Add(dim.Clamp(n.Sub(dim.Const(width)), dim.Zero, dim.One))
	}
	return split{passes: passes, scratch: scratch(dtype.I32, dim.Const(2), count(outer), n)}
}

// sort merges neighbouring stretches in each pass. Each invocation finds what belongs in one place, by bisecting how
// many of the places before it are filled from the first stretch. A stretch keeps no more than the output has room for.
// Whatever the comparison answers, every place gets a position within the row.
func (g *group) sort() {
	g.start(usualGroup)
	r, b := g.region, g.b
	outer, along := rowsOf(r)
	size, words := r.Pair[0].Extent(), g.memory[r.Scratch]
	work := dim.Shape{count(outer), size}
	g.bounded(size.Times(2))
	g.eachThread(work.Count(), func(item dim.Expr) {
		index := g.settleAll(work, item)
		s := sorter{generator: g.generator, row: g.locateOnce(point{}, outer, index[0]), along: along}
		zero, one, pass, n, kept := b.Index(0), b.Index(1), g.index(formula.Pass), g.index(size), g.bounded(along.extent)
		half := func(pass *kernel.Value) *kernel.Value {
			return pass.And(one).Mul(g.index(work.Count())).Add(g.index(index[0].Mul(size)))
		}
		read := func(place *kernel.Value) *kernel.Value {
			place = place.Min(n.Sub(one))
			return pass.Eq(zero).Select(place, b.Load(words, half(pass.Sub(one)).Add(place), 1, pass.Ne(zero)))
		}
		width, place := one.Shl(pass), g.index(index[1])
		rank := place.And(width.Add(width).Sub(one))
		b.If(rank.Lt(kept), g.scoped(func() {
			left := place.Sub(rank)
			right := left.Add(width).Min(n)
			lefts, rights := right.Sub(left).Min(kept), n.Sub(right).Min(width).Min(kept)
			lo, hi := b.Variable(rank.Sub(rights).Max(zero)), b.Variable(rank.Min(lefts))
			g.repeatWhile(func() *kernel.Value { return lo.Get().Lt(hi.Get()) }, func() {
				middle := lo.Get().Add(hi.Get()).Shr(one)
				fewer := s.before(read(right.Add(rank).Sub(middle).Sub(one)), read(left.Add(middle)))
				lo.Set(fewer.Select(lo.Get(), middle.Add(one)))
				hi.Set(fewer.Select(middle, hi.Get()))
			})
			i := lo.Get()
			j := rank.Sub(i)
			x, y := read(left.Add(i.Min(lefts.Sub(one)))), read(right.Add(j.Min(rights.Sub(one))))
			chosen := lefts.Le(i).Or(j.Lt(rights).And(s.before(y, x))).Select(y, x)
			b.If(width.Add(width).Lt(n), func() { b.Store(words, half(pass).Add(place), chosen, nil) }, g.scoped(func() {
				b.Store(g.memory[r.Output()], s.slot(place), chosen.Convert(dtype.I64), nil)
			}))
		}), nil)
	})
}
