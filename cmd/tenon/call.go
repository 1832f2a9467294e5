package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/command/tensorfile"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/source"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/pipeline/convert"
	"github.com/tenon/tenon/internal/pipeline/jit"
)

// callFlags are what run, bench and verify share: which function to call, where, and on what.
type callFlags struct {
	function string
	device   device
	threads  int
	memory   int64
	inputs   []string
	inventor *inventor // nil if every input must be given
	precisionFlags
}

func (c *callFlags) add(cmd *cobra.Command) {
	c.device.addFlag(cmd)
	c.addPrecision(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.function, "function", "", "the `NAME` of the function to call (default: the first)")
	flags.IntVar(&c.threads, "threads", 0, "use at most `N` threads (default: all)")
	flags.Int64Var(&c.memory, "memory-limit", 0, "fail a call that needs more than so many `BYTES` (default: all that the process may have)")
	flags.StringArrayVar(&c.inputs, "input", nil, "an input, as `[NAME=]VALUE`: a .npy, .npz or .pb file, or a literal such as 2x2xf32=1,2,3,4")
}

func (c *callFlags) options() []tenon.Option {
	return []tenon.Option{tenon.WithThreads(c.threads), tenon.WithMemoryLimit(c.memory)}
}

// A call is a function that is loaded, with its inputs.
type call struct {
	module   *tenon.Module
	function *tenon.Function
	inputs   []*tenon.Tensor
	invented string           // describes the inputs that were made up
	fixed    frontend.Options // what a source model was specialised on
}

// prepare loads a model or a module, which the caller closes, and reads the inputs.
func (c *callFlags) prepare(cmd *cobra.Command, path string, options ...tenon.Option) (*call, error) {
	if c.threads < 0 {
		return nil, usagef("--threads is %d: give a positive number", c.threads)
	}
	if c.memory < 0 {
		return nil, usagef("--memory-limit is %d: give a positive number", c.memory)
	}
	if c.inventor != nil {
		if err := c.inventor.parse(); err != nil {
			return nil, err
		}
	}
	var given []tensorfile.Input
	for _, arg := range c.inputs {
		given = append(given, tensorfile.Expand(arg)...)
	}
	options = append(options, c.options()...)
	prepared, err := c.open(cmd, path, frontend.Options{}, given, options)
	// Adapting reads the model once more, so it waits until the inputs turn out not to fit.
	if err != nil || !prepared.fits() {
		if adapted, needed := adapt(path, given); needed {
			if err == nil {
				_ = prepared.module.Close() // It has not been called.
			}
			prepared, err = c.open(cmd, path, adapted, given, options)
		}
	}
	if err != nil {
		return nil, err
	}
	if c.inventor != nil {
		if prepared.invented, err = c.inventor.fill(prepared.function.Signature().Inputs, prepared.inputs); err != nil {
			return nil, errors.Join(err, prepared.module.Close())
		}
	}
	if prepared.invented != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "made up", prepared.invented)
	}
	return prepared, nil
}

// open loads a model or a module, and reads the inputs that are given.
func (c *callFlags) open(cmd *cobra.Command, path string, fixed frontend.Options, given []tensorfile.Input, options []tenon.Option) (*call, error) {
	fixed.Consts, fixed.Shapes = map[string]*literal.Tensor{}, map[string][]int{}
	module, rest, err := c.load(cmd, path, fixed, slices.Clone(given), options)
	if err != nil {
		return nil, err
	}
	opened := &call{module: module, function: module.Functions()[0], fixed: fixed}
	if c.function != "" {
		opened.function, err = module.Function(c.function)
	}
	if err == nil {
		opened.inputs, err = readInputs(opened.function.Signature().Inputs, rest)
	}
	if err != nil {
		return nil, errors.Join(err, module.Close())
	}
	return opened, nil
}

// load also returns the inputs that are left to pass. A model is specialised on those that it needs, which join fixed.
func (c *callFlags) load(cmd *cobra.Command, path string, fixed frontend.Options, given []tensorfile.Input, options []tenon.Option) (*tenon.Module, []tensorfile.Input, error) {
	job, err := c.job()
	if err != nil {
		return nil, nil, err
	}
	kind, err := source.Detect(path)
	switch {
	case err != nil:
		return nil, nil, err
	case kind == source.Module && c.device.String() == jit.Reference:
		return nil, nil, fmt.Errorf("--device ref needs a source model, and %s is a compiled module", path)
	case job.Precision != "" && kind == source.Module:
		return nil, nil, fmt.Errorf("--precision is for compiling a model, and %s is compiled already", path)
	case job.Precision.IsReduced() && c.device.String() == jit.Reference:
		return nil, nil, usagef("--device ref keeps the model's own precision: leave out --precision")
	case kind == source.Module:
		module, err := tenon.Open(path, append(options, tenon.WithDevice(c.device.String()))...)
		return module, given, err
	}
	for {
		program := jit.File(path, fixed)
		program.Precision, program.Plan, job.Fixed = job.Precision, job.Planner(cmd.Context()), slices.Collect(maps.Keys(fixed.Consts))
		module, err := c.device.load(cmd, program, options...)
		if err == nil {
			return module, given, nil
		}
		if given, err = c.specialise(fixed, given, err); err != nil {
			return nil, nil, err
		}
	}
}

// specialise adds to fixed the value or the shape that an import failed for want of, and returns the inputs that
// are left to pass. Any other failure it returns.
func (c *callFlags) specialise(fixed frontend.Options, given []tensorfile.Input, failure error) ([]tensorfile.Input, error) {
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
	if i < 0 && !isConst && c.inventor != nil {
		if fixed.Shapes[name] = c.inventor.shapes[name]; fixed.Shapes[name] == nil {
			return nil, failure
		}
		return given, nil
	}
	if i < 0 {
		return nil, fmt.Errorf("input %q is missing: add --input %s=VALUE", name, format.Printable(name))
	}
	value, err := given[i].Read(params[places[i]])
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
func match(params []tenon.Param, given []tensorfile.Input) ([]int, error) {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
	}
	if len(params) == 1 && len(given) == 1 && given[0].Array != "" {
		return []int{0}, nil // whatever a .npz file calls its one array
	}
	places, taken := make([]int, len(given)), make([]bool, len(names))
	for i, in := range given {
		if in.Name == "" {
			continue
		}
		switch places[i] = slices.Index(names, in.Name); {
		case places[i] < 0:
			return nil, fmt.Errorf("there is no input %q: the inputs are %q", in.Name, names)
		case taken[places[i]]:
			return nil, usagef("--input gives %q twice", in.Name)
		}
		taken[places[i]] = true
	}
	for i, in := range given {
		if in.Name != "" {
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
func readInputs(params []tenon.Param, given []tensorfile.Input) ([]*tenon.Tensor, error) {
	places, err := match(params, given)
	if err != nil {
		return nil, err
	}
	inputs := make([]*tenon.Tensor, len(params))
	for i, place := range places {
		if inputs[place], err = given[i].Read(params[place]); err != nil {
			return nil, fmt.Errorf("input %q: %w", params[place].Name, err)
		}
	}
	return inputs, nil
}
