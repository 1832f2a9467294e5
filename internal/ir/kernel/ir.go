// Package kernel is the kernel IR: structured loops over scalars and vectors of fixed width.
//
// It has only what every target does directly, so that emitters only translate. Values are immutable and are in
// scope until their block ends; whatever changes from one iteration to the next lives in a Variable.
package kernel

import (
	"fmt"

	"github.com/tenon/tenon/internal/dtype"
)

// Type is a scalar, if Lanes is 1, or a vector. Its elements are Bool, integers of 8 to 64 bits, F32 or F64.
type Type struct {
	Elem  dtype.Type
	Lanes int
}

// Index is the type of sizes, positions and loop counters on a CPU.
var Index = Type{dtype.I64, 1}

// Of returns the type with t's lanes and other elements.
func (t Type) Of(elem dtype.Type) Type { return Type{elem, t.Lanes} }

func (t Type) String() string {
	if t.Lanes == 1 {
		return t.Elem.String()
	}
	return fmt.Sprintf("%vx%d", t.Elem, t.Lanes)
}

// Storage returns the kernel's type for a tensor's elements. A narrow float is held as its bits, and an integer
// under a byte in a byte.
func Storage(t dtype.Type) dtype.Type {
	switch {
	case t.IsNarrowFloat():
		return dtype.Of(dtype.Unsigned, 8*t.Size())
	case t.Bits() < 8 && t.Is(dtype.Signed):
		return dtype.I8
	case t.Bits() < 8:
		return dtype.U8
	}
	return t
}

// Features says which optional ops a target has.
type Features struct {
	FMA         bool // MulAdd
	Rounding    bool // Floor, Ceil and RoundEven
	Half        bool // FromHalf and ToHalf
	LooseFMA    bool // LooseMulAdd
	RoughDiv    bool // Div of F32 may be off by a few units in the last place
	Subgroups   bool // Subgroup, Subgroups, Elect and SubgroupFold
	Warps       bool // Butterfly, RoughExp2, MaxNumber, and vectors of 16 bytes of any type
	AsyncCopies bool // CopyAsync, CommitCopies and WaitCopies
	RoundPair   bool // RoundPair
	Cooperative bool // the ops of cooperative.go
	OwnGrid     bool // Func.Groups
	Library     bool // Library, which then stands in for package maths's own functions

	PermuteLanes int // the most lanes of Permute, which takes at least 16; or 0
}

// Func is a kernel.
type Func struct {
	Name    string
	Buffers []*Memory // its arguments, which do not overlap unless both are only read
	Locals  []*Memory
	Body    *Block
	Threads int // in a workgroup, or 0 on a CPU
	// Paired asks for few enough registers that two workgroups fit on a multiprocessor.
	Paired bool
	// Groups, unless it is nil, is the ordinal of the size that says how many workgroups have work, in place of the dispatch.
	Groups *int
	values int
}

// NumValues is the length of a side table indexed by Value.ID.
func (f *Func) NumValues() int { return f.values }

// Memory is an array of elements: a buffer, a local array or a table.
type Memory struct {
	Name     string
	Elem     dtype.Type
	Len      int      // of a local array
	Table    []uint64 // the bits of each element of a local array that is constant
	ReadOnly bool
	Shared   bool // a local array belongs to a whole workgroup
	Matrices bool // it is Accumulators
}

// Block is a list of operations.
type Block struct{ Values []*Value }

// Value is an operation and its result, if it has one.
type Value struct {
	ID     int
	Op     Op
	Type   Type
	Args   []*Value
	Imm    uint64
	Memory *Memory
	Symbol string
	Blocks []*Block

	b *Builder
}

// Op is an operation. Arithmetic is lane by lane; integers wrap around, and their type says if they are signed.
type Op uint8

