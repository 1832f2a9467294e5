package hlo

import (
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
)

// Exported returns the Signature of a public function with the sizes of its outputs filled in from Body.
// A size that is an input's has that input's name for it.
func (f *Func) Exported() format.Signature {
	names := map[dim.Expr]string{}
	for i, p := range format.Tensors(f.Signature.Inputs) {
		for axis, d := range p.Dims {
			if size := f.Body.Params[i].Shape[axis]; d.Name != "" {
				names[size] = d.Name
			}
		}
	}
	outputs, results := slices.Clone(f.Signature.Outputs), f.Body.Results
	for i, p := range outputs {
		n := len(p.Tensors())
		shape := results[n-1].Shape
		results = results[n:]
		outputs[i].Dims = nil
		if p.Sequence {
			outputs[i].Dims = slices.Repeat([]format.Dim{{Size: format.Dynamic}}, len(p.Dims))
			continue
		}
		for _, size := range shape {
			d := format.Dim{Size: format.Dynamic, Name: names[size]}
			if number, ok := size.Value(); ok {
				d = format.Dim{Size: number}
			}
			outputs[i].Dims = append(outputs[i].Dims, d)
		}
	}
	return format.Signature{Inputs: f.Signature.Inputs, Outputs: outputs, Caches: f.Signature.Caches}
}
