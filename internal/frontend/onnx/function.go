package onnx

import (
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
	"github.com/tenon/tenon/internal/ir/hlo"
)

type functionID struct{ domain, name, overload string }

// A frame is the model's graph, or one call of a function, with all its subgraphs.
type frame struct {
	opsets     map[string]int
	attributes map[string]*onnxpb.Attribute // of the call
	function   *onnxpb.Function
	call       *hlo.Loc
	caller     *frame
}

// inline imports the body of a function in place of the node that calls it.
func (n *node) inline(f *onnxpb.Function) {
	for outer := n.scope.frame; outer != nil; outer = outer.caller {
		if outer.function == f {
			n.refusef("the function calls itself")
		}
	}
	if len(n.inputs) > len(f.Input) || len(n.outputs) > len(f.Output) {
		n.Failf("the function has %d inputs and %d outputs, not %d and %d", len(f.Input), len(f.Output), len(n.inputs), len(n.outputs))
	}
	attributes := map[string]*onnxpb.Attribute{}
	for _, a := range f.AttributeProto {
		attributes[a.GetName()] = a
	}
	maps.Copy(attributes, n.attributes)
	s := newScope(nil, &frame{opsetsOf(f.OpsetImport, n.scope.opsets), attributes, f, n.Loc, n.scope.frame}, nil)
	for i, name := range f.Input {
		s.values[name] = n.value(i)
	}
	wanted := slices.Clone(f.Output[:len(n.outputs)])
	for i := range wanted {
		if !n.wants(i) {
			wanted[i] = ""
		}
	}
	n.outputs = n.evaluateNodes(s, f.Node, wanted)
}
