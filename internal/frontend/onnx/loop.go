package onnx

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A loop is the common form of Loop, Scan, SequenceMap and the recurrent operators.
type loop struct {
	trips     *tensor // the most steps, as an I64 scalar, or nil
	condition *tensor // whether to take the first step, or nil if only trips ends the loop
	carried   []value
	body      func(i *tensor, carried []value) step // it is imported several times

	onRankChange func() step // stands for the loop if a step changes the rank of a carried tensor; may be nil
}

// A step is what the body of a loop gives.
type step struct {
	again   *tensor // whether to take another, if the loop has a condition
	carried []value
	scanned []*tensor // the loop stacks each along a new first axis
}

// maxUnrolled is the most steps that are spelled out to keep a sequence a list.
const maxUnrolled = 64

// repeat builds a loop, and returns the last carried values and the stacked ones.
func (im *importer) repeat(l loop) step {
	if last, ok := im.unroll(l); ok {
		return last
	}
	plan := im.planLoop(l)
	if plan == nil {
		return l.onRankChange()
	}
	if plan.ragged {
		return im.repeatRagged(plan.loop, plan.scanned)
	}
	state := []*tensor{im.index(0)}
	if plan.condition != nil {
		state = append(state, plan.condition)
	}
	state = append(state, im.packAll(plan.carried, plan.kinds)...)
	first := len(state) // of the buffers that the stacked values are written into
	capacity := dim.Zero
	if plan.condition == nil && len(plan.scanned) > 0 {
		capacity = im.readSize(plan.trips, maxSize)
	}
	for _, t := range plan.scanned {
		state = append(state, im.zeros(t.DType, slices.Concat(dim.Shape{capacity}, t.Shape)))
	}
	if capacity == dim.Zero && plan.condition == nil && len(plan.scanned) > 0 {
		return step{carried: plan.carried, scanned: state[first:]}
	}
	advance := func(state []*tensor) []*tensor { return im.advance(plan, state) }
	more := func(state []*tensor) *tensor { return im.more(plan.loop, state) }
	if plan.condition == nil || len(plan.scanned) == 0 {
		state = im.WhileAs(im.loopTypes(plan, state), state, more, advance)
	} else {
		state = im.repeatGrowing(plan, state, first, more, advance)
	}
	carried, scanned := unpack(state[plan.header():], plan.kinds)
	return step{carried: carried, scanned: scanned}
}

// unroll spells out a loop of one step, or a short one that carries a sequence.
func (im *importer) unroll(l loop) (last step, ok bool) {
	if l.trips == nil || l.trips.Literal() == nil {
		return last, false
	}
	trips := l.trips.Literal().Int(0)
	lists := slices.ContainsFunc(l.carried, func(v value) bool { return v.sequence != nil && !v.sequence.isFlat() })
	if trips != 1 && (!lists || trips < 1 || trips > maxUnrolled) {
		return last, false
	}
	last = step{again: l.condition, carried: l.carried}
	var stacks [][]*tensor
	for i := range trips {
		if l.condition != nil && !isAll(last.again, 1) {
			return last, false
		}
		if last = l.body(im.index(i), rounded(last.carried)); i == 0 {
			stacks = make([][]*tensor, len(last.scanned))
		}
		for k, x := range last.scanned {
			stacks[k] = append(stacks[k], x)
		}
	}
	for k, xs := range stacks {
		last.scanned[k] = im.Stack(0, xs...)
	}
	last.carried = rounded(last.carried)
	return last, true
}

// A loopPlan is a loop with types that every step keeps. Its state is the number of the step, the condition if it
// has one, the packed carried values, and a buffer for each scanned value.
type loopPlan struct {
	loop
	kinds   []kind
	open    map[[2]int]bool // the sizes that change, by packed tensor and axis
	scanned []hlo.Type
	ragged  bool // a scanned value has a size that only a step knows
}

func (p *loopPlan) header() int {
	if p.condition == nil {
		return 1
	}
	return 2
}

