// Package legalize rewrites the arithmetic that kernels lack into arithmetic that they have.
//
// Afterwards the only complex values are those that cross the boundary of a function: a parameter or the result of a
// call, which is used by Real and Imag alone, and a Complex that is returned or passed. Narrow floats and integers
// under a byte are only moved, selected, bitcast, converted, or multiplied by a Dot. A Dot sums in a type that kernels
// compute in, which holds each of its factors exactly. The same goes for the body of each custom kernel.
package legalize

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/hlo"
)

// Func returns f in that form, rebuilt under a rule that may be nil. It returns f itself if it has nothing to do.
func Func(f *hlo.Func, rule hlo.Rule) *hlo.Func {
	if slices.ContainsFunc(f.Body.Params, isComplex) || has(f, isComplex) {
		f = splitComplex(f, rule)
	}
	if has(f, needsWidening) {
		f = hlo.Rewrite(f, rule, widen)
	}
	if has(f, hasKernelBody) {
		f = hlo.Rewrite(f, rule, legalizeKernel)
	}
	return f
}

func hasKernelBody(v *hlo.Value) bool { return v.Op == hlo.Custom && v.Attr.(*hlo.Kernel).Body != nil }

// legalizeKernel legalises the body of a custom kernel. No rule is applied, so that it keeps the user's own ops.
func legalizeKernel(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
	if !hasKernelBody(v) {
		return nil
	}
	k := *v.Attr.(*hlo.Kernel)
	k.Body = Func(k.Body, nil)
	return r.Insert(&hlo.Value{Op: hlo.Custom, Tuple: v.Tuple, Attr: &k, Args: r.NewAll(v.Args)})
}

func has(f *hlo.Func, test func(*hlo.Value) bool) bool {
	for v := range f.Body.All() {
		if test(v) {
			return true
		}
	}
	return false
}
