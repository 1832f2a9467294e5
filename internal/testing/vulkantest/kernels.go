package vulkantest

import (
	"testing"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/target/vulkan"
)

// Program compiles kernels, which each take so many sizes, for one family.
func Program(t testing.TB, family vulkan.Family, sizes int, kernels ...*kernel.Func) *format.Program {
	t.Helper()
	program := &format.Program{Target: "vulkan"}
	var shaders []*vulkan.Shader
	for _, k := range kernels {
		shader, err := family.Compile(k, nil)
		must(t, err)
		shaders, program.Kernels = append(shaders, shader), append(program.Kernels, format.Kernel{Name: k.Name, Buffers: len(k.Buffers), Sizes: sizes})
	}
	program.Variants = []format.Variant{family.Variant(shaders)}
	return program
}

// Run dispatches a kernel once, on the least device that can run it. The buffers that it writes are read back.
func (d *Devices) Run(t testing.TB, family vulkan.Family, k *kernel.Func, groups int, sizes []int64, data ...[]byte) {
	t.Helper()
	program := Program(t, family, len(sizes), k)
	executable, err := d.For(t, &program.Variants[0]).Load(program, nil, hal.Options{})
	must(t, err)
	defer executable.Close()
	stream, err := executable.Begin()
	must(t, err)
	defer stream.End()

	buffers := make([]*hal.Buffer, len(data))
	for i := range buffers {
		buffers[i] = new(hal.Buffer)
		must(t, stream.Input(buffers[i], data[i]))
	}
	must(t, stream.Dispatch(t.Context(), 0, buffers, sizes, int64(groups)))
	for i, m := range k.Buffers {
		if !m.ReadOnly {
			must(t, stream.Read(data[i], buffers[i]))
		}
	}
	must(t, stream.Wait())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
