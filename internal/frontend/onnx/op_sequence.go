package onnx

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func sequenceOperators() []operator {
	return []operator{
		{"ConcatFromSequence", 11, concatFromSequence},
		{"Optional", 15, giving(optionalOf)},
		{"OptionalGetElement", 15, giving(optionalContent)},
		{"OptionalHasElement", 15, optionalHasElement},
		{"SequenceAt", 11, func(n *node) *tensor { return n.item(n.sequence(0), n.position(1, -1)) }},
		{"SequenceConstruct", 11, givingSequence(sequenceConstruct)},
		{"SequenceEmpty", 11, givingSequence(func(n *node) *sequence { return &sequence{element: n.elementType("dtype", dtype.F32)} })},
		{"SequenceErase", 11, givingSequence(func(n *node) *sequence { return n.erase(n.sequence(0), n.position(1, -1)) })},
		{"SequenceInsert", 11, givingSequence(func(n *node) *sequence { return n.insert(n.sequence(0), n.position(2, 0), n.in(1)) })},
		{"SequenceLength", 11, func(n *node) *tensor { return n.Size(dtype.I64, n.sequence(0).length()) }},
		{"SequenceMap", 17, sequenceMap},
		{"SplitToSequence", 11, givingSequence(splitToSequence)},
	}
}

// giving is for an operator whose output need not be a tensor.
func giving(f func(n *node) value) builder {
	return func(n *node) *tensor {
		n.setValue(0, f(n))
		return nil
	}
}

func givingSequence(f func(n *node) *sequence) builder {
	return giving(func(n *node) value { return value{sequence: f(n)} })
}

// sequence returns an input that must be one.
func (n *node) sequence(i int) *sequence {
	s := n.content(n.value(i)).sequence
	if s == nil {
		n.Failf("input %d must be a sequence", i)
	}
	return s
}

// position returns the place in the sequence at input 0 that an input names. The last place, which is also the
// default, is the length plus beyond.
func (n *node) position(i int, beyond int64) dim.Expr {
	length := n.sequence(0).length()
	last := length.Plus(beyond)
	position := last
	if n.has(i) {
		position = n.size(n.in(i))
	}
	n.Require(dim.LessEq(length.Neg(), position).Mul(dim.LessEq(position, last)), "position {} is outside a sequence of length {}", position, length)
	if position == last {
		return last
	}
	return position.Add(dim.Less(position, dim.Zero).Mul(length))
}

func optionalOf(n *node) value {
	v := n.value(0)
	if v.omitted() {
		p, _ := n.paramOf(n.required("type").Tp)
		return n.absent(kindOfParam(p))
	}
	v.present = n.boolean(true)
	return v
}

func optionalContent(n *node) value {
	if !n.has(0) {
		n.Failf("input 0 is missing")
	}
	return n.content(n.value(0))
}

func optionalHasElement(n *node) *tensor { return cmp.Or(n.value(0).present, n.boolean(n.has(0))) }

func sequenceConstruct(n *node) *sequence {
	s := &sequence{element: n.in(0).DType}
	for _, x := range n.all() {
		s = n.insert(s, s.length(), x)
	}
	return s
}

func concatFromSequence(n *node) *tensor {
	s, axis := n.sequence(0), n.required("axis").GetI()
	n.Require(dim.Less(dim.Zero, s.length()), "the sequence is empty")
	k, _ := kindOf(value{sequence: s})
	switch {
	case n.flag("new_axis"):
		return n.stackSequence(s, n.axis(axis, len(k.sizes)+1))
	case !s.isFlat():
		return n.concat(s.items, axis)
	}
	return n.concatSequence(s, n.axis(axis, len(k.sizes)))
}

