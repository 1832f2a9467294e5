package frontend

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/hlo"
)

// An Operator is the user's own meaning for an ONNX operator, a StableHLO custom_call, or a function with no body. It adds
// values with b, and reports errors as b does.
type Operator func(b *hlo.Builder, call Call) []*hlo.Value

// Call is a use of an Operator.
type Call struct {
	Args []*hlo.Value // nil for an input that ONNX omits
	// Attributes holds each as a bool, an int64, a float64, a string, a *literal.Tensor, or a []any or a map[string]any of
	// those.
	Attributes map[string]any
	// Results returns the types that the model declares for the results. It fails if there are none.
	Results func() []hlo.Type
	// Orders is the layouts that the model asks for, as hlo.Builder.CallLinked takes them.
	Orders [][]int
}

// Linked returns an Operator for each of some functions of linked files.
func Linked(functions []string) map[string]Operator {
	operators := map[string]Operator{}
	for _, name := range functions {
		operators[name] = func(b *hlo.Builder, call Call) []*hlo.Value {
			if i := slices.Index(call.Args, nil); i >= 0 {
				b.Failf("input %d is omitted, and the linked function %q needs them all", i, name)
			}
			return b.CallLinked(name, call.Orders, call.Results(), call.Args...)
		}
	}
	return operators
}
