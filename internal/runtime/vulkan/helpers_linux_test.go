//go:build amd64 || arm64

package vulkan_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/target/vulkan"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

var addressed, baseline = vulkan.Families[0], vulkan.Families[len(vulkan.Families)-1]

// adder returns a program whose kernel stores its input plus its first size, for the elements from its second size to
// its third. Each workgroup has one invocation.
func adder(t *testing.T, family vulkan.Family) *format.Program {
	t.Helper()
	b := kernel.NewGPUBuilder("add", family.Features(), 1)
	in, out := b.Buffer(dtype.I32, true), b.Buffer(dtype.I32, false)
	b.Stride(b.Builtin(kernel.Part).Add(b.Size(1)), b.Size(2), b.Builtin(kernel.Parts), func(i *kernel.Value) {
		b.Store(out, i, b.Load(in, i, 1, nil).Add(b.Size(0)), nil)
	})
	return vulkantest.Program(t, family, 3, b.Finish())
}

func load(t *testing.T, d hal.Device, p *format.Program, constants ...[]byte) hal.Executable {
	t.Helper()
	e, err := d.Load(p, constants, hal.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

// A call is a stream of an adder that keeps its first error.
type call struct {
	hal.Stream
	t   *testing.T
	err error
}

// do makes a call, and waits for it.
func do(t *testing.T, e hal.Executable, body func(c *call)) error {
	t.Helper()
	s, err := e.Begin()
	if err != nil {
		return err
	}
	defer s.End()
	c := &call{Stream: s, t: t}
	body(c)
	c.try(s.Wait)
	return c.err
}

func (c *call) try(step func() error) {
	if c.err == nil {
		c.err = step()
	}
}

func (c *call) alloc(size int) *hal.Buffer {
	b := new(hal.Buffer)
	c.try(func() error { return c.Alloc(b, size) })
	return b
}

func (c *call) input(data []byte) *hal.Buffer {
	b := new(hal.Buffer)
	c.try(func() error { return c.Input(b, data) })
	return b
}

func (c *call) read(host []byte, b *hal.Buffer) { c.try(func() error { return c.Read(host, b) }) }

func (c *call) dispatch(in, out *hal.Buffer, groups int, sizes ...int64) {
	c.try(func() error { return c.Dispatch(c.t.Context(), 0, []*hal.Buffer{in, out}, sizes, int64(groups)) })
}

// plus returns a new buffer with n added to each element.
func (c *call) plus(in *hal.Buffer, n int) *hal.Buffer {
	out := c.alloc(in.Size)
	c.dispatch(in, out, in.Size/4, int64(n), 0, int64(in.Size/4))
	return out
}

// addOnce checks one whole call.
func addOnce(t *testing.T, e hal.Executable, x, n int) error {
	t.Helper()
	got := words(0, 3)
	err := do(t, e, func(c *call) { c.read(got, c.plus(c.input(words(x, 3)), n)) })
	if err == nil {
		wantWords(t, got, x+n)
	}
	return err
}

// words returns count numbers, from first on.
func words(first, count int) (data []byte) {
	data = make([]byte, 0, 4*count)
	for i := range count {
		data = binary.LittleEndian.AppendUint32(data, uint32(first+i))
	}
	return data
}

func wantWords(t *testing.T, got []byte, first int) {
	t.Helper()
	if !slices.Equal(got, words(first, len(got)/4)) {
		t.Errorf("got % x..., want the %d words from %#x on", got[:min(len(got), 16)], len(got)/4, first)
	}
}

// count returns how often a command reaches the minimal device during f.
func count(d *vulkantest.Devices, command string, f func()) int {
	before := d.Calls(command)
	f()
	return d.Calls(command) - before
}

// liveObjects counts those of the minimal device, by kind.
func liveObjects(d *vulkantest.Devices) map[string]int {
	live := map[string]int{
		"Memory":   d.Calls("vkAllocateMemory") - d.Calls("vkFreeMemory"),
		"Pipeline": d.Calls("vkCreateComputePipelines") - d.Calls("vkDestroyPipeline"),
	}
	for _, kind := range strings.Fields("Buffer ShaderModule PipelineLayout DescriptorSetLayout DescriptorPool CommandPool Fence QueryPool") {
		live[kind] = d.Calls("vkCreate"+kind) - d.Calls("vkDestroy"+kind)
	}
	return live
}

func wantNoObjects(t *testing.T, d *vulkantest.Devices) {
	t.Helper()
	for kind, n := range liveObjects(d) {
		if n != 0 {
			t.Errorf("%d objects of the kind %s are left", n, kind)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
