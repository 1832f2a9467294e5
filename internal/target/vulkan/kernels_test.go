package vulkan_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/target/vulkan"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

var (
	addressed, subgroups, baseline = vulkan.Families[0], vulkan.Families[1], vulkan.Families[2]

	// The two differ in every way of reaching memory.
	extremes = []vulkan.Family{addressed, baseline}
)

const threads = 64

func start(family vulkan.Family) (b *kernel.Builder, thread *kernel.Value) {
	b = kernel.NewGPUBuilder("test", family.Features(), threads)
	return b, b.Builtin(kernel.Thread)
}

func random(t dtype.Type, n int) *literal.Tensor {
	x, r := literal.New(t, n), rand.New(rand.NewPCG(uint64(t), uint64(n)))
	for i := range n {
		x.SetInt(i, t.Wrap(r.Int64()-r.Int64()))
	}
	return x
}

// Each kind of memory takes its turn to hold the elements, and neighbours are always stored by different invocations.
func TestEveryWidthInEveryMemory(t *testing.T) {
	for _, family := range extremes {
		for _, elem := range []dtype.Type{dtype.Bool, dtype.I8, dtype.U16, dtype.I64} {
			t.Run(fmt.Sprint(family.Name, "/", elem), func(t *testing.T) {
				x, table := random(elem, threads), random(elem, 5)
				var entries []uint64
				for i := range table.Len() {
					entries = append(entries, table.Bits(i))
				}
				b, i := start(family)
				in, out := b.Buffer(elem, true), b.Buffer(elem, false)
				shared, private := b.Shared(elem, threads), b.Local(elem, 2)
				b.Store(shared, i, b.Load(in, i, 1, i.Ne(b.Index(7))), nil)
				b.Barrier()
				slot := i.And(b.Index(1))
				b.Store(private, slot, b.Load(shared, b.Index(threads-1).Sub(i), 1, nil), nil)
				y := b.Load(private, slot, 1, nil).Xor(b.Load(b.Table(elem, entries), i.Rem(b.Index(5)), 1, nil))
				b.Store(out, i, y.Xor(b.Load(out, i, 1, nil)), i.Ne(b.Index(9)))

				got, want := random(elem, threads+1), random(elem, threads+1)
				loaded := random(elem, threads)
				loaded.SetBits(7, 0)
				for i := range threads {
					if i != 9 {
						want.SetBits(i, want.Bits(i)^loaded.Bits(threads-1-i)^table.Bits(i%5))
					}
				}
				vulkantest.Open(t).Run(t, family, b.Finish(), 1, nil, x.Data, got.Data)
				if !bytes.Equal(got.Data, want.Data) {
					t.Errorf("got % x\nwant % x", got.Data, want.Data)
				}
			})
		}
	}
}

// Each vector goes through shared memory, and its lanes are reversed.
func TestVectors(t *testing.T) {
	types := []kernel.Type{{Elem: dtype.Bool, Lanes: 4}, {Elem: dtype.I8, Lanes: 2}, {Elem: dtype.I16, Lanes: 4}, {Elem: dtype.U64, Lanes: 2}}
	for _, family := range extremes {
		for _, vector := range types {
			t.Run(fmt.Sprint(family.Name, "/", vector), func(t *testing.T) {
				n := threads * vector.Lanes
				b, i := start(family)
				in, out, shared, at := b.Buffer(vector.Elem, true), b.Buffer(vector.Elem, false), b.Shared(vector.Elem, n), i.Mul(b.Index(vector.Lanes))
				b.Store(shared, at, b.Load(in, at, vector.Lanes, nil), nil)
				var lanes []*kernel.Value
				v := b.Load(shared, at, vector.Lanes, nil)
				for lane := range vector.Lanes {
					lanes = slices.Insert(lanes, 0, v.Extract(lane, 1))
				}
				b.Store(out, at, b.Assemble(lanes), nil)

				x, got := random(vector.Elem, n), literal.New(vector.Elem, n)
				vulkantest.Open(t).Run(t, family, b.Finish(), 1, nil, x.Data, got.Data)
				for i := range n {
					if from := i ^ (vector.Lanes - 1); got.Bits(i) != x.Bits(from) {
						t.Fatalf("element %d is %s, want %s", i, got.Format(i), x.Format(from))
					}
				}
			})
		}
	}
}

// Far more buffers than bindings, and more sizes than push constants.
func TestManyArguments(t *testing.T) {
	const inputs = 20
	for _, family := range vulkan.Families {
		t.Run(family.Name, func(t *testing.T) {
			b, i := start(family)
			want, sum := make([]int64, threads), b.Int(kernel.Index, 0)
			var data [][]byte
			var sizes []int64
			for k := range inputs {
				x := random([]dtype.Type{dtype.I8, dtype.I64}[k%2], threads+k)
				data, sizes = append(data, x.Data), append(sizes, int64(k-5)<<40+int64(k))
				sum = sum.Add(b.Load(b.Buffer(x.DType, true), i, 1, nil).Convert(dtype.I64)).Xor(b.WideSize(k))
				for i := range want {
					want[i] = (want[i] + x.Int(i)) ^ sizes[k]
				}
			}
			b.Store(b.Buffer(dtype.I64, false), i, sum, nil)
			got := literal.New(dtype.I64, threads)
			vulkantest.Open(t).Run(t, family, b.Finish(), 1, sizes, append(data, got.Data)...)
			if !bytes.Equal(got.Data, literal.Ints(dtype.I64, want, threads).Data) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

// The subgroups of a workgroup are numbered from 0, and each invocation is in one.
func TestSubgroups(t *testing.T) {
	b, i := start(subgroups)
	members, counts := b.Buffer(dtype.I32, false), b.Buffer(dtype.I32, false)
	size := b.Index(1).SubgroupFold(kernel.Add)
	b.Store(members, b.Builtin(kernel.Subgroup), size, b.Elect())
	b.Store(counts, i, b.Builtin(kernel.Subgroups), nil)
	sizes, count := literal.New(dtype.I32, threads), literal.New(dtype.I32, threads)
	vulkantest.Open(t).Run(t, subgroups, b.Finish(), 3, nil, sizes.Data, count.Data)
	total := int64(0)
	for k := range threads {
		if total += sizes.Int(k); (sizes.Int(k) > 0) != (int64(k) < count.Int(k)) {
			t.Fatalf("there are %d subgroups, and number %d has %d members", count.Int(k), k, sizes.Int(k))
		}
	}
	if total != threads {
		t.Errorf("the subgroups have %d members, want %d", total, threads)
	}
}