func splitToSequence(n *node) *sequence {
	x := n.in(0)
	axis := n.axisOf(x, 0)
	size, each := x.Shape[axis], dim.One
	var lengths *tensor
	switch {
	case n.has(1) && n.in(1).Rank() > 0:
		lengths = n.flatten(n.Convert(n.integers(n.in(1)), dtype.I64))
		if count, ok := lengths.Shape[0].Value(); ok && (count <= hlo.MaxSizes || count <= maxListed && lengths.IsConstant()) {
			return &sequence{element: x.DType, items: n.split(x, axis, n.counts(lengths))}
		}
		n.CheckRange(lengths, dim.Zero, size, "the length {} is outside 0 to {}", size)
		n.Check(n.eq(n.Reduce(hlo.Add, lengths, 0), n.Size(dtype.I64, size)), "the parts do not add up to {}", n.Size(dtype.I64, size))
		return n.splitFlat(x, axis, lengths)
	case n.has(1):
		each = n.size(n.in(1))
		n.Require(dim.Less(dim.Zero, each), "the length of a part is {}", each)
		each = dim.Max(each, dim.One)
	}
	keep, count := n.int("keepdims", 1) != 0 || n.has(1), size.CeilDiv(each)
	if parts, ok := count.Value(); ok && parts <= maxListed {
		s := &sequence{element: x.DType}
		for i := range parts {
			part := n.SliceAxis(x, axis, each.Times(i), dim.Min(each, size.Sub(each.Times(i))))
			if !keep {
				part = n.Squeeze(part, axis)
			}
			s.items = append(s.items, part)
		}
		return s
	}
	if each != dim.One {
		step := n.Size(dtype.I64, each)
		return n.splitFlat(x, axis, n.min(n.Sub(n.Size(dtype.I64, size), n.Mul(n.arange(dtype.I64, count), step)), step))
	}
	x = n.moveAxis(x, axis, 0)
	if keep {
		x = n.Unsqueeze(x, 1+axis)
	}
	shapes := n.BroadcastTo(n.sizeVector(x.Shape[1:]), dim.Shape{count, dim.Const(x.Rank() - 1)})
	return &sequence{element: x.DType, data: n.flatten(x), shapes: shapes, sizes: kindOfTensor(x).sizes[1:]}
}

// splitFlat splits an axis into parts whose number is not known.
func (n *node) splitFlat(x *tensor, axis int, lengths *tensor) *sequence {
	isAxis := n.eq(n.arange(dtype.I64, dim.Const(x.Rank())), n.index(int64(axis)))
	s := &sequence{element: x.DType, sizes: kindOfTensor(x).sizes.With(axis, varies)}
	s.shapes = n.where(isAxis, n.Unsqueeze(lengths, 1), n.sizeVector(x.Shape))
	each := n.Size(dtype.I64, x.Shape.Drop([]int{axis}).Count())
	initial := valuesOf(n.flatten(x), n.index(0))
	s.data = n.repeat(loop{trips: n.Size(dtype.I64, s.length()), carried: initial, body: func(i *tensor, carried []value) step {
		data, start, length := carried[0].tensor, carried[1].tensor, n.row(lengths, i)
		part := n.SliceAxis(x, axis, n.readSize(start, maxSize), n.readSize(length, maxSize))
		return step{carried: valuesOf(n.Update(data, n.flatten(part), n.Mul(start, each)), n.Add(start, length))}
	}}).carried[0].tensor
	return s
}

func sequenceMap(n *node) *tensor {
	g, length := n.subgraph("body"), n.sequence(0).length()
	l := loop{trips: n.Size(dtype.I64, length)}
	for i := range n.inputs {
		if s := n.value(i).sequence; s != nil {
			n.RequireEqual(s.length(), length, "the sequences have lengths {} and {}", length, s.length())
		}
	}
	apply := func(i *tensor) []*tensor {
		args, position := slices.Clone(n.inputs), n.readSize(i, length)
		for k, v := range args {
			if v.sequence != nil {
				args[k] = value{tensor: n.item(v.sequence, position)}
			}
		}
		return n.tensors(n.call(g, args))
	}
	// The element types of the results come from a trial of the body, or if it cannot run from its declaration.
	if length == dim.Zero {
		for _, info := range g.Output {
			p, _ := n.paramOf(info.Type)
			l.carried = append(l.carried, value{sequence: &sequence{element: p.DType}})
		}
		return n.finish(step{carried: l.carried})
	}
	n.Block(nil, func([]*tensor) []*tensor {
		for _, y := range apply(n.index(0)) {
			l.carried = append(l.carried, value{sequence: &sequence{element: y.DType}})
		}
		return nil
	})
	l.body = func(i *tensor, carried []value) (next step) {
		for k, y := range apply(i) {
			s := carried[k].sequence
			next.carried = append(next.carried, value{sequence: n.insert(s, s.length(), y)})
		}
		return next
	}
	return n.finish(n.repeat(l))
}
