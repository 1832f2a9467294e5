package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
)

func sample() *Module {
	vector := []Param{{Name: "x", DType: dtype.F32, Dims: []Dim{{Dynamic, "n"}}}}
	caller := &Loc{Op: "call", File: "a.mlir", Line: 9, Column: 2}
	return &Module{
		Exports:   []Export{{"main", Signature{Inputs: vector, Outputs: vector}}},
		Imports:   []Import{{"log", Signature{Inputs: []Param{{DType: dtype.I8, Sequence: true, Optional: true}}}}},
		Constants: [][]byte{[]byte("first"), {}, []byte("third")},
		Metadata:  map[string]string{"b": "2", "a": "1", "c": ""},
		Programs: []Program{{
			Target:   "cpu",
			Kernels:  []Kernel{{Name: "scale", Buffers: 3, Sizes: 1, Flops: 1}},
			Variants: []Variant{{Name: "v3", Arch: "amd64", Features: []string{"avx2", "fma"}, Executables: Holding([]byte("code"), 1)}},
			Messages: []string{"size {} is empty"},
			Locs:     []*Loc{{Op: "Mul", Name: "node", Caller: caller}},
			Functions: []Function{{Name: "main", Ints: 1, Buffers: 3, IntArgs: 1, BufferArgs: 1, Code: []Instr{
				{Op: OpCheck, I: []int32{0, 0}, Loc: NoLoc},
				{Op: OpConstant, Imm: 2, B: []int32{1}},
				{Op: OpOutput, Imm: 4, I: []int32{0}, B: []int32{2}},
				{Op: OpDispatch, I: []int32{0, 0}, B: []int32{0, 1, 2}},
				{Op: OpReturn, I: []int32{0}, B: []int32{2}, Loc: NoLoc},
			}}, {Name: "scale.flops", Ints: 1, IntArgs: 1, Code: []Instr{{Op: OpReturn, I: []int32{0}, Loc: NoLoc}}},
				{Name: "derive", Buffers: 2, BufferArgs: 2, Code: []Instr{{Op: OpReturn, Loc: NoLoc}}}},
			Derived: []Derived{{Function: 2, Sources: []int{0}, Size: 20}},
		}},
	}
}

func written(t testing.TB, m *Module) []byte {
	t.Helper()
	var b bytes.Buffer
	if err := Write(&b, m); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func resealed(data []byte) []byte {
	body := slices.Clone(data[:len(data)-checksumSize])
	return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, castagnoli))
}

func TestRoundTrip(t *testing.T) {
	data := written(t, sample())
	m, err := Read(data)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(m, sample()) {
		t.Errorf("read %+v\nwant %+v", m, sample())
	}
	if !bytes.Equal(written(t, m), data) {
		t.Error("writing again gave other bytes")
	}
	for _, constant := range []string{"first", "third"} {
		if at := bytes.Index(data, []byte(constant)); at%ConstantAlignment != 0 {
			t.Errorf("constant %q is at %d", constant, at)
		}
	}
}

func TestDerivedWeightsAreVerified(t *testing.T) {
	for _, d := range []Derived{{0, []int{0}, 20}, {3, []int{0}, 20}, {2, []int{3}, 20}, {2, []int{0, 2}, 20}, {2, []int{0}, -1}} {
		m := sample()
		m.Programs[0].Derived[0] = d
		if err := m.Verify(); err == nil || !strings.Contains(err.Error(), "derived weights 0") {
			t.Errorf("%v gives %v", d, err)
		}
	}
}

func TestEveryByteIsCovered(t *testing.T) {
	data := written(t, sample())
	for i := range data {
		if _, err := Read(data[:i]); err == nil {
			t.Errorf("read a file cut at %d", i)
		}
		changed := slices.Clone(data)
		changed[i] ^= 0x10
		if _, err := Read(changed); !errors.Is(err, ErrDamaged) {
			t.Errorf("byte %d changed: %v", i, err)
		}
	}
}

func TestNewerVersion(t *testing.T) {
	data := written(t, sample())
	data[8]++
	if _, err := Read(resealed(data)); err == nil || !strings.Contains(err.Error(), "use a newer Tenon") {
		t.Errorf("got %v", err)
	}
}

// FuzzRead mends the length and the checksum, so as to reach the decoder. Whatever is read must be fit to print and write.
func FuzzRead(f *testing.F) {
	data := written(f, sample())
	for i := headerSize; i < len(data); i += 3 {
		changed := slices.Clone(data)
		changed[i] = byte(i * 37)
		f.Add(changed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) < headerSize+checksumSize {
			return
		}
		data = slices.Clone(data)
		binary.LittleEndian.PutUint64(data[16:], uint64(len(data)))
		m, err := Read(resealed(data))
		if err != nil {
			return
		}
		for i := range m.Programs {
			m.Disassemble(&m.Programs[i])
		}
		if _, err := Read(written(t, m)); err != nil {
			t.Error(err)
		}
	})
}

func TestVerify(t *testing.T) {
	for want, in := range map[string]Instr{
		"no such opcode":                 {Op: numOpcodes},
		"cannot take 2 integers":         {Op: OpConst, I: []int32{0, 0}},
		"outside the frame":              {Op: OpOwn, B: []int32{3}},
		"no source location 1":           {Op: OpRelease, Loc: 1},
		"immediate 5 is out of range":    {Op: OpJump, Imm: 5},
		"immediate 3 is out of range":    {Op: OpConstant, Imm: 3, B: []int32{0}},
		"immediate 27 is out of range":   {Op: OpAdd, Imm: int64(dtype.F32), I: []int32{0, 0, 0}},
		"needs 2 integers and 3 buffers": {Op: OpDispatch, I: []int32{0}},
		"needs 2 integers and 2 buffers": {Op: OpCall},
		"needs 3 integers and 3 buffers": {Op: OpImport},
		"needs 1 integers and 1 buffers": {Op: OpReturn},
	} {
		m := sample()
		m.Programs[0].Functions[0].Code[0] = in
		if err := m.Verify(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", in.Op, err, want)
		}
	}
}

func TestEveryOpcodeHasARow(t *testing.T) {
	for op := OpInvalid + 1; op < numOpcodes; op++ {
		if op.String() == "" {
			t.Errorf("opcode %d has no row", op)
		}
	}
}

func TestDisassemble(t *testing.T) {
	const want = `func main: takes 1 integers and 1 buffers of 1 integers and 3 buffers
    0 check        "size {} is empty" i0 i0
      ; Mul "node", in call at a.mlir:9:2
    1 constant     #2 (5 bytes) b1
    2 output       4 i0 b2
    3 dispatch     scale i0 i0 b0 b1 b2
    4 return       i0 b2

func scale.flops: takes 1 integers and 0 buffers of 1 integers and 0 buffers
    0 return       i0

func derive: takes 0 integers and 2 buffers of 0 integers and 2 buffers
    0 return
`
	m := sample()
	if got := m.Disassemble(&m.Programs[0]); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestFlopsFunctionFitsItsKernel(t *testing.T) {
	for _, k := range []Kernel{{Flops: -1}, {Flops: 2}, {Flops: 1, Sizes: 2}} {
		m := sample()
		m.Programs[0].Kernels = append(m.Programs[0].Kernels, k)
		if err := m.Verify(); err == nil || !strings.Contains(err.Error(), "does not make a count") {
			t.Errorf("%+v: got %v", k, err)
		}
	}
}
