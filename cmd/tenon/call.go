package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/convert"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/jit"
	"github.com/tenon/tenon/internal/literal"
	"github.com/tenon/tenon/internal/source"
	"github.com/tenon/tenon/internal/tensorfile"
)

// callFlags are what run and bench share: which function to call, where, and on what.
type callFlags struct {
	function string
	device   device
	threads  int
	inputs   []string
}

func (c *callFlags) add(cmd *cobra.Command) {
	c.device.addFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.function, "function", "", "the `NAME` of the function to call (default: the first)")
	flags.IntVar(&c.threads, "threads", 0, "use at most `N` threads (default: all)")
	flags.StringArrayVar(&c.inputs, "input", nil, "an input, as `[NAME=]VALUE`: a .npy or .pb file, or a literal such as 2x2xf32=1,2,3,4")
}

// A call is a function that is loaded, with its inputs.
type call struct {
	module   *tenon.Module
	function *tenon.Function
	inputs   []*tenon.Tensor
}

// prepare loads a model or a module, which the caller closes, and reads the inputs.
func (c *callFlags) prepare(cmd *cobra.Command, path string, options ...tenon.Option) (*call, error) {
	if c.threads < 0 {
		return nil, usagef("--threads is %d: give a positive number", c.threads)
	}
	module, rest, err := c.load(cmd, path, append(options, tenon.WithThreads(c.threads)))
	if err != nil {
		return nil, err
	}
	prepared := &call{module: module, function: module.Functions()[0]}
	if c.function != "" {
		prepared.function, err = module.Function(c.function)
	}
	if err == nil {
		prepared.inputs, err = readInputs(prepared.function.Signature().Inputs, rest)
	}
	if err != nil {
		return nil, errors.Join(err, module.Close())
	}
	return prepared, nil
}

// An input is one use of --input. Its name may be empty.
type input struct{ name, value string }

// load also returns the inputs that are left to pass. A model is specialised on those that it needs.
func (c *callFlags) load(cmd *cobra.Command, path string, options []tenon.Option) (*tenon.Module, []input, error) {
	given := make([]input, len(c.inputs))
	for i, arg := range c.inputs {
		given[i].name, given[i].value = tensorfile.Split(arg)
	}
	kind, err := source.Detect(path)
	switch {
	case err != nil:
		return nil, nil, err
	case kind == source.Module && c.device.String() == jit.Reference:
		return nil, nil, fmt.Errorf("--device ref needs a source model, and %s is a compiled module", path)
	case kind == source.Module:
		module, err := tenon.Open(path, append(options, tenon.WithDevice(c.device.String()))...)
		return module, given, err
	}
	fixed := frontend.Options{Consts: map[string]*literal.Tensor{}, Shapes: map[string][]int{}}
	for {
		module, err := c.device.load(cmd, jit.File(path, fixed), options...)
		if err == nil {
			return module, given, nil
		}
		if given, err = specialise(fixed, given, err); err != nil {
			return nil, nil, err
		}
	}
}

// specialise adds to fixed the value or the shape that an import failed for want of, and returns the inputs that
// are left to pass. Any other failure it returns.
func specialise(fixed frontend.Options, given []input, failure error) ([]input, error) {
	var name string
	needsConst, isConst := errors.AsType[*frontend.NeedsConstError](failure)
	if isConst && fixed.Consts[needsConst.Input] == nil {
		name = needsConst.Input
	} else if needs, ok := errors.AsType[*frontend.NeedsShapeError](failure); ok && fixed.Shapes[needs.Input] == nil {
		name = needs.Input
	}
	model, ok := errors.AsType[*frontend.InputsError](failure)
	if name == "" || !ok {
		return nil, failure
	}
	var params []tenon.Param
	for _, p := range model.Inputs {
		if fixed.Consts[p.Name] == nil {
			params = append(params, tenon.Param{Name: p.Name, DType: tenon.DType(p.DType), Sequence: p.Sequence, Optional: p.Optional})
		}
	}
	places, err := match(params, given)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(places, func(place int) bool { return params[place].Name == name })
	if i < 0 {
		return nil, fmt.Errorf("input %q is missing: add --input %s=VALUE", name, format.Printable(name))
	}
	value, err := tensorfile.Read(given[i].value, params[places[i]])
	switch {
	case err != nil:
		return nil, fmt.Errorf("input %q: %w", name, err)
	case isConst && (value == nil || value.IsSequence()):
		return nil, failure
	case isConst:
		fixed.Consts[name] = convert.Literal(value)
		return slices.Delete(given, i, i+1), nil
	}
	fixed.Shapes[name] = shapeOf(value)
	return given, nil
}

// shapeOf returns the shape to compile for. The tensors of a sequence share only their rank.
func shapeOf(value *tenon.Tensor) []int {
	switch {
	case value == nil:
		return []int{}
	case len(value.Items()) > 0:
		return slices.Repeat([]int{tenon.Dynamic}, len(value.Items()[0].Shape()))
	}
	return append([]int{}, value.Shape()...)
}

// match returns the place among params of each input given. Those without a name fill the gaps, in order.
func match(params []tenon.Param, given []input) ([]int, error) {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
	}
	places, taken := make([]int, len(given)), make([]bool, len(names))
	for i, in := range given {
		if in.name == "" {
			continue
		}
		switch places[i] = slices.Index(names, in.name); {
		case places[i] < 0:
			return nil, fmt.Errorf("there is no input %q: the inputs are %q", in.name, names)
		case taken[places[i]]:
			return nil, usagef("--input gives %q twice", in.name)
		}
		taken[places[i]] = true
	}
	for i, in := range given {
		if in.name != "" {
			continue
		}
		if places[i] = slices.Index(taken, false); places[i] < 0 {
			return nil, fmt.Errorf("too many inputs: %d were given, and the inputs are %q", len(given), names)
		}
		taken[places[i]] = true
	}
	return places, nil
}

// readInputs leaves nil for an input that is not given, which Run names unless it is optional.
func readInputs(params []tenon.Param, given []input) ([]*tenon.Tensor, error) {
	places, err := match(params, given)
	if err != nil {
		return nil, err
	}
	inputs := make([]*tenon.Tensor, len(params))
	for i, place := range places {
		if inputs[place], err = tensorfile.Read(given[i].value, params[place]); err != nil {
			return nil, fmt.Errorf("input %q: %w", params[place].Name, err)
		}
	}
	return inputs, nil
}
