package stablehlo

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/frontend/stablehlo/mlir"
	"github.com/tenon/tenon/internal/hlo"
)

func customRules() table {
	return table{
		"custom_call":                several(variadic, customCall).onStorage(),
		"@shape_assertion":           several(variadic, shapeAssertion),
		"@Sharding":                  identity(),
		"@LayoutConstraint":          identity(),
		"@MoveToDevice":              identity(),
		"@MoveToHost":                identity(),
		"@annotate_device_placement": identity(),
	}
}

// callTarget returns the target of a custom call, and "" for any other op.
func callTarget(op *mlir.Op) string {
	if op.Canonical() != "custom_call" {
		return ""
	}
	if symbol, ok := op.Attrs["call_target_name"].(mlir.Symbol); ok {
		return string(symbol)
	}
	name, _ := op.Attrs["call_target_name"].(string)
	return name
}

// isRefused reports whether a custom call has no rule, and belongs to XLA's own libraries. Those take layouts
// and options that an import would not be told of.
func isRefused(target string) bool {
	libraries := []string{"lapack_", "blas_", "cusolver_", "cublas_", "cu_", "hipsolver_", "__cudnn", "tpu_", "stablehlo.", "mhlo.", "chlo."}
	return rules["@"+target].lower == nil && slices.ContainsFunc(libraries, func(prefix string) bool { return strings.HasPrefix(target, prefix) })
}

// customCall makes an import of a target that has no rule.
func customCall(n *node) []*hlo.Value {
	target := callTarget(n.op)
	n.require(target != "", "needs the attribute call_target_name")
	// A shape-polymorphic export adds the shape of each result to the operands.
	shapes := n.attrs().axes(len(n.op.Operands), "indices_of_shape_operands")
	operands := hlo.Pick(n.op.Operands, hlo.Others(len(n.op.Operands), shapes))
	results := n.callImport(target, n.tensors(operands), typesOf(operands), n.results)
	for i, shape := range n.tensors(hlo.Pick(n.op.Operands, shapes)) {
		n.require(i < len(results), "has more shapes than results")
		results[i] = n.Conform(results[i], n.sizes(shape))
	}
	return results
}

var placeholder = regexp.MustCompile(`\{(\d*)(:[^}]*)?\}`)

// shapeAssertion takes a condition, and then the numbers that its message refers to as {0}, {1} and so on.
func shapeAssertion(n *node) []*hlo.Value {
	n.requireArgs(1)
	var values []*hlo.Value
	message := placeholder.ReplaceAllStringFunc(n.attrs().text("error_message"), func(match string) string {
		i, err := strconv.Atoi(placeholder.FindStringSubmatch(match)[1])
		if err != nil || i >= len(n.args)-1 {
			return "?"
		}
		values = append(values, n.args[1+i])
		return "{}"
	})
	var known []dim.Expr
	for _, v := range slices.Concat(n.args[:1], values) {
		exprs, ok := v.Exprs()
		if !ok || v.Rank() != 0 {
			n.Check(n.args[0], message, values...)
			return nil
		}
		known = append(known, exprs...)
	}
	n.Require(known[0], message, known[1:]...)
	return nil
}
