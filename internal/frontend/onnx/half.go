package onnx

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// This file computes the nodes of a half-precision model in F32, as ONNX Runtime does on a CPU. Models rely on that:
// the squares in a spelled-out norm overflow F16 once a value passes 256.
//
// Such a node's output has two forms. value.tensor has the model's type, and value.unrounded is the F32 that it was
// rounded from. The next node reads the latter, so the rounding is dead code unless something needs the model's type,
// as an output of the model does.

func isHalf(t dtype.Type) bool { return t == dtype.F16 || t == dtype.BF16 }

// A halfPolicy says how an operator takes inputs of half precision.
type halfPolicy int

const (
	computes halfPolicy = iota // in F32
	moves                      // it only copies elements, so halves that are exact need no widening
	rounds                     // it takes the model's own types
	converts                   // it reads the unrounded form itself
)

func (op *operator) halfPolicy() halfPolicy {
	switch op.name {
	case "Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "Reshape", "Shape",
		"Size", "Slice", "SpaceToDepth", "Split", "Squeeze", "TensorScatter", "Tile", "Transpose", "Trilu", "Unsqueeze", "Where":
		return moves
	case "", // A custom operator has no name here.
		"BitCast", "If", "IsInf", "Loop", "Optional", "OptionalGetElement", "RandomNormalLike", "RandomUniformLike", "Scan",
		"SequenceConstruct", "SequenceInsert", "SequenceMap", "SplitToSequence":
		return rounds
	case "Cast", "CastLike":
		return converts
	}
	return computes
}

// apply builds the node's operator, in F32 if it has inputs of half precision.
func (n *node) apply(op *operator) {
	first := slices.IndexFunc(n.inputs, func(v value) bool { return v.tensor != nil && isHalf(v.tensor.DType) })
	exact := !slices.ContainsFunc(n.inputs, func(v value) bool { return v.unrounded != nil })
	switch policy := op.halfPolicy(); {
	case first < 0, policy == converts, policy == moves && exact:
		n.emit(op)
	case policy == rounds, n.writesCache(op):
		n.inputs = rounded(n.inputs)
		n.emit(op)
	case policy == moves:
		half := n.inputs[first].tensor.DType
		n.emitInF32(op, half, slices.Repeat([]dtype.Type{half}, len(n.outputs)))
	default:
		n.compute(op, n.inputs[first].tensor.DType)
	}
}

// writesCache reports whether the node makes an output of the model by adding entries to an input. Those are then rounded, as they
// would be for the next call, so that the old ones need not be widened and narrowed again.
func (n *node) writesCache(op *operator) bool {
	_, isInput := n.inputNames[n.inputs[0].tensor]
	isOutput := slices.ContainsFunc(n.proto.Output, func(name string) bool { return n.returned[name] })
	return isInput && isOutput && (op.name == "Concat" || op.name == "TensorScatter" || op.name == "ScatterND")
}

// returnedBy lists the names of some outputs of a graph, and those of the values that an Identity makes them from.
func returnedBy(g *onnxpb.Graph, outputs []string) map[string]bool {
	returned := map[string]bool{}
	for _, name := range outputs {
		returned[name] = true
	}
	for _, p := range slices.Backward(g.Node) {
		if p.GetOpType() == "Identity" && len(p.Input) == 1 && len(p.Output) == 1 && returned[p.Output[0]] {
			returned[p.Input[0]] = true
		}
	}
	return returned
}

// emit builds the operator on the node's inputs as they are.
func (n *node) emit(op *operator) {
	if y := op.build(n); y != nil {
		n.set(0, y)
	}
}

// compute is apply for an operator that does arithmetic. Some of its outputs may be F32 in the model too, such as the
// statistics of a norm. So it is first built on the model's types, in a block that is thrown away, which tells the types of
// the outputs and checks those of the inputs.
func (n *node) compute(op *operator, half dtype.Type) {
	n.Block(nil, func([]*tensor) []*tensor {
		n.emit(op)
		return nil
	})
	if len(n.outputs) == 1 && isLargeWeight(n.outputs[0].tensor) {
		// Its F32 form is too large to fold, and would be computed on every call.
		n.set(0, n.Const(n.outputs[0].tensor.Literal()))
		return
	}
	types := make([]dtype.Type, len(n.outputs))
	for i, v := range n.outputs {
		if v.tensor != nil {
			types[i] = v.tensor.DType
		}
	}
	clear(n.outputs)
	n.emitInF32(op, half, types)
}

// isLargeWeight reports whether x, which may be nil, is a large constant of half precision that has not overflowed.
func isLargeWeight(x *tensor) bool {
	return x != nil && x.Op == hlo.Const && isHalf(x.DType) && 2*len(x.Literal().Data) > canon.SmallBytes && canon.Finite(x.Literal())
}

// emitInF32 builds the operator on widened inputs. The model gives its outputs the given types.
func (n *node) emitInF32(op *operator, half dtype.Type, types []dtype.Type) {
	for i, v := range n.inputs {
		if v.tensor != nil && isHalf(v.tensor.DType) {
			n.inputs[i] = value{tensor: n.inFull(v), present: v.present}
		}
	}
	n.Narrow = half
	defer func() { n.Narrow = dtype.Invalid }()
	n.emit(op)
	for i, v := range n.outputs {
		if v.tensor != nil && v.tensor.DType == dtype.F32 && isHalf(types[i]) {
			n.outputs[i] = n.halfOf(v.tensor, types[i])
		}
	}
}

// inFull returns a tensor of half precision as an F32, with all the digits that are known of it.
func (im *importer) inFull(v value) *tensor {
	if v.unrounded != nil {
		return v.unrounded
	}
	return im.Convert(v.tensor, dtype.F32)
}

// halfOf returns an F32 as a value to which the model gives a half-precision type.
func (im *importer) halfOf(x *tensor, half dtype.Type) value {
	return value{tensor: im.Convert(x, half), unrounded: x}
}

// rounded returns values without their unrounded forms.
func rounded(values []value) []value {
	values = slices.Clone(values)
	for i := range values {
		values[i].unrounded = nil
	}
	return values
}

// castInput is Cast of the first input. It rounds only if it narrows: a cast to the type that the input has, which
// converters to F16 leave where the model had one to F32, does nothing.
func (n *node) castInput(to dtype.Type) *tensor {
	x, unrounded := n.in(0), n.value(0).unrounded
	y := n.cast(cmp.Or(unrounded, x), to)
	if to != x.DType {
		return y
	}
	n.setValue(0, value{tensor: x, unrounded: unrounded})
	return nil
}
