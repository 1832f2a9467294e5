package vm

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/engine"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// A buffer is what a buffer register refers to.
type buffer struct {
	hal.Buffer
	kind   kind
	refs   int
	host   []byte // of an output or a loan: where its content goes
	result int    // of a loan: whose memory that is
	// resident is set where the memory outlives the call, and is not the stream's to free.
	resident *engine.Resident
}

type kind uint8

const (
	constant  kind = iota // shared by all calls, so its references are not counted
	input                 // the caller's, and never written
	temporary             // the device's
	output                // Go memory that may be handed to the caller
	loan                  // a tensor that the caller gave to be filled, or will be given on the device
)

func (k kind) writable() bool { return k >= temporary }

var errEmptyRegister = errors.New("compiler bug: the host program uses a buffer that it does not hold")

func (c *call) newBuffer(k kind) *buffer {
	var b *buffer
	if n := len(c.spare); n > 0 {
		b, c.spare = c.spare[n-1], c.spare[:n-1]
	} else {
		b = new(buffer)
	}
	b.kind, b.refs = k, 1
	return b
}

func share(b *buffer) *buffer {
	if b != nil && b.kind != constant {
		b.refs++
	}
	return b
}

// set makes a register hold b, whose reference it takes over, and lets go of what it held.
func (c *call) set(register **buffer, b *buffer) {
	old := *register
	*register = b
	if old == nil || old.kind == constant {
		return
	}
	if old.refs--; old.refs > 0 {
		return
	}
	switch old.kind {
	case temporary:
		c.used -= int64(old.Size)
	case output:
		c.wasted = true // Its memory is Go's until the collector runs, and so still counts.
	case loan:
		c.lent[old.result] = false
	}
	if old.resident == nil {
		c.stream.Free(&old.Buffer)
	}
	*old = buffer{}
	c.spare = append(c.spare, old)
}

func (c *call) releaseAll(fr *frame) {
	for r, b := range fr.buffers {
		if b != nil {
			c.set(&fr.buffers[r], nil)
		}
	}
}

// byteSize returns the size that an OpAlloc or OpOutput asks for, or MaxInt64 for any that is greater.
func byteSize(in *format.Instr, ints []int64) (int64, error) {
	size := uint64(in.Imm)
	for _, r := range in.I {
		if ints[r] < 0 {
			return 0, errkind.Errorf(errkind.ErrInvalidInput, "a tensor would have the negative size %d", ints[r])
		}
		high, low := bits.Mul64(size, uint64(ints[r]))
		if size = low; high != 0 || low > math.MaxInt64 {
			size = math.MaxInt64
		}
	}
	return int64(size), nil
}

func (c *call) temporary(size int64) (*buffer, error) {
	if err := c.reserve(size); err != nil {
		return nil, err
	}
	b := c.newBuffer(temporary)
	return b, c.stream.Alloc(&b.Buffer, int(size))
}

// allocate carries out an OpAlloc or an OpOutput.
func (c *call) allocate(in *format.Instr, fr *frame) error {
	register := &fr.buffers[in.B[0]]
	c.set(register, nil)
	size, err := byteSize(in, fr.ints)
	if err != nil {
		return err
	}
	if in.Op == format.OpAlloc {
		*register, err = c.temporary(size)
		return err
	}
	result, expected := c.export.fills[in]
	if expected && c.outputs[result].Stay && c.outputs[result].Resident == nil {
		if err := c.makeResident(&c.outputs[result], size); err != nil {
			return err
		}
	}
	var b *buffer
	switch borrow := expected && c.borrowable(result, size); {
	case borrow && c.outputs[result].Resident != nil:
		*register = c.lend(result)
		return nil
	case borrow:
		b = c.lendHost(result)
	case c.wasted, expected && (c.outputs[result].Stay || c.outputs[result].Resident != nil):
		*register, err = c.temporary(size)
		return err
	default:
		b = c.newBuffer(output)
		if b.host, err = c.hostMemory(size); err != nil {
			return err
		}
	}
	*register = b
	return c.stream.Output(&b.Buffer, b.host)
}

// lendHost returns a buffer that stands for the host memory of one of the call's outputs.
func (c *call) lendHost(result int) *buffer {
	b := c.newBuffer(loan)
	b.host, b.result, c.lent[result] = c.outputs[result].Data, result, true
	return b
}

// borrowable reports whether a buffer can be computed in the memory that one of the call's outputs has.
func (c *call) borrowable(result int, size int64) bool {
	switch x := &c.outputs[result]; {
	case c.lent[result]:
		return false
	case x.Resident != nil:
		return int64(x.Resident.Buffer.Size) == size &&
			!(x.Stay && slices.ContainsFunc(c.inputs, func(in engine.Tensor) bool { return in.Resident == x.Resident }))
	default:
		return x.DType.Valid() && int64(len(x.Data)) == size &&
			!slices.ContainsFunc(c.inputs, func(in engine.Tensor) bool { return mem.Overlap(in.Data, x.Data) })
	}
}

// duplicate makes a register hold a copy of its buffer.
func (c *call) duplicate(register **buffer) error {
	b, err := c.temporary(int64((*register).Size))
	if err == nil {
		err = c.stream.Copy(&b.Buffer, &(*register).Buffer)
		c.set(register, b)
	}
	return err
}
