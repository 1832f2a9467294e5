package machine

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/formula"
)

// Dot is an instruction, or a short fixed sequence of them, that multiplies an M×K matrix by a K×N one and adds the result
// to M×N sums of a wider type. On a CPU, the sums are the lanes of one vector, row by row. On a GPU, a warp holds the matrices.
//
// Lowering picks a product's instruction from this description, packing interleaves K steps of its weights, the schedule
// sizes its tile, and the emitter finds the intrinsic by Name.
type Dot struct {
	Name             string
	Left, Right, Sum dtype.Type
	M, N, K          int
	Traits           Trait
	Cycles           float64 // between one and the next, on a typical core
	Temporaries      int     // the vector registers that it needs beside its factors and sums
}

// Trait is a set of properties of a dot instruction.
type Trait uint8

// The traits.
const (
	// Saturates says that neighbouring products are added in 16 bits, so that some pairs of weights need correcting.
	Saturates Trait = 1 << iota
	// MultiplierBound says that additions of its factors are cheaper than the instruction, so that it pays to trade one for
	// the other, as Winograd's inner product does.
	MultiplierBound
)

// Is reports whether the instruction has a trait.
func (d *Dot) Is(t Trait) bool { return d.Traits&t != 0 }

const u8, i8, i16, i32, f16, bf16, f32 = dtype.U8, dtype.I8, dtype.I16, dtype.I32, dtype.F16, dtype.BF16, dtype.F32

// cpuDots has the instructions of CPUs, with the features that each needs. Of those with the same types, the best comes first.
var cpuDots = []struct {
	arch, needs string
	Dot
}{
	{"amd64", "avx512vnni", Dot{"vpdpbusd", u8, i8, i32, 1, 16, 4, 0, 0.5, 0}},
	{"amd64", "avxvnni", Dot{"vpdpbusd", u8, i8, i32, 1, 8, 4, 0, 0.5, 0}},
	{"amd64", "avx512bw", Dot{"vpmaddubsw", u8, i8, i32, 1, 16, 4, Saturates, 1, 2}},
	{"amd64", "avx2", Dot{"vpmaddubsw", u8, i8, i32, 1, 8, 4, Saturates, 1, 2}},
	{"amd64", "avx512vnni", Dot{"vpdpwssd", i16, i16, i32, 1, 16, 2, 0, 0.5, 0}},
	{"amd64", "avxvnni", Dot{"vpdpwssd", i16, i16, i32, 1, 8, 2, 0, 0.5, 0}},
	{"amd64", "avx512bw", Dot{"pmaddwd", i16, i16, i32, 1, 16, 2, 0, 0.7, 1}},
	{"amd64", "avx2", Dot{"pmaddwd", i16, i16, i32, 1, 8, 2, MultiplierBound, 0.7, 1}},
	{"amd64", "", Dot{"pmaddwd", i16, i16, i32, 1, 4, 2, 0, 0.7, 1}},
	{"amd64", "avx512bf16", Dot{"vdpbf16ps", bf16, bf16, f32, 1, 16, 2, 0, 0.5, 0}},
	{"arm64", "i8mm", Dot{"smmla", i8, i8, i32, 2, 2, 8, 0, 0.5, 4}},
	{"arm64", "bf16", Dot{"bfmmla", bf16, bf16, f32, 2, 2, 4, 0, 0.5, 4}},
	{"arm64", "bf16", Dot{"bfdot", bf16, bf16, f32, 1, 4, 2, 0, 0.5, 0}},
	{"arm64", "dotprod", Dot{"sdot", i8, i8, i32, 1, 4, 4, 0, 0.5, 0}},
	{"arm64", "neon", Dot{"smull", i8, i8, i32, 1, 4, 4, Saturates, 2, 2}},
	{"arm64", "neon", Dot{"smlal", i16, i16, i32, 1, 4, 1, 0, 1, 0}},
	{"arm", "neon", Dot{"smull", i8, i8, i32, 1, 4, 4, Saturates, 2, 2}},
	{"arm", "neon", Dot{"smlal", i16, i16, i32, 1, 4, 1, 0, 1, 0}},
}

