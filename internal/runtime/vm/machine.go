// Package vm runs the bytecode of a module's host program on a device.
//
// The module has been verified, so the VM checks only what is known at run time. A warm call allocates nothing
// but its outputs and the arguments of imports.
package vm

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/engine"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// Machine is a program loaded on a device. It is an engine.Engine.
type Machine struct {
	program    *format.Program
	variant    *format.Variant // that the device runs
	functions  []function
	device     hal.Device
	executable hal.Executable
	constants  []buffer
	derived    []buffer
	exports    []export
	imports    []imported
	limit      mem.Limit
	gate       gate
	observe    func(engine.Dispatch)
	unobserved func() bool
	calls      sync.Pool
}

type export struct {
	outputs   []format.Param
	caches    []format.Cache
	sequences []int                 // as sequencesIn gives them
	fills     map[*format.Instr]int // the result that each OpOutput is expected to become
}

type imported struct {
	args      []format.Param
	sequences []int
	call      engine.Import
}

// New loads the program of m that suits options.Device. It takes a function for each of m's imports.
func New(m *format.Module, imports []engine.Import, options engine.Options) (*Machine, error) {
	vm := new(Machine)
	if err := vm.load(m, options); err != nil {
		return nil, err
	}
	vm.limit = limitOn(vm.device.Info(), options.MemoryLimit)
	for i := range vm.program.Functions {
		vm.functions = append(vm.functions, split(&vm.program.Functions[i]))
	}
	for i, e := range m.Exports {
		outputs := e.Signature.Outputs
		vm.exports = append(vm.exports, export{format.Tensors(outputs), e.Signature.Caches, sequencesIn(outputs), predictResults(vm.functions[i].body)})
	}
	for i, declared := range m.Imports {
		args := declared.Signature.Inputs
		vm.imports = append(vm.imports, imported{format.Tensors(args), sequencesIn(args), imports[i]})
	}
	if err := vm.derive(m.Constants); err != nil {
		return nil, errors.Join(err, vm.Close())
	}
	vm.observe, vm.unobserved = options.Observe, options.Unobserved
	return vm, nil
}

// predictResults follows each returned register back to the OpOutput that fills it. It ignores jumps: a wrong
// guess only costs a copy.
func predictResults(code []format.Instr) map[*format.Instr]int {
	fills, resultOf := map[*format.Instr]int{}, map[int32]int{}
	for pc := len(code) - 1; pc >= 0; pc-- {
		switch in := &code[pc]; in.Op {
		case format.OpReturn:
			for result, r := range slices.Backward(in.B) {
				resultOf[r] = result
			}
		case format.OpMove, format.OpShare:
			if result, ok := resultOf[in.B[0]]; ok {
				resultOf[in.B[1]] = result
			}
		case format.OpOutput:
			if result, ok := resultOf[in.B[0]]; ok {
				fills[in] = result
			}
		}
	}
	return fills
}

// Device returns the device that was chosen.
func (m *Machine) Device() hal.Device { return m.device }

// Close implements engine.Engine.
func (m *Machine) Close() error { return m.executable.Close() }

// Call implements engine.Engine.
func (m *Machine) Call(ctx context.Context, export int, inputs, outputs []engine.Tensor) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ticket, err := m.gate.enter(ctx)
	if err != nil {
		return err
	}
	stream, err := m.executable.Begin()
	if err != nil {
		m.gate.leave(ticket, 0)
		return err
	}
	c, ok := m.calls.Get().(*call)
	if !ok {
		c = &call{Machine: m}
	}
	c.ctx, c.done, c.stream, c.ticket = ctx, ctx.Done(), stream, ticket
	c.export, c.inputs, c.outputs = &m.exports[export], inputs, outputs
	if err := c.runExport(&m.functions[export]); err != nil {
		c.releaseMade(nil)
		return err // and c, whose registers may be in any state, is dropped
	}
	c.releaseMade(outputs)
	c.ctx, c.done, c.stream, c.inputs, c.outputs = nil, nil, nil, nil, nil
	m.calls.Put(c)
	return nil
}

// A call is the state of one Machine.Call. Between calls every buffer register of its frames is empty.
type call struct {
	*Machine
	ctx             context.Context
	done            <-chan struct{}
	stream          hal.Stream
	ticket          ticket
	export          *export
	inputs, outputs []engine.Tensor

	frames []*frame           // by depth
	spare  []*buffer          // not in use
	lent   []bool             // which of outputs are the memory of a buffer
	made   []*engine.Resident // for outputs that stay on the device

	account
	given  bool // some of outputs came with their memory or their shape
	wasted bool // a buffer in Go's memory did not become an output, so no more are put there

	// Scratch for one instruction.
	sizes  []int64
	bound  []*hal.Buffer
	scalar [8]byte
}

type frame struct {
	ints    []int64
	buffers []*buffer

	// The registers hold the results of this function's prologue, for these arguments.
	prepared *function
	args     []int64
}

// frame returns the frame at a depth, sized for f.
func (c *call) frame(depth int, f *function) *frame {
	if depth == len(c.frames) {
		c.frames = append(c.frames, new(frame))
	}
	fr := c.frames[depth]
	if fr.prepared == f {
		return fr
	}
	fr.prepared = nil
	fr.ints = slices.Grow(fr.ints[:0], f.Ints)[:f.Ints]
	fr.buffers = slices.Grow(fr.buffers[:0], f.Buffers)[:f.Buffers]
	return fr
}

func (c *call) runExport(f *function) error {
	defer c.end()
	c.account, c.wasted = account{}, false
	c.given = slices.ContainsFunc(c.outputs, func(x engine.Tensor) bool { return x.DType.Valid() || x.Shape != nil })
	c.stream.SetBudget(c.limit.Bytes)
	c.stream.StopCopiesWith(c.ctx)
	c.lent = append(c.lent[:0], make([]bool, len(c.outputs))...)
	fr := c.frame(0, f)
	if err := c.receive(fr); err != nil {
		return err
	}
	ret, err := c.run(f, fr, 0)
	if err != nil {
		return err
	}
	if err := c.deliver(fr, ret); err != nil {
		return err
	}
	c.releaseAll(fr)
	return c.stream.Wait()
}

// end gives back the stream and then the slot, so that the next call finds the stream.
func (c *call) end() {
	c.stream.End()
	c.gate.leave(c.ticket, c.reported)
}

func (c *call) cancelled() bool {
	if c.done == nil {
		return false
	}
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}
