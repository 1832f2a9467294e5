package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// decodeStates is the shape of what each part of the keys leaves in the scratch: for each query, its totals, and then its
// maximum and its sum.
func decodeStates(a loops.Attention) dim.Shape {
	return dim.Shape{count(a.Outer), a.Queries.Extent, a.Columns.Extent.Plus(2)}
}

func (a *attention) stateSlot(part, outer, query, i dim.Expr) dim.Expr {
	shape := decodeStates(a.Attention.Attention)
	return part.Mul(shape.Count()).Add(shape.Flatten([]dim.Expr{outer, query, i}))
}

// partOfKeys returns the keys of one part that the query at p sees. Parts start on multiples of partKeys.
func (a *attention) partOfKeys(p loops.Point, part dim.Expr) (from, to dim.Expr) {
	first, end := a.KeyRange(p)
	if from, to = dim.Zero, a.Keys.Extent; a.First != nil {
		from = a.Symbol(first, dim.Zero, a.Keys.Extent)
	}
	if a.End != nil {
		to = a.Symbol(end, dim.Zero, a.Keys.Extent)
	}
	if a.DecodeParts == dim.One {
		return from, to
	}
	// It is the range that is divided, since a cache of a fixed size may be mostly empty.
	grain := dim.Const(partKeys)
	from = from.Div(grain).Mul(grain)
	each := a.Materialize(dim.Max(to.Sub(from), dim.Zero).CeilDiv(grain.Mul(a.DecodeParts)), a.Keys.Extent.CeilDiv(grain).Plus(1)).Mul(grain)
	from = from.Add(part.Mul(each))
	return a.Materialize(from, a.Keys.Extent.Times(2).Add(grain.Mul(a.DecodeParts))), a.Materialize(dim.Min(from.Add(each), to), a.Keys.Extent.Plus(1))
}

// decode gives a workgroup one query and a part of the keys. Each invocation scores a key, and then they divide the keys and
// the columns between them.
func (a *attention) decode() {
	width, vector := a.DecodeWidth, a.DecodeVector
	column, weights := a.column(width), a.shared(a.elem, weightSlot, a.size)
	work := dim.Shape{count(a.Outer), a.Queries.Extent, a.DecodeParts}
	a.eachGroup(work.Count(), func(i dim.Expr) {
		index := a.Delinearize(work, i)
		outer, query, part := index[0], index[1], index[2]
		p := a.locateOnce(loops.Point{}, a.Outer, outer).With(a.Queries.Vars, query)
		softmax := a.StartSoftmax(p, 1)
		totals := a.NewVariables(slices.Repeat([]*kernel.Value{a.float(0)}, roundUp(a.Columns.Bound(), width*vector)/width))
		eachVector := func(body func(first int, column dim.Expr)) {
			for j := 0; j < len(totals); j += vector {
				column := a.thread.Mod(dim.Const(width)).Times(int64(vector)).Plus(int64(j * width))
				a.If([]dim.Expr{below(column, a.Columns.Extent)}, a.Scoped(func() { body(j, column) }), nil)
			}
		}
		eachColumn := func(body func(j int, column dim.Expr)) {
			eachVector(func(first int, column dim.Expr) {
				for j := range vector {
					body(first+j, column.Plus(int64(j)))
				}
			})
		}
		from, to := a.partOfKeys(p, part)
		a.eachBlock(from, to, a.size, func(first dim.Expr) {
			score := a.scoreAt(p, query, first.Add(a.thread), nil)
			scale := softmax.Raise(a.combine(1, hlo.Max, a.elem, score.Max(softmax.Max.Get()))[0])
			for _, total := range totals {
				total.Set(total.Get().Mul(scale))
			}
			weight := softmax.Weight(score)
			softmax.Add(weight)
			a.Store(weights, a.thread, weight, nil)
			a.B.Barrier()
			keys := a.Materialize(dim.Min(to.Sub(first), dim.Const(a.size)), dim.Const(a.size+1))
			a.strideUnrolled(column, keys, loadsInFlight/2, func(int) {}, func(key dim.Expr) {
				weight := a.Load(weights, key, nil)
				eachVector(func(j int, column dim.Expr) {
					for i, x := range a.values(a.Value, vectorAt(p.With(a.Keys.Vars, first.Add(key)), a.Results, vector, column.Div(dim.Const(vector)))) {
						totals[j+i].Set(weight.LooseMulAdd(x, totals[j+i].Get()))
					}
				})
			})
			a.B.Barrier()
		})
		greatest, sum := softmax.Max.Get(), a.combine(1, hlo.Add, a.elem, softmax.Sum.Get())[0]
		all := a.combine(width, hlo.Add, a.elem, totals.Get()...)
		a.If([]dim.Expr{dim.One.Sub(a.DecodeParts)}, func() {
			a.onLeader(column, func() { eachColumn(func(j int, column dim.Expr) { a.storeMean(p, column, all[j], greatest, sum) }) })
		}, func() {
			keep := func(i dim.Expr, x *kernel.Value) {
				a.Store(a.Memory[a.Interface.Scratch], a.stateSlot(part, outer, query, i), x, nil)
			}
			a.onLeader(column, func() { eachColumn(func(j int, column dim.Expr) { keep(column, all[j]) }) })
			a.onLeader(a.everyThread(), func() {
				keep(a.Columns.Extent, greatest)
				keep(a.Columns.Extent.Plus(1), sum)
			})
		})
	})
}

// storeMean finishes one result of the query at p.
func (a *attention) storeMean(p loops.Point, column dim.Expr, total, greatest, sum *kernel.Value) {
	result := locate(p, a.Results, column)
	a.Define(a.Region.Product, result, a.Mean(total, a.Denominator(p, greatest, sum)))
	a.StorePoint(result)
}

// mergeParts is the second pass of decode. An invocation takes one result, and each part as a block of an online softmax.
func (a *attention) mergeParts() {
	results := dim.Shape{count(a.Outer), a.Queries.Extent, a.Columns.Extent}
	a.eachThread(results.Count(), func(i dim.Expr) {
		index := a.Delinearize(results, i)
		p := a.locateOnce(loops.Point{}, a.Outer, index[0]).With(a.Queries.Vars, index[1])
		softmax, total := a.StartSoftmax(p, 1), a.B.Variable(a.float(0))
		a.For(a.DecodeParts, func(part dim.Expr) {
			kept := func(i dim.Expr) *kernel.Value {
				return a.Load(a.Memory[a.Interface.Scratch], a.stateSlot(part, index[0], index[1], i), nil)
			}
			greatest := kept(a.Columns.Extent)
			scale := softmax.Raise(greatest.Max(softmax.Max.Get()))
			weight := softmax.Weight(greatest)
			softmax.Add(kept(a.Columns.Extent.Plus(1)).Mul(weight))
			total.Set(kept(index[2]).LooseMulAdd(weight, total.Get().Mul(scale)))
		})
		a.storeMean(p, index[2], total.Get(), softmax.Max.Get(), softmax.Sum.Get())
	})
}