// nvidiaDots has the instructions of tensor cores, with the compute capability that each needs, in the same order.
// That of F32 is TF32, which keeps ten bits of each factor's mantissa, and so is used only on request.
var nvidiaDots = []struct {
	capability int
	Dot
}{
	{Ampere, Dot{Name: "mma.m16n8k16.f16", Left: f16, Right: f16, Sum: f32, M: 16, N: 8, K: 16}},
	{75, Dot{Name: "mma.m16n8k8.f16", Left: f16, Right: f16, Sum: f32, M: 16, N: 8, K: 8}},
	{Ampere, Dot{Name: "mma.m16n8k16.bf16", Left: bf16, Right: bf16, Sum: f32, M: 16, N: 8, K: 16}},
	{Ampere, Dot{Name: "mma.m16n8k8.tf32", Left: f32, Right: f32, Sum: f32, M: 16, N: 8, K: 8}},
	{Ampere, Dot{Name: "mma.m16n8k32.u8.s8", Left: u8, Right: i8, Sum: i32, M: 16, N: 8, K: 32}},
	{Ampere, Dot{Name: "mma.m16n8k32.s8", Left: i8, Right: i8, Sum: i32, M: 16, N: 8, K: 32}},
}

// CooperativeMatrix is Vulkan's product of halves. The device chooses its shape, which is at most this.
var CooperativeMatrix = Dot{Name: "cooperative matrices", Left: f16, Right: f16, Sum: f32, M: 16, N: 16, K: 16}

func (d *Dot) String() string { return d.Name }

// Throughput is the number of products in a cycle.
func (d *Dot) Throughput() float64 { return float64(d.M*d.N*d.K) / d.Cycles }

// Overflows reports whether two neighbouring weights, times some pair of left factors, could add up to more than the 16 bits
// of an instruction that Saturates.
func (d *Dot) Overflows(w0, w1 int64) bool {
	lo, top := d.Left.IntRange()
	hi := int64(top)
	return max(lo*w0, hi*w0)+max(lo*w1, hi*w1) > math.MaxInt16 || min(lo*w0, hi*w0)+min(lo*w1, hi*w1) < math.MinInt16
}

// MaxWeightSum bounds the total magnitude of the weights of one sign whose products can be added in 16 bits. With a signed left
// factor it holds only for two weights.
func (d *Dot) MaxWeightSum() int {
	lo, hi := d.Left.IntRange()
	return math.MaxInt16 / max(int(-lo), int(hi))
}

// MaxCorrectedDepth bounds the depth of a product whose weights could overflow an instruction that Saturates. The kernel that
// corrects for that has on its stack as many rows of the activations as a vector has bytes.
const MaxCorrectedDepth = 14 << 10

// Dots is the dot instructions of one machine, the best first.
type Dots []Dot

// Find returns the best instruction that takes exactly these types, or nil.
func (dots Dots) Find(left, right, sum dtype.Type) *Dot {
	for i, d := range dots {
		if d.Left == left && d.Right == right && d.Sum == sum {
			return &dots[i]
		}
	}
	return nil
}

// Widening returns the instruction that adds neighbouring sums of 16 bits into 32, if d can leave its own in 16 bits. It is
// otherwise nil.
func (dots Dots) Widening(d *Dot) *Dot {
	if words := dots.Find(i16, i16, d.Sum); d.Is(Saturates) && words.K == 2 {
		return words
	}
	return nil
}

// ForBlocks returns the best instruction for blocks of signed bytes times unsigned weights of so many bits, or nil.
func (dots Dots) ForBlocks(bits int) *Dot {
	for i, d := range dots {
		if d.M == 1 && d.K > 1 && d.Sum == i32 && (bits < 8 || !d.Is(Saturates)) {
			return &dots[i]
		}
	}
	return nil
}

// BlockFactors returns the types of the activations and the weights in a product of blocks. Where the instruction has an unsigned
// factor, that is the weights.
func (d *Dot) BlockFactors() (activations, weights dtype.Type) { return d.Right, d.Left }

// For returns the instruction for the factors of a region's products, or nil.
func (dots Dots) For(r *formula.Region) *Dot {
	if a := r.Attention; a != nil {
		return dots.OneRow().Find(a.Narrow, a.Narrow, r.Product.DType)
	} else if r.Kind != formula.Contraction {
		return nil
	}
	left, right := r.Factors[0].DType, r.Factors[1].DType
	if r.Block != nil {
		return dots.OneRow().Find(right, left, r.Block.DType)
	}
	return dots.Find(left, right, r.Product.DType)
}

// OneRow returns the instructions that multiply a single row.
func (dots Dots) OneRow() Dots {
	return slices.DeleteFunc(slices.Clone(dots), func(d Dot) bool { return d.M > 1 })
}

// with adds an instruction, unless there is one for its types and rows.
func (dots Dots) with(d Dot) Dots {
	if slices.ContainsFunc(dots, func(e Dot) bool { return e.Left == d.Left && e.Right == d.Right && e.Sum == d.Sum && e.M == d.M }) {
		return dots
	}
	return append(dots, d)
}
