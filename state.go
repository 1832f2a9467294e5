package tenon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/engine"
)

// StateOptions say what a State keeps, and how much.
type StateOptions struct {
	// Capacity is the most positions that a cache holds, unless the model fixes that. On the CPU, only those that are filled
	// take memory.
	Capacity int
	// Batch is the number of examples, unless the model fixes that. The default is 1.
	Batch int
	// Pairs gives, by the name of an input, the output that feeds it. Inputs named past_key_values.* or past* need no entry if
	// their outputs are named present.* or present*.
	Pairs map[string]string
}

// State is a function together with the tensors that each of its calls passes to the next: the key/value cache of a language
// model, or the hidden state of a recurrent one. Those stay on the module's device, and are no part of its signature.
//
// A call that fails or is cancelled leaves the state as it was, except that in a cache of a fixed size it may have written its own
// positions. Calls from several goroutines take turns, so give each sequence a State of its own.
type State struct {
	function        *Function
	options         StateOptions
	inputs, outputs *checker // of the parameters that callers see

	mu       sync.Mutex
	slots    []slot
	all      []*Tensor // the inputs of the function, during a call
	released bool
}

func errStateReleased() error {
	return errkind.Errorf(errkind.ErrInvalidInput, "the state has been released")
}

// NewState returns an empty state: its caches have no entries, and its other tensors are zeros. The caller releases it.
func (f *Function) NewState(options StateOptions) (*State, error) {
	signature := f.export.Signature
	pairs, err := engine.Pairs(signature, options.Pairs)
	switch {
	case f.module.device == nil:
		return nil, errNoDevice
	case err != nil:
		return nil, err
	case len(pairs) == 0:
		return nil, fmt.Errorf("no output is known to feed an input: name them in StateOptions.Pairs. The inputs are %s, and the outputs %s", f.inputs, f.outputs)
	case options.Capacity < 0 || options.Batch < 0:
		return nil, fmt.Errorf("a state cannot have a capacity of %d and a batch of %d", options.Capacity, options.Batch)
	}
	options.Batch, options.Pairs = max(options.Batch, 1), nil
	rest := engine.Unpaired(signature, pairs)
	s := &State{
		function: f, options: options, inputs: newChecker("input", rest.Inputs), outputs: newChecker("output", rest.Outputs),
		all: make([]*Tensor, len(signature.Inputs)),
	}
	if s.slots, err = planSlots(signature, pairs, options); err != nil {
		return nil, err
	}
	if err := s.Reset(); err != nil {
		s.Release()
		return nil, err
	}
	return s, nil
}

// Signature returns what Run takes and gives: the function's inputs and outputs, without those that the state keeps.
func (s *State) Signature() Signature {
	return signatureOf(format.Signature{Inputs: s.inputs.params, Outputs: s.outputs.params})
}

// Run is Function.Run for the inputs and outputs of the state's Signature. If a cache has no room for the call's new entries,
// the error is ErrCacheFull.
func (s *State) Run(ctx context.Context, inputs ...*Tensor) (outputs []*Tensor, err error) {
	err = s.call(ctx, inputs, nil, func(results []engine.Tensor) (err error) {
		outputs, err = unflatten(s.outputs.params, results)
		return err
	})
	return outputs, err
}

// RunInto is Run with outputs that the caller supplies, as for Function.RunInto. On the CPU it allocates nothing, unless the model
// changes the shape of its state in some way other than appending to it.
func (s *State) RunInto(ctx context.Context, outputs []*Tensor, inputs ...*Tensor) error {
	if err := s.function.holdOutputs(s.outputs, outputs); err != nil {
		return err
	}
	defer drop(outputs)
	return s.call(ctx, inputs, outputs, func([]engine.Tensor) error { return nil })
}

