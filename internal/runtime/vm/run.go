package vm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/engine"
)

// maxDepth is how deep calls may nest.
const maxDepth = 10_000

// run executes f, whose arguments are in fr, and returns the OpReturn that it reached.
func (c *call) run(f *function, fr *frame, depth int) (*format.Instr, error) {
	if args := fr.ints[:f.IntArgs]; fr.prepared != f || !slices.Equal(args, fr.args) {
		fr.prepared = nil
		if _, err := c.execute(f.prologue, fr, depth); err != nil {
			// The size that overflowed may be in a branch that is not taken, or follow a check that says more.
			return c.execute(f.Code, fr, depth)
		}
		fr.prepared, fr.args = f, append(fr.args[:0], args...)
	}
	return c.execute(f.body, fr, depth)
}

func (c *call) execute(code []format.Instr, fr *frame, depth int) (*format.Instr, error) {
	ints, buffers := fr.ints, fr.buffers
	for pc := 0; ; {
		in := &code[pc]
		pc++
		var err error
		switch I, B := in.I, in.B; in.Op {
		case format.OpConst:
			ints[I[0]] = in.Imm
		case format.OpCopy:
			ints[I[0]] = ints[I[1]]
		case format.OpAddSize:
			ints[I[0]], err = addSize(ints[I[1]], ints[I[2]])
		case format.OpMulSize:
			ints[I[0]], err = mulSize(ints[I[1]], ints[I[2]])
		case format.OpDivSize:
			ints[I[0]] = divSize(ints[I[1]], ints[I[2]])
		case format.OpWrap:
			ints[I[0]] = dtype.Type(in.Imm).Wrap(ints[I[1]])
		case format.OpSelect:
			if ints[I[1]] != 0 {
				ints[I[0]] = ints[I[2]]
			} else {
				ints[I[0]] = ints[I[3]]
			}
		case format.OpEntropy:
			ints[I[0]] = int64(rand.Uint64())

		case format.OpJump, format.OpJumpIfZero:
			if in.Op == format.OpJumpIfZero && ints[I[0]] != 0 {
				continue
			}
			if int(in.Imm) < pc && c.cancelled() {
				err = c.ctx.Err()
			}
			pc = int(in.Imm)
		case format.OpCheck:
			if ints[I[0]] == 0 {
				err = checkFailed(c.program.Messages[in.Imm], I[1:], ints)
			}

		case format.OpConstant:
			c.set(&buffers[B[0]], &c.constants[in.Imm])
		case format.OpDerived:
			c.set(&buffers[B[0]], &c.derived[in.Imm])
		case format.OpAlloc, format.OpOutput:
			err = c.allocate(in, fr)
		case format.OpShare:
			c.set(&buffers[B[0]], share(buffers[B[1]]))
		case format.OpMove:
			b := buffers[B[1]]
			buffers[B[1]] = nil
			c.set(&buffers[B[0]], b)
		case format.OpRelease:
			for _, r := range B {
				c.set(&buffers[r], nil)
			}
		case format.OpOwn:
			if b := buffers[B[0]]; b == nil {
				err = errEmptyRegister
			} else if b.refs > 1 || !b.kind.writable() {
				err = c.duplicate(&buffers[B[0]])
			}
		case format.OpLoad:
			ints[I[0]], err = c.load(dtype.Type(in.Imm), buffers[B[0]])
		case format.OpStore:
			err = c.store(dtype.Type(in.Imm), buffers[B[0]], ints[I[0]])

		case format.OpDispatch:
			err = c.dispatch(in, fr, depth)
		case format.OpCall:
			err = c.callFunction(in, fr, depth+1)
		case format.OpImport:
			err = c.callImport(in, fr)
		case format.OpReturn:
			return in, nil

		default:
			ints[I[0]] = arithmetic(in.Op, dtype.Type(in.Imm), ints[I[1]], ints[I[2]])
		}
		if err != nil {
			return nil, at(c.program.LocOf(in), err)
		}
	}
}

func checkFailed(message string, args []int32, ints []int64) error {
	text := message
	for _, r := range args {
		if before, after, found := strings.Cut(text, "{}"); found { // strings.Replace would add 3 kB to every program.
			text = before + strconv.FormatInt(ints[r], 10) + after
		}
	}
	err := errkind.Mark(errkind.ErrInvalidInput, errors.New(text))
	if message == format.CacheFull {
		return errkind.Mark(errkind.ErrCacheFull, err)
	}
	return err
}

