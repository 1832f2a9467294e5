package tenon

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
)

// Signature lists what a function takes and gives.
type Signature struct {
	Inputs, Outputs []Param
}

// Param is an input or an output of a function.
type Param struct {
	Name     string
	DType    DType
	Shape    []Dim // of the tensor, or of each tensor of a sequence
	Sequence bool
	Optional bool
}

// Dim is the size of an axis. Sizes of inputs that have the same name must agree.
type Dim struct {
	Size int    // or Dynamic
	Name string // may be empty
}

// Dynamic is the Size of an axis that may differ from call to call.
const Dynamic = format.Dynamic

// String spells the types, as in "(f32[batch,3], i32[]) -> (f32[batch])".
func (s Signature) String() string {
	return format.Signature{Inputs: convert(s.Inputs, Param.stored), Outputs: convert(s.Outputs, Param.stored)}.String()
}

// String spells the type, as in "f32[batch,3]".
func (p Param) String() string { return p.stored().Type() }

func (p Param) stored() format.Param {
	dims := convert(p.Shape, func(d Dim) format.Dim { return format.Dim{Size: int64(d.Size), Name: d.Name} })
	return format.Param{Name: p.Name, DType: dtype.Type(p.DType), Dims: dims, Sequence: p.Sequence, Optional: p.Optional}
}

func signatureOf(s format.Signature) Signature {
	param := func(p format.Param) Param {
		shape := convert(p.Dims, func(d format.Dim) Dim { return Dim{int(d.Size), d.Name} })
		return Param{p.Name, DType(p.DType), shape, p.Sequence, p.Optional}
	}
	return Signature{convert(s.Inputs, param), convert(s.Outputs, param)}
}

func convert[S, T any](items []S, f func(S) T) []T {
	converted := make([]T, len(items))
	for i, item := range items {
		converted[i] = f(item)
	}
	return converted
}
