package llvm

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/ir/kernel"
)

// callLinked declares and calls a function of a linked file.
func (f *function) callLinked(v *kernel.Value) {
	types, args := ParameterTypes(v), make([]string, len(v.Args))
	for i, arg := range v.Args {
		args[i] = types[i] + " " + f.name(arg)
	}
	f.declarations[fmt.Sprintf("declare void @%q(%s)", v.Symbol, strings.Join(types, ", "))] = true
	f.do("call void @%q(%s)", v.Symbol, strings.Join(args, ", "))
}

// ParameterTypes returns the LLVM type of each argument of a Call.
func ParameterTypes(call *kernel.Value) []string {
	types := make([]string, len(call.Args))
	for i, arg := range call.Args {
		if types[i] = "ptr"; arg.Op != kernel.Address {
			types[i] = typeName(arg.Type)
		}
	}
	return types
}
