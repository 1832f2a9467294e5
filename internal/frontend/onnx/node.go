package onnx

import (
	"runtime"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
	"github.com/tenon/tenon/internal/ir/hlo"
)

type tensor = hlo.Value

// A node is an ONNX node that is being imported. Its methods report errors by Failf.
type node struct {
	*importer
	scope      *scope
	proto      *onnxpb.Node
	opset      int // of its domain
	inputs     []value
	outputs    []value
	attributes map[string]*onnxpb.Attribute

	open           *question // what it must know before it can be built: see ask
	widened        bool      // see inF32
	readInputs     map[int]bool
	readAttributes map[string]bool
}

func (im *importer) newNode(s *scope, p *onnxpb.Node) *node {
	im.Loc = &hlo.Loc{Op: p.GetOpType(), Name: nodeName(p), Caller: s.call}
	n := &node{
		importer: im, scope: s, proto: p, opset: s.opsets[domainOf(p.GetDomain())],
		inputs: im.lookupAll(s, p.Input), outputs: make([]value, len(p.Output)),
		attributes: map[string]*onnxpb.Attribute{}, readInputs: map[int]bool{}, readAttributes: map[string]bool{},
	}
	for _, a := range p.Attribute {
		name := a.GetName()
		if a.GetRefAttrName() != "" {
			a = s.attributes[a.GetRefAttrName()]
		}
		if a != nil {
			n.attributes[name] = a
		}
	}
	return n
}

// build imports the node, and gives its outputs' names their values.
func (n *node) build() {
	switch op, f := n.resolve(n.proto, n.scope.opsets); {
	case f != nil:
		n.inline(f)
	case op == nil:
		n.refusef("the operator is not supported")
	default:
		if n.opset == 0 && domainOf(n.proto.GetDomain()) == "" {
			n.refusef("the model does not say which opset of the default domain it uses")
		}
		if n.apply(op); n.open != nil {
			return
		}
		n.refuseUnread()
	}
	for i, name := range n.proto.Output {
		if name != "" && n.outputs[i].omitted() {
			n.refusef("output %d of the operator is not supported", i)
		}
		if v := n.outputs[i]; v.unrounded != nil {
			n.outputs[i] = n.halfOf(n.withShortSizes(v.unrounded), v.tensor.DType)
		} else if v.tensor != nil {
			n.outputs[i].tensor = n.withShortSizes(v.tensor)
		}
		n.scope.values[name] = n.outputs[i]
	}
}

// containPanic is the last guard against a malformed node, after the checks of its operator.
func (im *importer) containPanic() {
	switch r := recover().(type) {
	case nil:
	case runtime.Error:
		im.Failf("the node is malformed, or has met a bug in the importer: %v", r)
	default:
		panic(r)
	}
}

// value returns an input of any kind, or the zero value if it is omitted.
func (n *node) value(i int) value {
	if i >= len(n.inputs) {
		return value{}
	}
	n.readInputs[i] = true
	return n.inputs[i]
}

// optional returns an input that is a tensor, or nil if it is omitted.
func (n *node) optional(i int) *tensor {
	v := n.value(i)
	if v.omitted() {
		return nil
	}
	if v.tensor == nil {
		n.Failf("input %d is a sequence, not a tensor", i)
	}
	if x := n.content(v).tensor; !n.widened {
		return x
	}
	return n.Widen(v.tensor)
}

// in returns an input that must be there.
func (n *node) in(i int) *tensor {
	x := n.optional(i)
	if x == nil {
		n.Failf("input %d is missing", i)
	}
	return x
}

// all returns the inputs of an operator that takes one or more.
func (n *node) all() []*tensor {
	xs := make([]*tensor, max(len(n.inputs), 1))
	for i := range xs {
		xs[i] = n.in(i)
	}
	return xs
}

// ranked returns an input that must have the given rank.
func (n *node) ranked(i, rank int) *tensor {
	x := n.in(i)
	if x.Rank() != rank {
		n.Failf("input %d must have rank %d, but is %v", i, rank, x.Type)
	}
	return x
}

// atLeast returns an input that must have the given rank or more.
func (n *node) atLeast(i, rank int) *tensor {
	x := n.in(i)
	if x.Rank() < rank {
		n.Failf("input %d must have rank %d or more, but is %v", i, rank, x.Type)
	}
	return x
}

// scalar returns an input of one element without its axes, or nil if it is omitted.
func (n *node) scalar(i int) *tensor {
	if x := n.optional(i); x != nil {
		return n.Reshape(x, nil)
	}
	return nil
}

// scalarOr is scalar with a default.
func (n *node) scalarOr(i int, t dtype.Type, otherwise float64) *tensor {
	if x := n.scalar(i); x != nil {
		return n.Convert(x, t)
	}
	return n.Float(t, otherwise)
}

// has reports whether an input is given. That does not count as reading it.
func (n *node) has(i int) bool { return i < len(n.inputs) && !n.inputs[i].omitted() }

// wants reports whether the node has an output at the given position.
func (n *node) wants(i int) bool { return i < len(n.outputs) && n.proto.Output[i] != "" }

// set gives an output its value, if the node has that output.
func (n *node) set(i int, x *tensor) { n.setValue(i, value{tensor: x}) }

func (n *node) setValue(i int, v value) {
	if i < len(n.outputs) {
		n.outputs[i] = v
	}
}

// axis turns an axis that may count from the end into one that does not.
func (n *node) axis(axis int64, rank int) int {
	if axis < -int64(rank) || axis >= int64(rank) {
		n.Failf("a tensor of rank %d has no axis %d", rank, axis)
	}
	return (int(axis) + rank) % rank
}

// axes is axis for a list, which may not repeat one.
func (n *node) axes(list []int64, rank int) []int {
	axes := make([]int, len(list))
	for i, axis := range list {
		if axes[i] = n.axis(axis, rank); slices.Contains(axes[:i], axes[i]) {
			n.Failf("the axes %v name axis %d twice", list, axes[i])
		}
	}
	return axes
}
