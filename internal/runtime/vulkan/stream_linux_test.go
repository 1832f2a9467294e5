//go:build amd64 || arm64

package vulkan_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/testing/vulkantest"
)

func TestAWarmCallIsOneReplay(t *testing.T) {
	d := vulkantest.Open(t)
	e := load(t, d.Minimal, adder(t, baseline))
	must(t, addOnce(t, e, 1, 5))
	for command, want := range map[string]int{
		"vkBeginCommandBuffer": 0, "vkAllocateMemory": 0, "vkCreateComputePipelines": 0, "vkQueueSubmit": 1, "vkWaitForFences": 1,
	} {
		if got := count(d, command, func() { must(t, addOnce(t, e, 100+len(command), 5)) }); got != want {
			t.Errorf("%d calls of %s, want %d", got, command, want)
		}
	}
	if got := count(d, "vkBeginCommandBuffer", func() { must(t, addOnce(t, e, 1, 6)) }); got != 1 {
		t.Errorf("other sizes were recorded %d times", got)
	}
}

func TestOnlyConflictsGetBarriers(t *testing.T) {
	d := vulkantest.Open(t)
	weights := words(7, 4)
	e := load(t, d.Minimal, adder(t, baseline), weights)
	w := e.Constant(0)
	const always = 2 // at the start, and for the host
	for name, test := range map[string]struct {
		barriers int
		body     func(c *call)
	}{
		"independent":       {0, func(c *call) { c.plus(&w, 1); c.plus(&w, 2); c.plus(&w, 3) }},
		"read after write":  {1, func(c *call) { x, y := c.plus(&w, 1), c.plus(&w, 2); c.plus(x, 1); c.plus(y, 1) }},
		"write after write": {1, func(c *call) { c.Free(c.plus(&w, 1)); c.plus(&w, 4) }},
		"write after read":  {2, func(c *call) { x := c.plus(&w, 1); c.plus(x, 5); c.Free(x); c.plus(&w, 6) }},
	} {
		if got := count(d, "vkCmdPipelineBarrier", func() { must(t, do(t, e, test.body)) }) - always; got != test.barriers {
			t.Errorf("%s: %d barriers, want %d", name, got, test.barriers)
		}
	}
}

// A loop that reads nothing goes to the device in runs, which repeat.
func TestALongLoop(t *testing.T) {
	const steps = 1500
	d := vulkantest.Open(t)
	e, got := load(t, d.Minimal, adder(t, baseline)), words(0, 2)
	recorded := count(d, "vkBeginCommandBuffer", func() {
		must(t, do(t, e, func(c *call) {
			x := c.input(words(0, 2))
			for range steps {
				next := c.plus(x, 2)
				c.Free(x)
				x = next
			}
			c.read(got, x)
		}))
	})
	if wantWords(t, got, 2*steps); recorded != 3 {
		t.Errorf("%d command buffers, want a first, a last and one for all between", recorded)
	}
}

func TestOldRecordingsAreForgotten(t *testing.T) {
	d := vulkantest.Open(t)
	e := load(t, d.Minimal, adder(t, baseline))
	for n := range 150 {
		must(t, addOnce(t, e, 0, n))
	}
	if live := liveObjects(d)["CommandPool"]; live > 64 {
		t.Errorf("%d command buffers are kept", live)
	}
}

func TestSizesThatNeverRepeatMakeNoNewObjects(t *testing.T) {
	d := vulkantest.Open(t)
	e, n := load(t, d.Minimal, adder(t, baseline)), 0
	step := func() {
		n++
		must(t, addOnce(t, e, 0, n))
	}
	for range 64 {
		step()
	}
	for command, want := range map[string]int{
		"vkBeginCommandBuffer": 1, "vkCreateCommandPool": 0, "vkCreateDescriptorPool": 0, "vkCreateFence": 0, "vkAllocateMemory": 0,
	} {
		if got := count(d, command, step); got != want {
			t.Errorf("%d calls of %s, want %d", got, command, want)
		}
	}
	got := words(0, 3) // A longer run needs more than the recording that it replaces has.
	must(t, do(t, e, func(c *call) { c.read(got, c.plus(c.plus(c.plus(c.input(got), 1), 2), 3)) }))
	wantWords(t, got, 6)
}

func TestMoreGroupsThanTheDeviceHas(t *testing.T) {
	d := vulkantest.Open(t)
	got := words(0, 70_000)
	must(t, do(t, load(t, d.Minimal, adder(t, baseline)), func(c *call) { c.read(got, c.plus(c.input(got), 9)) }))
	wantWords(t, got, 9)
}