// The operations.
const (
	Const Op = iota // Imm is the bits of every lane
	Size            // the kernel's Imm'th size
	Part            // which share of the work this call does
	Parts           // how many shares there are

	Neg
	Abs // of a float
	Sqrt
	Floor
	Ceil
	RoundEven
	Popcount
	LeadingZeros
	TrailingZeros // on a CPU
	Convert       // a float that is outside an integer type gives any value; a Bool is 0 or 1; nothing converts to Bool
	Bitcast
	FromHalf // the bits of an F16, in a U16, to F32
	ToHalf
	Add
	Sub
	Mul
	Div // an integer divisor is never 0, nor -1 with the least dividend
	Rem // of integers, likewise
	Min // x if x < y, else y: so y if either is NaN
	Max // x if x > y, else y
	And
	Or
	Xor
	Shl // the count is below the width
	Shr
	Eq
	Ne // true if either is NaN
	Lt
	Le
	Dot         // x, y, z: the dot instruction Symbol. Each lane of z gains the products of a row of x and a column of y
	MulAdd      // x*y + z, rounded once
	LooseMulAdd // x*y + z, rounded once or twice as the device likes
	Select

	Splat    // a scalar into every lane
	LaneIDs  // 0, 1, 2...
	Assemble // a vector of its scalar arguments
	Join     // the same bits in lanes of another width, the first lane lowest
	MaskBits // a vector of Bool as an unsigned scalar with a bit for each lane, the first lowest, on a CPU
	Split    // a scalar of 64 bits as Halves
	Shuffle  // x, y: ARM's trn1, or with an odd Imm trn2, on blocks of Imm/2 lanes: the even blocks of x and y in turn, or the odd
	Zip      // x, y: x86's punpckl, or with Imm 1 punpckh: in each 16 bytes, the first half of the lanes of x and y in turn, or the second
	Permute  // table, x: for each byte of x, which is below 16, that one of the table's 16 bytes
	Extract  // Imm is the first of the lanes that are taken

	Load     // position, optional mask: consecutive elements, or for a vector of positions one from each; 0 where masked. Imm is 1 if it is Reloaded
	Store    // position, value, optional mask
	Prefetch // position, which may be anywhere
	Abreast  // x...: a hint to a CPU's scheduler that it should compute them all before it uses any

	Declare // a Variable
	Get     // variable
	Set     // variable, value

	For   // from, to, step, which is positive: the value is the counter, within the block
	While // the first block computes the condition, which is the argument; the second is the body
	If    // condition; the blocks for true and false

	Address // of Memory, as an argument of a Call
	Call    // argument...: calls the linked function Symbol, on a CPU

	Thread       // the invocation's number in its workgroup
	Subgroup     // its subgroup's number in the workgroup; nothing says which invocations that has, or how many
	Subgroups    // how many the workgroup has
	Elect        // whether this is the one chosen invocation of its subgroup
	SubgroupFold // x; Imm is the Op
	Barrier
	StoreBits    // position, value, field
	CompareSwap  // position, expected, value
	LoadMatrices // position; Imm is 1 if each matrix is transposed
	MatrixMulAdd // x, y, z; Imm holds what Factors returns
	CopyAsync    // position, the Address of the source, position in that, condition
	CommitCopies
	WaitCopies // Imm is how many groups may stay on their way
	Butterfly  // x; Imm is the distance
	RoundPair  // x, y; Imm is the dtype.Type
	RoughExp2
	MaxNumber
	MatrixSide  // Imm is 0, 1 or 2 for M, N or K
	MatrixCount // the length of Accumulators that have Imm sums
	LoadFactor  // position, pitch
	Accumulate  // ordinal, and two factors or none
	StoreSums   // position, pitch, the Address of the Accumulators, ordinal
	Library     // x, and perhaps y; Imm is the function's place in LibraryFunctions

	numOps
)

var opNames = [numOps]string{
	Const: "const", Size: "size", Part: "part", Parts: "parts", Neg: "neg", Abs: "abs", Sqrt: "sqrt", Floor: "floor",
	Ceil: "ceil", RoundEven: "round_even", Popcount: "popcount", LeadingZeros: "leading_zeros", Convert: "convert",
	Bitcast: "bitcast", FromHalf: "from_half", ToHalf: "to_half", Add: "add", Sub: "sub", Mul: "mul", Div: "div",
	Rem: "rem", Min: "min", Max: "max", And: "and", Or: "or", Xor: "xor", Shl: "shl", Shr: "shr", Eq: "eq", Ne: "ne",
	Lt: "lt", Le: "le", MulAdd: "mul_add", Select: "select", Splat: "splat", LaneIDs: "lane_ids", Extract: "extract",
	Dot: "dot", Assemble: "assemble", Shuffle: "shuffle", Zip: "zip", Permute: "permute", Join: "join",
	TrailingZeros: "trailing_zeros", MaskBits: "mask_bits",
	Load: "load", Store: "store", Prefetch: "prefetch", Abreast: "abreast", Declare: "declare", Get: "get", Set: "set", For: "for",
	While: "while", If: "if", Address: "address", Call: "call",
	LooseMulAdd: "loose_mul_add", Thread: "thread", Subgroup: "subgroup", Subgroups: "subgroups",
	Elect: "elect", SubgroupFold: "subgroup_fold", Barrier: "barrier", CompareSwap: "compare_swap",
	LoadMatrices: "load_matrices", MatrixMulAdd: "matrix_mul_add", Split: "split", StoreBits: "store_bits", Library: "library",
	CopyAsync: "copy_async", CommitCopies: "commit_copies", WaitCopies: "wait_copies", Butterfly: "butterfly", RoundPair: "round_pair",
	RoughExp2: "rough_exp2", MaxNumber: "max_number", MatrixSide: "matrix_side", MatrixCount: "matrix_count",
	LoadFactor: "load_factor", Accumulate: "accumulate", StoreSums: "store_sums",
}

func (op Op) String() string { return opNames[op] }
