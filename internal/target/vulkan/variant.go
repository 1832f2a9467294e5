package vulkan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/target/spirv"
	"github.com/tenon/tenon/internal/target/vulkan/widths"
)

// Family is the devices that one variant is for: it says the most that a shader may use. A variant names only what
// its shaders do use.
type Family struct {
	Name                   string
	Threads, SharedBytes   int
	Subgroups, Cooperative bool
	Halves                 bool // the device converts between F16 and F32
	Widths                 widths.Device
	Bindings               int // of storage buffers, or 0 if buffers are passed by their addresses
}

// Families has the best first. The last needs nothing that the specification leaves optional, unless a kernel has F64.
var Families = []Family{
	{Name: "addressed", Threads: 256, SharedBytes: 32 << 10, Subgroups: true, Widths: widths.Device{Int64: true, NarrowStorage: true}},
	{Name: "subgroups", Threads: 256, SharedBytes: 32 << 10, Subgroups: true, Bindings: 16},
	{Name: "baseline", Threads: spv.Minimums[spv.Invocations], SharedBytes: spv.Minimums[spv.SharedMemory], Bindings: spv.Minimums[spv.StorageBuffers]},
}

// Cooperative has a program of its own, before that of the Families, in a module that multiplies halves. Only it rounds factors to them.
var Cooperative = []Family{
	{Name: "cooperative-f16", Threads: 256, SharedBytes: 32 << 10, Subgroups: true, Cooperative: true, Halves: true, Widths: Families[0].Widths},
	{Name: "cooperative", Threads: 256, SharedBytes: 32 << 10, Subgroups: true, Cooperative: true, Widths: Families[0].Widths},
}

// Features returns the optional ops that the family's kernels may have. The others cannot be relied on: GLSL's Fma need
// not be fused, and Mesa 22 gets RoundEven of F64 wrong.
func (f Family) Features() kernel.Features {
	return kernel.Features{LooseFMA: true, RoughDiv: true, Subgroups: f.Subgroups, Cooperative: f.Cooperative, Half: f.Halves}
}

// Shader is a compiled kernel.
type Shader struct {
	Adjusted *kernel.Func
	Code     []byte
	needs    map[string]int // a 1 for each feature, and the least value of each limit
}

// Compile translates a kernel. It is told roughly how many bytes each buffer has, or nil.
func (f Family) Compile(k *kernel.Func, bufferBytes []float64) (*Shader, error) {
	k = widths.Adjust(k, f.Widths)
	module, err := spirv.Emit(k, spirv.Options{Addressed: f.Bindings == 0, Gathered: f.gathered(k, bufferBytes)})
	if err != nil {
		return nil, err
	}
	layout, err := module.Reflect(k.Name, len(k.Buffers), math.MaxInt)
	if err != nil {
		return nil, err
	}
	needs := map[string]int{spv.Invocations: k.Threads, spv.StorageBuffers: layout.StorageBuffers()}
	for _, m := range k.Locals {
		if m.Shared {
			needs[spv.SharedMemory] += m.Len * m.Elem.Size()
		}
	}
	for _, capability := range layout.Capabilities {
		if feature, optional := spv.Features[capability]; optional {
			needs[feature] = 1
		}
	}
	return &Shader{k, module.Encode(), needs}, nil
}

// gathered chooses the inputs that share a binding, where there are too few. The driver copies them for each
// dispatch, so they are the smallest.
func (f Family) gathered(k *kernel.Func, bufferBytes []float64) (inputs []int) {
	if f.Bindings == 0 || len(k.Buffers) <= f.Bindings {
		return nil
	}
	for i, m := range k.Buffers {
		if m.ReadOnly {
			inputs = append(inputs, i)
		}
	}
	if bufferBytes != nil {
		slices.SortStableFunc(inputs, func(i, j int) int { return cmp.Compare(bufferBytes[i], bufferBytes[j]) })
	}
	return inputs[:min(len(k.Buffers)-f.Bindings+1, len(inputs))]
}

// Variant holds a shader for each of a program's kernels.
func (f Family) Variant(shaders []*Shader) format.Variant {
	v, needs := format.Variant{Name: f.Name}, map[string]int{}
	if f.Cooperative { // even if no shader has a tile, so that other devices do not round for nothing
		needs[spv.CooperativeMatrix] = 1
	}
	if f.Halves {
		needs[spv.ExactFloat16] = 1
	}
	for i, s := range shaders {
		v.Executables = append(v.Executables, format.Executable{Code: s.Code, Kernels: []int{i}})
		for name, value := range s.needs {
			needs[name] = max(needs[name], value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		if least, isLimit := spv.Minimums[name]; !isLimit {
			v.Features = append(v.Features, name)
		} else if needs[name] > least {
			v.Features = append(v.Features, spv.AtLeast(name, needs[name]))
		}
	}
	return v
}
