package stablehlo

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/stablehlo/mlir"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// An input is one tensor of a public function's parameters.
type input struct {
	name string
	mlir.Type
	sizes []string // the name of each dynamic size; those of one name are equal
}

// inputsOf names the inputs of f after their locations, or else arg0, arg1 and so on.
func inputsOf(source *mlir.Module, f *mlir.Func) []input {
	labels, sizeNames := map[*mlir.Value]string{}, map[axisOf]string{}
	// A shape-polymorphic JAX export passes its sizes and inputs to a function that has their names.
	for _, op := range f.Body.Ops {
		name, _ := op.Attrs["callee"].(mlir.Symbol)
		callee := source.Func(string(name))
		if callee == nil || callee.Body == nil || len(callee.Params) != len(op.Operands) {
			continue
		}
		for i, operand := range op.Operands {
			labels[operand] = cmp.Or(labels[operand], callee.Body.Params[i].Label)
			if size, ok := sizeOf(operand); ok && sizeNames[size] == "" {
				sizeNames[size], _ = callee.Params[i].Attrs["jax.global_constant"].(string)
			}
		}
	}
	var inputs []input
	var names []string
	var params []*mlir.Value
	for _, param := range f.Body.Params {
		for _, leaf := range param.Type.Leaves() {
			inputs, params = append(inputs, input{Type: leaf}), append(params, param)
			names = append(names, cmp.Or(param.Label, labels[param]))
		}
	}
	equal := assertedEqual(f)
	for i, name := range distinct(names, "arg") {
		inputs[i].name, inputs[i].sizes = name, make([]string, len(inputs[i].Dims))
		for axis, size := range inputs[i].Dims {
			if size != mlir.Dynamic {
				continue
			}
			inputs[i].sizes[axis] = fmt.Sprintf("%s.%d", name, axis)
			if params[i].Type.Kind == mlir.Tensor {
				class := equal.find(axisOf{params[i], axis})
				sizeNames[class] = cmp.Or(sizeNames[class], inputs[i].sizes[axis])
				inputs[i].sizes[axis] = sizeNames[class]
			}
		}
	}
	return inputs
}

// distinct returns names if all are given and differ, and otherwise numbered ones.
func distinct(names []string, prefix string) []string {
	if !slices.Contains(names, "") && len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names) {
		return names
	}
	numbered := make([]string, len(names))
	for i := range numbered {
		numbered[i] = fmt.Sprint(prefix, i)
	}
	return numbered
}

// An axisOf is one axis of a parameter.
type axisOf struct {
	param *mlir.Value
	axis  int
}

// sizeOf returns the dynamic axis of a parameter that v is the size of, if it is.
func sizeOf(v *mlir.Value) (axisOf, bool) {
	for v.Def != nil && v.Def.Canonical() == "convert" && len(v.Def.Operands) == 1 && v.Type.DType.Bits() >= 32 {
		v = v.Def.Operands[0]
	}
	if v.Def == nil || v.Def.Canonical() != "get_dimension_size" || len(v.Def.Operands) != 1 {
		return axisOf{}, false
	}
	x := v.Def.Operands[0]
	axis, ok := v.Def.Attrs["dimension"].(int64)
	return axisOf{x, int(axis)}, ok && x.Def == nil && 0 <= axis && axis < int64(len(x.Type.Dims)) && x.Type.Dims[axis] == mlir.Dynamic
}

// classes is a union-find forest.
type classes map[axisOf]axisOf

func (c classes) find(a axisOf) axisOf {
	for parent, ok := c[a]; ok; parent, ok = c[a] {
		a = parent
	}
	return a
}

// assertedEqual groups the sizes that f begins by asserting equal. One symbol then serves for each group, which
// spares the compiler from proving it again at every op.
func assertedEqual(f *mlir.Func) classes {
	c := classes{}
	for _, op := range f.Body.Ops {
		if callTarget(op) != "shape_assertion" || len(op.Operands) == 0 {
			continue
		}
		test := op.Operands[0].Def
		if test == nil || test.Canonical() != "compare" || len(test.Operands) != 2 {
			continue
		}
		direction, _ := test.Attrs["comparison_direction"].(string)
		x, isX := sizeOf(test.Operands[0])
		y, isY := sizeOf(test.Operands[1])
		if direction == "EQ" && isX && isY && c.find(x) != c.find(y) {
			c[c.find(x)] = c.find(y)
		}
	}
	return c
}

