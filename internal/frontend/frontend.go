// Package frontend holds what the importers of all model formats share.
package frontend

import (
	"fmt"

	"github.com/tenon/tenon/internal/literal"
)

// Options specialise a model as it is imported. Naming a size or an input that the model lacks is an error.
type Options struct {
	Dims   map[string]int             // fixes named sizes
	Shapes map[string][]int           // fixes the shapes of inputs
	Consts map[string]*literal.Tensor // fixes the values of inputs, which leave the signature
}

// NeedsConstError says that an input decides a rank or an axis, so that it must be in Options.Consts.
type NeedsConstError struct {
	Input  string
	Reason string // what it decides, such as "the axes of Squeeze"
}

func (e *NeedsConstError) Error() string {
	return fmt.Sprintf("input %q decides %s, so it must be known when compiling: pass --const %s=VALUE", e.Input, e.Reason, e.Input)
}