// planLoop imports the body into blocks that are thrown away, widening the types until a step keeps them. It returns
// nil for a loop that is left to its onRankChange.
func (im *importer) planLoop(l loop) *loopPlan {
	p := &loopPlan{loop: l, open: map[[2]int]bool{}}
	p.carried = slices.Clone(l.carried)
	for _, v := range l.carried {
		p.kinds = append(p.kinds, im.carriedKind(v))
	}
	for {
		types := im.openTypes(p, im.packAll(p.carried, p.kinds), 0)
		var next step
		var kinds []kind
		block := im.Block(append(types, hlo.Scalar(dtype.I64)), func(params []*tensor) []*tensor {
			next = p.body(params[len(types)], p.unpack(params))
			if kinds, _ = joinCarried(p.kinds, next.carried); !slices.EqualFunc(kinds, p.kinds, kind.equal) {
				return nil
			}
			return im.packAll(next.carried, kinds)
		})
		if !slices.EqualFunc(kinds, p.kinds, kind.equal) {
			if l.onRankChange != nil && changesRank(p.kinds, next.carried) {
				return nil
			}
			im.widenKinds(p, next.carried)
			continue
		}
		opened, inner := len(p.open), []dim.Expr{}
		for i, x := range block.Results {
			for axis, size := range x.Shape {
				if p.open[[2]int{i, axis}] {
					inner = append(inner, types[i].Shape[axis])
				} else if size != types[i].Shape[axis] {
					p.open[[2]int{i, axis}] = true
				}
			}
		}
		if len(p.open) > opened {
			continue
		}
		for _, v := range block.Values {
			inner = append(inner, v.Binds()...)
		}
		p.scanned = hlo.TypesOf(next.scanned)
		p.ragged = slices.ContainsFunc(p.scanned, func(t hlo.Type) bool {
			return slices.ContainsFunc(t.Shape, func(size dim.Expr) bool { return size.Mentions(inner...) })
		})
		if p.trips != nil && p.condition != nil && isAll(p.condition, 1) && isAll(next.again, 1) {
			p.condition = nil
		}
		return p
	}
}

func (im *importer) carriedKind(v value) kind {
	if v.omitted() {
		im.Failf("a value that the loop carries is missing")
	}
	k, ok := kindOf(v)
	if !ok {
		im.refusef("the tensors of a sequence that a loop carries must have one rank")
	}
	return k
}

// joinCarried widens kinds by the values of the next step. If one of those does not fit, it returns its position.
func joinCarried(kinds []kind, next []value) (joined []kind, misfit int) {
	for i, k := range kinds {
		l, known := kindOf(next[i])
		k, ok := k.join(l)
		if !known || !ok {
			return nil, i
		}
		joined = append(joined, k)
	}
	return joined, -1
}

// changesRank reports whether a step gives a carried tensor another rank.
func changesRank(kinds []kind, next []value) bool {
	_, i := joinCarried(kinds, next)
	return i >= 0 && !kinds[i].sequence && next[i].tensor != nil && next[i].tensor.Rank() != len(kinds[i].sizes)
}

func (im *importer) widenKinds(p *loopPlan, next []value) {
	clear(p.open)
	kinds, i := joinCarried(p.kinds, next)
	if i < 0 {
		p.kinds = kinds
		return
	}
	s := p.carried[i].sequence
	if s == nil || !s.isFlat() {
		im.refusef("carried value %d starts as %v, but a step makes it %v", i, p.kinds[i], im.carriedKind(next[i]))
	}
	// The rank that a model declares for an empty sequence means nothing.
	im.RequireEqual(s.length(), dim.Zero, "the tensors of a sequence must have one rank")
	p.carried[i].sequence = &sequence{element: s.element}
	p.kinds[i] = im.carriedKind(p.carried[i])
}

// unpack returns the carried values as the body sees them.
func (p *loopPlan) unpack(tensors []*tensor) []value {
	values, _ := unpack(tensors, p.kinds)
	for i, k := range p.kinds {
		if k.anyRank {
			values[i] = p.carried[i] // It has held nothing so far.
		}
	}
	return values
}