func TestABufferBeyondTheRange(t *testing.T) {
	const last = 1 << 25 // the first element past 128 MiB
	d, got := vulkantest.Open(t), words(0, 1)
	body := func(c *call) {
		in, out := c.alloc(4*last+4), c.alloc(4*last+4)
		tail := func(b *hal.Buffer) *hal.Buffer {
			return &hal.Buffer{Size: 4, Block: b.Block, Offset: b.Offset + 4*last, Memory: b.Memory}
		}
		c.try(func() error { return c.Write(tail(in), words(40, 1)) })
		c.dispatch(in, out, 1, 2, last, last+1)
		c.read(got, tail(out))
	}
	wantError(t, do(t, load(t, d.Minimal, adder(t, baseline)), body), "kernel add needs a buffer of 134217744 bytes", "at most 134217728")
	must(t, do(t, load(t, d.Full, adder(t, addressed)), body))
	wantWords(t, got, 42)
}

func TestABufferBeyondFourGiB(t *testing.T) {
	wantError(t, do(t, load(t, vulkantest.Open(t).Full, adder(t, addressed)), func(c *call) {
		in := *c.alloc(4)
		in.Size = 1<<32 + 4 // which Mesa cannot allocate, though a GPU can
		c.dispatch(&in, c.alloc(4), 1, 0, 0, 1)
	}), "kernel add needs a buffer of 4294967300 bytes", "at most 4 GiB")
}

func TestLoopsThatAreCutShortAreAnError(t *testing.T) {
	d := vulkantest.Open(t)
	for _, e := range []hal.Executable{load(t, d.Minimal, adder(t, baseline)), load(t, d.Full, adder(t, addressed))} {
		for _, n := range []int{70_000, 60_000} {
			got := words(0, n)
			err := do(t, e, func(c *call) {
				out := c.alloc(len(got))
				c.dispatch(c.input(got), out, 1, 1, 0, int64(n))
				c.read(got, out)
			})
			if err != nil && n > 65_535 {
				wantError(t, err, "kernel add loops more than 65,535 times")
				continue
			}
			must(t, err)
			wantWords(t, got, 1) // which a Mesa without the limit also gets for the longer loop
		}
	}
}

func TestBuffersOutliveExecutables(t *testing.T) {
	const n = 9 << 20 // more than one piece of staging memory
	d := vulkantest.Open(t)
	var kept hal.Buffer
	must(t, d.Minimal.Allocate(&kept, 4*n))
	must(t, d.Minimal.Upload(&kept, words(3, n)))
	e, err := d.Minimal.Load(adder(t, baseline), nil, hal.Options{})
	must(t, err)
	must(t, do(t, e, func(c *call) { c.dispatch(c.input(words(0, 4)), &kept, 1, 100, 0, 4) }))
	must(t, e.Close())

	got := make([]byte, 4*n)
	must(t, d.Minimal.Download(got, &kept))
	wantWords(t, got[:16], 100)
	wantWords(t, got[16:], 3+4)
	d.Minimal.Release(&kept)
	wantNoObjects(t, d)
}

func TestConcurrentCalls(t *testing.T) {
	e := load(t, vulkantest.Open(t).Full, adder(t, addressed))
	var group sync.WaitGroup
	for caller := range 4 {
		group.Go(func() {
			for i := range 10 {
				if err := addOnce(t, e, 100*caller+i, i%2); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
}

func TestTime(t *testing.T) {
	got := words(0, 1000)
	must(t, do(t, load(t, vulkantest.Open(t).Minimal, adder(t, baseline)), func(c *call) {
		out := c.alloc(len(got))
		elapsed, err := c.Time(t.Context(), 0, []*hal.Buffer{c.input(got), out}, []int64{8, 0, 1000}, 10)
		if err != nil || elapsed <= 0 {
			t.Errorf("the dispatch took %v: %v", elapsed, err)
		}
		c.read(got, out)
	}))
	wantWords(t, got, 8)
}

func TestACancelledCallLeavesNothingBehind(t *testing.T) {
	e := load(t, vulkantest.Open(t).Minimal, adder(t, baseline))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	untouched := words(1, 3)
	err := do(t, e, func(c *call) {
		x := c.plus(c.input(words(50, 3)), 1)
		c.read(untouched, x)
		c.err = c.Dispatch(ctx, 0, []*hal.Buffer{x, c.alloc(12)}, []int64{0, 0, 3}, 1)
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	must(t, addOnce(t, e, 1, 2))
	wantWords(t, untouched, 1)
}