// checkOptions refuses options that name nothing.
func checkOptions(opts frontend.Options, inputs []input) error {
	var names, sizes []string
	for _, in := range inputs {
		names, sizes = append(names, in.name), append(sizes, in.sizes...)
	}
	known := func(kind string, wanted, present []string) error {
		present = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(present))), func(name string) bool { return name == "" })
		for _, name := range wanted {
			if !slices.Contains(present, name) {
				return fmt.Errorf("the model has no %s %q; it has: %s", kind, name, cmp.Or(strings.Join(present, ", "), "none"))
			}
		}
		return nil
	}
	return cmp.Or(known("size", slices.Sorted(maps.Keys(opts.Dims)), sizes),
		known("input", slices.Sorted(maps.Keys(opts.Shapes)), names),
		known("input", slices.Sorted(maps.Keys(opts.Consts)), names))
}

// export lowers a public function.
func (l *lowerer) export(f *mlir.Func, opts frontend.Options) *hlo.Func {
	inputs := inputsOf(l.source, f)
	fixed := l.fixedSizes(inputs, opts)
	var args []*hlo.Value
	var signature format.Signature
	for _, in := range inputs {
		param := format.Param{Name: in.name, DType: in.DType}
		shape := make(dim.Shape, len(in.Dims))
		for axis, size := range in.Dims {
			name := in.sizes[axis]
			if n, ok := fixed[name]; ok {
				size, name = n, ""
			}
			if shape[axis] = dim.Const(size); name != "" {
				shape[axis] = dim.Size(format.Printable(name))
			}
			param.Dims = append(param.Dims, format.Dim{Size: int64(size), Name: name})
		}
		if x := opts.Consts[in.name]; x != nil {
			args = append(args, l.Const(x))
			continue
		}
		arg := l.Param(hlo.Type{DType: in.DType, Shape: shape})
		args, signature.Inputs, l.inputs[arg] = append(args, arg), append(signature.Inputs, param), in.name
	}
	results := l.inline(f, args)
	var names []string
	for _, slot := range f.Results {
		name, _ := slot.Attrs["jax.result_info"].(string)
		names = append(names, slices.Repeat([]string{name}, len(slot.Type.Leaves()))...)
	}
	names = distinct(names, "output_")
	kept, err := opts.Outputs(names, nil)
	if err != nil {
		l.Failf("%w", err)
	}
	outputs := make([]*hlo.Value, len(kept))
	for i, o := range kept {
		outputs[i] = o.Cut(l.Builder, results[slices.Index(names, o.Name)])
		signature.Outputs = append(signature.Outputs, paramOf(o.Name, outputs[i].Type))
	}
	lowered := l.Finish(outputs...)
	lowered.Signature = &signature
	return lowered
}

// fixedSizes returns the values that the options give to named sizes.
func (l *lowerer) fixedSizes(inputs []input, opts frontend.Options) map[string]int {
	fixed := map[string]int{}
	maps.Copy(fixed, opts.Dims)
	for _, in := range inputs {
		l.requireRanked(in.Type)
		shape, given := opts.Shapes[in.name]
		if x := opts.Consts[in.name]; x != nil {
			if shape, given = x.Shape, true; x.DType != in.DType {
				l.Failf("input %q is %v, but the value given for it is %v", in.name, in.Type, hlo.TypeOf(x))
			}
		}
		if !given {
			continue
		}
		if !slices.EqualFunc(in.Dims, shape, func(declared, n int) bool { return declared == n || declared == mlir.Dynamic || n < 0 }) {
			l.Failf("input %q is %v, so it cannot have the shape %v", in.name, in.Type, shape)
		}
		for axis, name := range in.sizes {
			if shape[axis] < 0 {
				continue // It is left open.
			}
			if n, ok := fixed[name]; ok && n != shape[axis] {
				l.Failf("the size %q cannot be both %d and, as input %q has it, %d", name, n, in.name, shape[axis])
			} else if name != "" {
				fixed[name] = shape[axis]
			}
		}
	}
	return fixed
}

// paramOf describes a tensor for a signature.
func paramOf(name string, t hlo.Type) format.Param {
	param := format.Param{Name: name, DType: t.DType}
	for _, size := range t.Shape {
		n, fixed := size.Value()
		if !fixed {
			n = format.Dynamic
		}
		param.Dims = append(param.Dims, format.Dim{Size: n})
	}
	return param
}
