package maths_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/target/vulkan"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

var allOfVulkan = flag.Bool("vulkan", false, "try every type on Vulkan, and not only on its baseline")

var baseline = vulkan.Families[len(vulkan.Families)-1]

// mapOn applies a function to each element, on one family of Vulkan devices.
func mapOn(t *testing.T, family vulkan.Family, to dtype.Type, f func(args ...*kernel.Value) *kernel.Value, args ...*literal.Tensor) *literal.Tensor {
	t.Helper()
	b, result := kernel.NewGPUBuilder("map", family.Features(), family.Threads), literal.New(to, args[0].Len())
	var data [][]byte
	i := b.Builtin(kernel.Part).Mul(b.Index(family.Threads)).Add(b.Builtin(kernel.Thread))
	b.If(i.Lt(b.Size(0)), func() {
		var elements []*kernel.Value
		for _, x := range args {
			data, elements = append(data, x.Data), append(elements, b.Load(b.Buffer(kernel.Storage(x.DType), true), i, 1, nil))
		}
		b.Store(b.Buffer(kernel.Storage(to), false), i, f(elements...), nil)
	}, nil)
	vulkantest.Open(t).Run(t, family, b.Finish(), result.Len()/family.Threads+1, []int64{int64(result.Len())}, append(data, result.Data)...)
	return result
}

// onVulkan tests the family that has only integers of 32 bits, and perhaps that which has all.
func onVulkan(t *testing.T, test func(t *testing.T, run func(operation, ...*literal.Tensor) *literal.Tensor)) {
	t.Helper()
	families := []vulkan.Family{baseline}
	if *allOfVulkan {
		families = append(families, vulkan.Families[0])
	}
	for _, family := range families {
		t.Run("vulkan-"+family.Name, func(t *testing.T) {
			test(t, func(o operation, args ...*literal.Tensor) *literal.Tensor {
				return mapOn(t, family, o.to, func(x ...*kernel.Value) *kernel.Value { return maths.Apply(o.op, o.to, o.from, x...) }, args...)
			})
		})
	}
}

func TestExactOpsOnVulkan(t *testing.T) {
	onVulkan(t, func(t *testing.T, run func(operation, ...*literal.Tensor) *literal.Tensor) {
		t.Helper()
		for _, o := range exactOperations() {
			if *allOfVulkan || slices.Contains([]dtype.Type{dtype.I8, dtype.I64, dtype.U64, dtype.F32}, o.from) {
				args := arguments(o.from, o.op.Arity(), 2003)
				o.requireExact(t, run(o, args...), args...)
			}
		}
	})
}

func TestConversionsOnVulkan(t *testing.T) {
	usual := []dtype.Type{dtype.I8, dtype.I64, dtype.U64, dtype.F32, dtype.F64}
	onVulkan(t, func(t *testing.T, run func(operation, ...*literal.Tensor) *literal.Tensor) {
		t.Helper()
		for _, o := range conversions() {
			if *allOfVulkan || slices.Contains(usual, o.from) && slices.Contains(usual, o.to) {
				x := conversionInputs(o.to, o.from)
				o.requireExact(t, run(o, x), x)
			}
		}
	})
}

func TestConversionsOfHalvesByTheDevice(t *testing.T) {
	for _, o := range conversions() {
		if o.from == dtype.F16 || o.to == dtype.F16 {
			x := conversionInputs(o.to, o.from)
			o.requireExact(t, mapOn(t, vulkan.Cooperative[0], o.to, func(x ...*kernel.Value) *kernel.Value { return maths.Apply(o.op, o.to, o.from, x...) }, x), x)
		}
	}
}

// A model in half precision casts its masks from integers, and must run where there is no F64.
func TestIntegersBecomeHalvesWithoutF64(t *testing.T) {
	b := kernel.NewBuilder("cast", kernel.Features{})
	maths.Apply(hlo.Convert, dtype.F16, dtype.I64, b.Size(0))
	for v := range b.Finish().Body.All() {
		if v.Type.Elem == dtype.F64 {
			t.Fatalf("the cast uses F64:\n%v", b.Finish())
		}
	}
}

// The software driver divides exactly, so the quotients that a GPU might give are made here.
func TestRoughQuotientsAreRefined(t *testing.T) {
	const n = 20_000
	q, x, y, r := literal.New(dtype.F32, n), literal.New(dtype.F32, n), literal.New(dtype.F32, n), rand.New(rand.NewPCG(5, 6))
	for i := range n {
		y.SetFloat(i, float64(1+r.IntN(4000)))
		if x.SetFloat(i, y.Float(i)*float64(1+r.IntN(4000))); i%2 == 1 {
			x.SetFloat(i, r.NormFloat64())
		}
		q.SetBits(i, dtype.F32.Encode(x.Float(i)/y.Float(i))+uint64(r.IntN(7)-3))
	}
	got := mapOn(t, baseline, dtype.F32, func(v ...*kernel.Value) *kernel.Value { return maths.RefineQuotient(v[0], v[1], v[2]) }, q, x, y)
	operation{hlo.Div, dtype.F32, dtype.F32}.requireExact(t, got, x, y)
}
