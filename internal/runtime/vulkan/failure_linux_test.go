//go:build amd64 || arm64

package vulkan_test

import (
	"errors"
	"flag"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/vulkan/vk"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

var runEvery = flag.Int("run-every", 50, "of a thousand loads, one in so many compiles its kernel and runs it")

func TestAThousandLoadsLeakNothing(t *testing.T) {
	d := vulkantest.Open(t)
	program := adder(t, baseline)
	for i := range 1000 {
		e, err := d.Minimal.Load(program, [][]byte{words(i, 100)}, hal.Options{})
		must(t, err)
		if i%*runEvery == 0 {
			must(t, addOnce(t, e, i, 1))
		}
		must(t, e.Close())
	}
	wantNoObjects(t, d)
}

func wantKind(t *testing.T, err, kind error) {
	t.Helper()
	for _, k := range []error{errkind.ErrOutOfMemory, errkind.ErrDeviceLost} {
		if errors.Is(err, k) != errors.Is(kind, k) {
			t.Errorf("got the error %v, want only the kind %q", err, kind)
		}
	}
}

// Whichever command runs out of memory, the error says so, nothing leaks, and the next try works.
func TestExhaustedMemory(t *testing.T) {
	d := vulkantest.Open(t)
	program := adder(t, baseline)
	for _, command := range []string{
		"vkCreateBuffer", "vkAllocateMemory", "vkCreateShaderModule", "vkCreateComputePipelines", "vkCreateDescriptorSetLayout",
		"vkCreateDescriptorPool", "vkCreateCommandPool", "vkCreateFence",
	} {
		e, err := d.Minimal.Load(program, nil, hal.Options{})
		must(t, err)
		restore := d.Fail(t, command, vk.ErrOutOfDeviceMemory)
		err = addOnce(t, e, 1, 2)
		wantError(t, err, "out of device memory", command)
		wantKind(t, err, errkind.ErrOutOfMemory)
		restore()
		must(t, addOnce(t, e, 3, 4))
		must(t, e.Close())
		wantNoObjects(t, d)
	}

	wantError(t, d.Minimal.Allocate(new(hal.Buffer), 1<<30+1), "out of device memory", "at most 1073741824 bytes")
	d.Fail(t, "vkAllocateMemory", vk.ErrOutOfDeviceMemory)
	_, err := d.Minimal.Load(program, [][]byte{words(0, 1)}, hal.Options{})
	wantError(t, err, "cannot upload the weights", "out of device memory")
	wantNoObjects(t, d)
}

func TestALostDevice(t *testing.T) {
	d := vulkantest.Open(t)
	program := adder(t, baseline)
	e, err := d.Minimal.Load(program, nil, hal.Options{})
	must(t, err)
	restore := d.Fail(t, "vkQueueSubmit", vk.ErrDeviceLost)
	err = addOnce(t, e, 1, 2)
	wantError(t, err, "the device was lost", "load again")
	wantKind(t, err, errkind.ErrDeviceLost)
	restore()

	wantError(t, addOnce(t, e, 1, 2), "the device was lost")
	_, err = d.Minimal.Load(program, nil, hal.Options{})
	wantError(t, err, "the device was lost")
	wantKind(t, err, errkind.ErrDeviceLost)
	must(t, e.Close())
	wantNoObjects(t, d)
	must(t, addOnce(t, load(t, d.Minimal, program), 1, 2))
}

func TestF64IsRefusedAndNotNarrowed(t *testing.T) {
	b := kernel.NewGPUBuilder("double", baseline.Features(), 1)
	m := b.Buffer(dtype.F64, false)
	b.Store(m, b.Index(0), b.Load(m, b.Index(0), 1, nil).Neg(), nil)
	_, err := vulkantest.Open(t).Minimal.Load(vulkantest.Program(t, baseline, 0, b.Finish()), nil, hal.Options{})
	wantError(t, err, "the model computes in f64, and minimal lacks shaderFloat64")
}

func TestChoose(t *testing.T) {
	d := vulkantest.Open(t)
	variants := []format.Variant{
		{Name: "future", Features: []string{"shaderInt128"}},
		{Name: "large", Features: []string{"maxComputeWorkGroupInvocations>=256"}},
		{Name: "small", Features: []string{"maxComputeWorkGroupInvocations>=128"}},
	}
	for device, want := range map[hal.Device]string{d.Full: "large", d.Minimal: "small"} {
		if got, err := device.Choose(variants); err != nil || got.Name != want {
			t.Errorf("%s chose %v, %v; want %s", device.Info().Name, got, err, want)
		}
	}
	_, err := d.Minimal.Choose(variants[:2])
	wantError(t, err, "needs maxComputeWorkGroupInvocations>=256, which minimal lacks")
}

func TestADamagedShader(t *testing.T) {
	d := vulkantest.Open(t)
	for want, damage := range map[string]func(p *format.Program){
		"not well-formed":            func(p *format.Program) { p.Variants[0].Executables[0].Code[0] = 0 },
		"not that of kernel another": func(p *format.Program) { p.Kernels[0].Name = "another" },
		`asks for "out1"`:            func(p *format.Program) { p.Kernels[0].Buffers = 1 },
	} {
		program := adder(t, baseline)
		damage(program)
		wantError(t, addOnce(t, load(t, d.Minimal, program), 1, 2), want)
	}
}