func (c *call) load(t dtype.Type, b *buffer) (int64, error) {
	if b == nil || b.Size < t.Size() {
		return 0, errEmptyRegister
	}
	if err := c.stream.Read(c.scalar[:t.Size()], &b.Buffer); err != nil {
		return 0, err
	}
	err := c.stream.Wait()
	return t.Wrap(int64(binary.LittleEndian.Uint64(c.scalar[:]))), err
}

func (c *call) store(t dtype.Type, b *buffer, x int64) error {
	if b == nil || b.Size < t.Size() || !b.kind.writable() {
		return errEmptyRegister
	}
	binary.LittleEndian.PutUint64(c.scalar[:], uint64(x))
	return c.stream.Write(&b.Buffer, c.scalar[:t.Size()])
}

func (c *call) dispatch(in *format.Instr, fr *frame, depth int) error {
	work := fr.ints[in.I[0]]
	if work == 0 {
		return nil
	}
	if c.cancelled() {
		return c.ctx.Err()
	}
	sizes, bound := c.sizes[:0], c.bound[:0]
	for _, r := range in.I[1:] {
		sizes = append(sizes, fr.ints[r])
	}
	for _, r := range in.B {
		if fr.buffers[r] == nil {
			return errEmptyRegister
		}
		bound = append(bound, &fr.buffers[r].Buffer)
	}
	c.sizes, c.bound = sizes, bound
	if c.observe == nil || c.unobserved != nil && c.unobserved() {
		return c.stream.Dispatch(c.ctx, int(in.Imm), bound, sizes, work)
	}
	return c.observeDispatch(in, work, depth)
}

// observeDispatch times a dispatch whose operands have been gathered.
func (c *call) observeDispatch(in *format.Instr, work int64, depth int) error {
	k := &c.program.Kernels[in.Imm]
	d := engine.Dispatch{Kernel: k.Name, Arithmetic: c.variant.ArithmeticOf(int(in.Imm)), Loc: c.program.LocOf(in)}
	for _, b := range c.bound {
		d.Bytes += b.Size
	}
	d.Start = time.Now()
	var err error
	d.Elapsed, err = c.stream.Time(c.ctx, int(in.Imm), c.bound, c.sizes, work)
	if k.Flops != 0 {
		f := &c.functions[k.Flops]
		fr := c.frame(depth+1, f)
		copy(fr.ints, c.sizes)
		if ret, err := c.execute(f.Code, fr, depth+1); err == nil { // A count that overflows stays unknown.
			d.Flops = fr.ints[ret.I[0]]
		}
	}
	c.observe(d)
	return err
}

func (c *call) callFunction(in *format.Instr, caller *frame, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("calls are nested more than %d deep", maxDepth)
	}
	if c.cancelled() {
		return c.ctx.Err()
	}
	f := &c.functions[in.Imm]
	callee := c.frame(depth, f)
	for i, r := range in.I[:f.IntArgs] {
		callee.ints[i] = caller.ints[r]
	}
	for i, r := range in.B[:f.BufferArgs] {
		callee.buffers[i] = share(caller.buffers[r])
	}
	ret, err := c.run(f, callee, depth)
	if err != nil {
		return err
	}
	for i, r := range in.I[f.IntArgs:] {
		caller.ints[r] = callee.ints[ret.I[i]]
	}
	for i, r := range in.B[f.BufferArgs:] {
		c.set(&caller.buffers[r], share(callee.buffers[ret.B[i]]))
	}
	c.releaseAll(callee)
	return nil
}

func addSize(x, y int64) (int64, error) {
	if sum := x + y; (sum > x) == (y > 0) {
		return sum, nil
	}
	return 0, errkind.Errorf(errkind.ErrInvalidInput, "the size %d + %d is too large", x, y)
}

func mulSize(x, y int64) (int64, error) {
	small := x == int64(int32(x)) && y == int64(int32(y))
	if product := x * y; small || y == 0 || product/y == x && (x != math.MinInt64 || y != -1) {
		return product, nil
	}
	return 0, errkind.Errorf(errkind.ErrInvalidInput, "the size %d * %d is too large", x, y)
}

func divSize(x, y int64) int64 {
	y = max(y, 1)
	if x%y < 0 {
		return x/y - 1
	}
	return x / y
}
