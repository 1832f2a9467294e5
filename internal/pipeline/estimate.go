package pipeline

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// estimate returns the one estimate of each symbolic size, which every cost model goes by. A hint gives it by the size's
// name. Otherwise a batch size is 1, and any other size dim.TypicalSize.
func estimate(m *hlo.Module, hints map[string]int) (dim.Estimates, error) {
	estimates, named := dim.Estimates{}, map[string]bool{}
	for _, f := range m.Funcs {
		if f.Signature == nil {
			continue
		}
		for i, p := range format.Tensors(f.Signature.Inputs) {
			for axis, size := range f.Body.Params[i].Shape {
				name := p.Dims[axis].Name
				if size.IsConst() {
					continue
				} else if n, hinted := hints[name]; hinted && name != "" {
					estimates[size] = int64(n)
				} else if axis == 0 && hasBatchAxis(p) {
					estimates[size] = 1
				}
				named[name] = true
			}
		}
	}
	delete(named, "")
	for _, name := range slices.Sorted(maps.Keys(hints)) {
		switch {
		case !named[name]:
			return nil, fmt.Errorf("there is a hint for the size %q, but the open sizes of the inputs are %q", name, slices.Sorted(maps.Keys(named)))
		case hints[name] < 1:
			return nil, fmt.Errorf("the hint for the size %q is %d, and must be at least 1", name, hints[name])
		}
	}
	return estimates, nil
}

// hasBatchAxis reports whether an input's first axis is likely to count examples: it holds images, sequences of vectors, or
// sequences of token ids, or signals of an open length. The rows of any other matrix of floats are as often many.
func hasBatchAxis(p format.Param) bool {
	return len(p.Dims) > 2 || len(p.Dims) == 2 && (p.DType.Is(dtype.Integer) || p.Dims[1].Size < 0)
}
