package vm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/engine"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// shapesIn sets the types of tensors from params, and their sizes from the registers listed.
func shapesIn(tensors []engine.Tensor, params []format.Param, registers []int32, ints []int64) {
	sizes := make([]int, len(registers))
	for i, r := range registers {
		sizes[i] = int(ints[r])
	}
	for i, p := range params {
		rank := len(p.Dims)
		tensors[i].DType, tensors[i].Shape, sizes = p.DType, sizes[:rank:rank], sizes[rank:]
	}
}

// sizeIn returns how many of b's bytes make up x.
func sizeIn(b *buffer, x *engine.Tensor) (int, error) {
	if b == nil {
		return 0, errEmptyRegister
	}
	size, ok := engine.ByteSize(x.DType, x.Shape)
	if !ok || size > b.Size {
		return 0, fmt.Errorf("compiler bug: a buffer of %d bytes is to hold %v%v", b.Size, x.DType, x.Shape)
	}
	return size, nil
}

// deliver sets the call's outputs to what an export returned.
func (c *call) deliver(fr *frame, ret *format.Instr) error {
	const worthSearching = 64 << 10
	if c.fillsInPlace() {
		return c.fill(fr, ret)
	}
	shapesIn(c.outputs, c.export.outputs, ret.I, fr.ints)
	for i, r := range ret.B {
		b, x := fr.buffers[r], &c.outputs[i]
		size, err := sizeIn(b, x)
		if err != nil {
			return err
		}
		switch {
		case x.Stay:
			err = c.keep(x, b, size)
		case b.host != nil:
			x.Data, b.host = b.host[:size:size], nil // A second result gets a copy.
			err = c.stream.Read(x.Data, &b.Buffer)
		default:
			err = c.copyOut(x, b, size)
		}
		if err != nil {
			return err
		}
		if size >= worthSearching && !slices.Contains(ret.B[i+1:], r) {
			c.set(&fr.buffers[r], nil) // to make room for the next copy
		}
	}
	return c.reserveItems(c.outputs, c.export.sequences)
}

// copyOut gives x new Go memory, which has the first size bytes of b by the next Wait.
func (c *call) copyOut(x *engine.Tensor, b *buffer, size int) (err error) {
	if x.Data, err = c.hostMemory(int64(size)); err != nil {
		return err
	}
	return c.stream.Read(x.Data, &b.Buffer)
}

// fill copies each result that was not computed in place into the caller's tensor.
func (c *call) fill(fr *frame, ret *format.Instr) error {
	sizes := ret.I
	for i, r := range ret.B {
		b, x := fr.buffers[r], &c.outputs[i]
		shape := c.sizes[:0]
		for _, r := range sizes[:len(x.Shape)] {
			shape = append(shape, fr.ints[r])
		}
		c.sizes, sizes = shape, sizes[len(x.Shape):]
		if !slices.EqualFunc(shape, x.Shape, func(a int64, b int) bool { return a == int64(b) }) {
			return errkind.Errorf(errkind.ErrInvalidInput, "output %q has shape %v, and the tensor given for it has %v", c.export.outputs[i].Name, shape, x.Shape)
		}
		if _, err := sizeIn(b, x); err != nil {
			return err
		}
		// A result that lies in another output's memory must be rescued before that output is written.
		for j, other := range c.outputs {
			if b := fr.buffers[r]; j != i && (mem.Overlap(other.Data, b.Host) || b.resident != nil && b.resident == other.Resident) {
				if err := c.duplicate(&fr.buffers[r]); err != nil {
					return err
				}
			}
		}
	}
	for i, r := range ret.B {
		var err error
		if b, x := fr.buffers[r], &c.outputs[i]; x.Resident == nil {
			err = c.stream.Read(x.Data, &b.Buffer)
		} else if b.resident != x.Resident {
			err = c.stream.Copy(&x.Resident.Buffer, &b.Buffer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// callImport carries out an OpImport. Tensors are copied both ways, since the Go function may keep its arguments
// and reuse its results.
func (c *call) callImport(in *format.Instr, fr *frame) error {
	callee := &c.imports[in.Imm]
	argSizes := 0
	for _, p := range callee.args {
		argSizes += len(p.Dims)
	}
	args, outside := make([]engine.Tensor, len(callee.args)), c.outside
	shapesIn(args, callee.args, in.I[:argSizes], fr.ints)
	for i := range args {
		b := fr.buffers[in.B[i]]
		size, err := sizeIn(b, &args[i])
		if err != nil {
			return err
		}
		if err := c.copyOut(&args[i], b, size); err != nil {
			return err
		}
	}
	if err := c.reserveItems(args, callee.sequences); err != nil {
		return err
	}
	if err := c.stream.Wait(); err != nil {
		return err
	}
	results, err := c.outsideGate(callee.call, args)
	if err != nil {
		return err
	}
	c.handOver(c.outside - outside)
	sizes := in.I[argSizes:]
	for i, x := range results {
		b, err := c.temporary(int64(len(x.Data)))
		if err != nil {
			return err
		}
		c.set(&fr.buffers[in.B[len(args)+i]], b)
		if err := c.stream.Write(&b.Buffer, x.Data); err != nil {
			return err
		}
		for axis, size := range x.Shape {
			fr.ints[sizes[axis]] = int64(size)
		}
		sizes = sizes[len(x.Shape):]
	}
	return nil
}

// outsideGate runs an import, with the call's slot free for others meanwhile.
func (c *call) outsideGate(f engine.Import, args []engine.Tensor) (_ []engine.Tensor, err error) {
	c.gate.pause(c.ticket)
	defer func() { err = cmp.Or(err, c.gate.resume(c.ctx, c.ticket)) }() // also if the import ends its goroutine
	return f(c.ctx, args)
}