// openTypes returns the types of some tensors, with a new symbol for each size that changes. The packed carried
// values start at the given position.
func (im *importer) openTypes(p *loopPlan, tensors []*tensor, first int) []hlo.Type {
	types := hlo.TypesOf(tensors)
	for i, t := range types {
		for axis := range t.Shape {
			if p.open[[2]int{i - first, axis}] {
				types[i].Shape = types[i].Shape.With(axis, im.NewSize("n"))
			}
		}
	}
	return types
}

func (im *importer) loopTypes(p *loopPlan, state []*tensor) []hlo.Type {
	return im.openTypes(p, state, p.header())
}

func (im *importer) more(l loop, state []*tensor) *tensor {
	switch {
	case l.condition == nil:
		return im.lt(state[0], l.trips)
	case l.trips == nil:
		return state[1]
	}
	return im.and(state[1], im.lt(state[0], l.trips))
}

// advance takes one step.
func (im *importer) advance(p *loopPlan, state []*tensor) []*tensor {
	i, buffers := state[0], state[len(state)-len(p.scanned):]
	result := p.body(i, p.unpack(state[p.header():]))
	next := []*tensor{im.plus(i, 1)}
	if p.condition != nil {
		next = append(next, result.again)
	}
	next = append(next, im.packAll(result.carried, p.kinds)...)
	for k, x := range result.scanned {
		next = append(next, im.UpdateAlong(buffers[k], im.Unsqueeze(x, 0), 0, i))
	}
	return next
}

// repeatGrowing runs a loop whose length is not known. An outer loop doubles the buffers, which start at first in
// the state, and an inner one fills them in place.
func (im *importer) repeatGrowing(p *loopPlan, state []*tensor, first int, more func([]*tensor) *tensor, advance func([]*tensor) []*tensor) []*tensor {
	const leastGrowth = 16
	types := im.loopTypes(p, state)
	for i := first; i < len(types); i++ {
		types[i].Shape = types[i].Shape.With(0, im.NewSize("capacity"))
	}
	state = im.WhileAs(types, state, more, func(state []*tensor) []*tensor {
		for i := first; i < len(state); i++ {
			state[i] = im.PadAxis(state[i], im.Int(state[i].DType, 0), 0, dim.Zero, state[i].Shape[0].Plus(leastGrowth))
		}
		capacity := im.Size(dtype.I64, state[first].Shape[0])
		fits := func(state []*tensor) *tensor { return im.and(more(state), im.lt(state[0], capacity)) }
		return im.WhileAs(im.loopTypes(p, state), state, fits, advance)
	})
	length := im.readSize(state[0], state[first].Shape[0])
	for i := first; i < len(state); i++ {
		state[i] = im.SliceAxis(state[i], 0, dim.Zero, length)
	}
	return state
}

// repeatRagged runs a loop that cannot size its buffers beforehand, by carrying its scanned values as sequences.
func (im *importer) repeatRagged(l loop, scanned []hlo.Type) step {
	count, body := len(l.carried), l.body
	for _, t := range scanned {
		l.carried = append(l.carried, value{sequence: &sequence{element: t.DType}})
	}
	l.body = func(i *tensor, carried []value) step {
		result := body(i, carried[:count])
		next := slices.Clone(result.carried)
		for k, x := range result.scanned {
			s := carried[count+k].sequence
			next = append(next, value{sequence: im.insert(s, s.length(), x)})
		}
		return step{again: result.again, carried: next}
	}
	last := im.repeat(l)
	for _, v := range last.carried[count:] {
		last.scanned = append(last.scanned, im.stackSequence(v.sequence, 0))
	}
	last.carried = last.carried[:count]
	return last
}

func valuesOf(tensors ...*tensor) []value {
	values := make([]value, len(tensors))
	for i, x := range tensors {
		values[i].tensor = x
	}
	return values
}
