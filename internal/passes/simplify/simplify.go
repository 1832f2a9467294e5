// Package simplify holds the passes over the tensor IR that help on every machine. They run once, before a target is known.
package simplify

import (
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Canonicalize applies canon.Rule throughout, merges common subexpressions and drops dead code.
//
// It assumes nothing. Afterwards constants and sizes are folded, views of views are merged, and no large constant has
// grown, so quantised weights stay small. Later passes rebuild under the same rule, and so keep that true.
func Canonicalize(f *hlo.Func) *hlo.Func { return hlo.Rewrite(f, canon.Rule, nil) }
