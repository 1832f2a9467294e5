package tenon

import (
	"context"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/engine"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// Function is a function that a module exports. It is safe for concurrent use.
type Function struct {
	module  *Module
	ordinal int
	export  format.Export
	inputs  *checker
	outputs *checker
	results int       // how many plain tensors carry the outputs
	scratch sync.Pool // of *[]engine.Tensor
}

func newFunction(m *Module, ordinal int, export format.Export) *Function {
	return &Function{
		module: m, ordinal: ordinal, export: export,
		inputs:  newChecker("input", export.Signature.Inputs),
		outputs: newChecker("output", export.Signature.Outputs),
		results: len(format.Tensors(export.Signature.Outputs)),
	}
}

// Name returns the function's name. That of an ONNX model is "main".
func (f *Function) Name() string { return f.export.Name }

// Signature returns what the function takes and gives.
func (f *Function) Signature() Signature { return signatureOf(f.export.Signature) }

// Run calls the function with its inputs in order, each in host memory or on the module's device. It neither writes
// nor keeps them, and the caller owns the outputs, which are in host memory. While as many calls are running as there
// are processors, it waits its turn. It gives up with ctx's error soon after ctx ends.
func (f *Function) Run(ctx context.Context, inputs ...*Tensor) ([]*Tensor, error) {
	return f.run(ctx, inputs, func([]engine.Tensor) {})
}

func (f *Function) run(ctx context.Context, inputs []*Tensor, prepare func(results []engine.Tensor)) ([]*Tensor, error) {
	var outputs []*Tensor
	err := f.call(ctx, inputs, prepare, func(results []engine.Tensor) (err error) {
		outputs, err = unflatten(f.export.Signature.Outputs, results)
		return err
	})
	return outputs, err
}

// RunNamed is Run with inputs and outputs by name. An optional input may be left out.
func (f *Function) RunNamed(ctx context.Context, inputs map[string]*Tensor) (map[string]*Tensor, error) {
	params := f.export.Signature.Inputs
	var unknown []string
	for name := range inputs {
		if !slices.ContainsFunc(params, func(p format.Param) bool { return p.Name == name }) {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		return nil, errkind.Errorf(errkind.ErrInvalidInput, "there is no input %q: the inputs are %s", slices.Min(unknown), f.inputs)
	}
	outputs, err := f.Run(ctx, convert(params, func(p format.Param) *Tensor { return inputs[p.Name] })...)
	if err != nil {
		return nil, err
	}
	named := make(map[string]*Tensor, len(outputs))
	for i, p := range f.export.Signature.Outputs {
		named[p.Name] = outputs[i]
	}
	return named, nil
}

// RunInto is Run with outputs that the caller supplies, so that it allocates nothing. Each must have the type and
// shape of its result, and be neither a sequence nor optional. Each may be in host memory or on the module's
// device. An output may also be an input, as a cache or the state of a recurrent model is. It is then updated
// in place, though a GPU must still copy one in host memory both ways. After an error the outputs may hold anything.
func (f *Function) RunInto(ctx context.Context, outputs []*Tensor, inputs ...*Tensor) error {
	if err := f.holdOutputs(f.outputs, outputs); err != nil {
		return err
	}
	defer drop(outputs)
	prepare := func(results []engine.Tensor) {
		for i, t := range outputs {
			results[i] = t.array
		}
	}
	return f.call(ctx, inputs, prepare, func([]engine.Tensor) error { return nil })
}

// holdOutputs checks the tensors that a caller gives to be filled, and keeps those on the device there until drop.
func (f *Function) holdOutputs(c *checker, outputs []*Tensor) error {
	params := c.params
	if len(outputs) != len(params) {
		return errkind.Errorf(errkind.ErrInvalidInput, "%d outputs were given, and there are %d: %s", len(outputs), len(params), c)
	}
	for i, p := range params {
		t := outputs[i]
		switch {
		case p.Sequence || p.Optional:
			return errkind.Errorf(errkind.ErrInvalidInput, "output %q is %s, which cannot be filled in place: use Run", p.Name, p.Type())
		case t == nil || t.IsSequence() || !engine.Fits(&t.array, &p):
			return errkind.Errorf(errkind.ErrInvalidInput, "output %q is %v, and must be %s", p.Name, t, p.Type())
		}
		for j, earlier := range outputs[:i] {
			if mem.Overlap(t.Bytes(), earlier.Bytes()) || t.array.Resident != nil && t.array.Resident == earlier.array.Resident {
				return errkind.Errorf(errkind.ErrInvalidInput, "outputs %q and %q share memory: give each its own", params[j].Name, p.Name)
			}
		}
	}
	return f.hold(c, outputs)
}

// call runs the function. Before it, prepare says where the results go; after it, use sees them. Their slice is then reused.
func (f *Function) call(ctx context.Context, inputs []*Tensor, prepare func([]engine.Tensor), use func([]engine.Tensor) error) error {
	if err := f.inputs.check(inputs); err != nil {
		return errkind.Mark(errkind.ErrInvalidInput, err)
	}
	if err := f.hold(f.inputs, inputs); err != nil {
		return err
	}
	defer drop(inputs)
	resources := f.module.resources
	if err := resources.enter(); err != nil {
		return err
	}
	defer resources.leave()

	scratch, ok := f.scratch.Get().(*[]engine.Tensor)
	if !ok {
		scratch = new([]engine.Tensor)
	}
	tensors, err := flatten((*scratch)[:0], f.export.Signature.Inputs, inputs)
	if err != nil {
		return err
	}
	n := len(tensors)
	tensors = append(tensors, make([]engine.Tensor, f.results)...)
	prepare(tensors[n:])
	err = resources.engine.Call(ctx, f.ordinal, tensors[:n], tensors[n:])
	if err == nil {
		err = use(tensors[n:])
	}
	clear(tensors)
	*scratch = tensors
	f.scratch.Put(scratch)
	return err
}