// call runs the function, into outputs unless they are nil. Before the state moves on, use sees the results that are not part of it.
func (s *State) call(ctx context.Context, inputs, outputs []*Tensor, use func([]engine.Tensor) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.check(inputs); err != nil {
		return errkind.Mark(errkind.ErrInvalidInput, err)
	}
	defer clear(s.all)
	for i := range s.slots {
		s.all[s.slots[i].Input] = &s.slots[i].now
	}
	for i := range s.all {
		if s.all[i] == nil {
			s.all[i], inputs = inputs[0], inputs[1:]
		}
	}
	prepare := func(results []engine.Tensor) {
		for i := range s.slots {
			results[s.slots[i].result] = s.slots[i].target()
		}
		for i := range results {
			if !results[i].Stay && len(outputs) > 0 {
				results[i], outputs = outputs[0].array, outputs[1:]
			}
		}
	}
	return s.function.call(ctx, s.all, prepare, func(results []engine.Tensor) error {
		var err error
		for i := range s.slots {
			slot := &s.slots[i]
			err = errors.Join(err, slot.receive(results[slot.result], s.options.Capacity))
		}
		if err == nil {
			err = use(slices.DeleteFunc(results, func(x engine.Tensor) bool { return x.Stay }))
		}
		for i := 0; err == nil && i < len(s.slots); i++ {
			s.slots[i].advance()
		}
		return err
	})
}

// check holds the caller's inputs to the state's signature and its batch.
func (s *State) check(inputs []*Tensor) error {
	if s.released {
		return errStateReleased()
	}
	if err := s.inputs.check(inputs); err != nil {
		return err
	}
	for i, p := range s.inputs.params {
		for axis, d := range p.Dims {
			if d.Name == "" || p.Sequence || inputs[i] == nil || inputs[i].array.Shape[axis] == s.options.Batch {
				continue
			}
			if slices.ContainsFunc(s.slots, func(slot slot) bool { return slot.batchName == d.Name }) {
				return fmt.Errorf("%s is %v, and the state has a batch of %d: set StateOptions.Batch", s.inputs.name(i), inputs[i], s.options.Batch)
			}
		}
	}
	return nil
}

// Len returns the number of positions in the state's longest growing cache, or 0 if it has none.
func (s *State) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.length()
}

func (s *State) length() (length int) {
	for i := range s.slots {
		length = max(length, s.slots[i].length())
	}
	return length
}

// Reset empties the state, and gives back the memory that its entries took on the CPU.
func (s *State) Reset() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released {
		return errStateReleased()
	}
	for i := range s.slots {
		s.slots[i].release()
	}
	for i := range s.slots {
		if err := s.slots[i].start(s.function.module.device); err != nil {
			return err
		}
	}
	return nil
}

// Truncate cuts the caches back to their first positions, as if no call had added the others. That takes no time. It fails, and
// changes nothing, if part of the state is not a cache that the model appends to.
func (s *State) Truncate(length int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released {
		return errStateReleased()
	}
	for _, slot := range s.slots {
		switch slot.kind {
		case updated:
			return errkind.Errorf(errkind.ErrInvalidInput, "the cache %q has a fixed size, and no length to cut back: give the next call earlier positions", slot.param.Name)
		case replaced:
			return errkind.Errorf(errkind.ErrInvalidInput, "the model does not append to %q, so the state cannot be cut back: Reset it, or keep a Clone", slot.param.Name)
		}
	}
	if length < 0 || length > s.length() {
		return errkind.Errorf(errkind.ErrInvalidInput, "a state of length %d cannot be cut back to %d", s.length(), length)
	}
	for i := range s.slots {
		s.slots[i].truncate(length)
	}
	return nil
}

// Clone returns a state with the same content, which goes on by itself. The caller releases it.
func (s *State) Clone() (*State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released {
		return nil, errStateReleased()
	}
	c := &State{function: s.function, options: s.options, inputs: s.inputs, outputs: s.outputs, all: make([]*Tensor, len(s.all))}
	for i := range s.slots {
		slot, err := s.slots[i].clone()
		if err != nil {
			c.Release()
			return nil, err
		}
		c.slots = append(c.slots, slot)
	}
	return c, nil
}

// Release frees the state's memory, once the call that is running has finished. Later calls fail. A second time it does nothing.
//
// A state that is forgotten is freed when it is collected, but the collector does not know how large it is.
func (s *State) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.released = true
	for i := range s.slots {
		s.slots[i].release()
	}
}
