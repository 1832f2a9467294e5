package kernel

import "slices"

// LibraryFunctions are the functions of floats, by C's names for those of F64, that a target with Features.Library has.
var LibraryFunctions = []string{"cbrt", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "tan", "erf", "erfc", "pow", "atan2"}

// Library applies one of LibraryFunctions to scalars. It returns nil if the target has no such function.
func (b *Builder) Library(name string, args ...*Value) *Value {
	i := slices.Index(LibraryFunctions, name)
	if i < 0 || !b.Features.Library {
		return nil
	}
	return b.pure(Value{Op: Library, Type: args[0].Type, Args: args, Imm: uint64(i)})
}
