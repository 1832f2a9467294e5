package onnx

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// Of a large cache in host memory, only the pages with the keys that the step may see can be touched at all.
func TestAStepTouchesOnlyTheKeysThatItSees(t *testing.T) {
	const rows = 1 << 14
	for _, d := range decoders {
		if !strings.Contains(d.nodes, "GroupQuery") && !strings.Contains(d.nodes, "TensorScatter") {
			continue
		}
		d.inputs = strings.NewReplacer("[64,8]", "[8192,8]", ",2,8,", ",2,past,", ",2,16,", fmt.Sprintf(",2,%d,", rows)).Replace(d.inputs)
		t.Run(d.name, func(t *testing.T) {
			element, _ := dtype.Parse(d.floats)
			row := 16 * element.Size()
			// An eighth of one cache leaves room for the attention's scratch, which has a row for each segment of keys.
			f := d.load(t, "cpu", tenon.WithMemoryLimit(int64(2*rows*row/8)))
			page := mem.PageSize / row
			first, before := 0, 2*page
			if strings.Contains(d.nodes, "local_window_size") {
				first = page
			}
			var past []*tenon.Tensor
			for range 2 {
				memory := must(mem.Map(2 * rows * row))(t)
				defer func() { _ = mem.Unmap(memory) }()
				must(0, mem.Protect(memory, mem.None))(t)
				for head := range 2 {
					must(0, mem.Protect(memory[head*rows*row:][first*row:3*page*row], mem.ReadWrite))(t)
				}
				past = append(past, must(tenon.NewTensorFromBytes(tenon.DType(element), memory, 1, 2, rows, 16))(t))
			}
			for _, tokens := range []int{1, 9, 1} {
				step := feed{before, tokens, []int{0}, 1}
				y := step.zeros(f.Signature().Outputs[0], 0)
				outputs := append([]*tenon.Tensor{must(tenon.NewTensorFromBytes(tenon.DType(element), y.Data, y.Shape...))(t)}, past...)
				must(0, f.RunInto(t.Context(), outputs, slices.Concat(step.inputs(t, f), past)...))(t)
				before += tokens
				if values := past[1].Bytes()[(before-1)*row:]; slices.Max(values[:row]) == 0 || slices.Max(values[row:2*row]) != 0 {
					t.Errorf("the cache does not end after %d positions", before)
				}
			}
		})
	}
}

func TestAStateTakesTheMemoryThatItFills(t *testing.T) {
	resident := func() int {
		return must(strconv.Atoi(strings.Fields(string(must(os.ReadFile("/proc/self/statm"))(t)))[1]))(t) * mem.PageSize
	}
	for _, d := range decoders {
		if !d.appends {
			continue
		}
		t.Run(d.name, func(t *testing.T) {
			const rows, most = 1 << 21, 32 << 20 // The keys and values of a state could take 256 MB or more.
			f, before := d.load(t, "cpu", tenon.WithMemoryLimit(64<<10)), resident()
			state := must(f.NewState(tenon.StateOptions{Capacity: rows}))(t)
			defer state.Release()
			for i := range 8 {
				must(state.Run(t.Context(), feed{8 * i, 8, []int{0}, 1}.inputs(t, f)...))(t)
			}
			defer must(state.Clone())(t).Release()
			if growth := resident() - before; growth > most {
				t.Errorf("two states of 64 positions take %d bytes", growth)
			}
		})
	}
}

// A step that copied or widened a long cache would be over the memory limit.
func TestAStepMakesNoCopyOfTheCache(t *testing.T) {
	const filled, chunk = 4096, 16
	for _, d := range decoders {
		if !d.appends {
			continue
		}
		d.inputs = strings.ReplaceAll(d.inputs, "[64,8]", "[4096,8]")
		t.Run(d.name, func(t *testing.T) {
			f := d.load(t, "cpu", tenon.WithMemoryLimit(filled*2*16*2*3/4))
			state := must(f.NewState(tenon.StateOptions{Capacity: filled}))(t)
			defer state.Release()
			for state.Len() < filled {
				must(state.Run(t.Context(), feed{state.Len(), min(chunk, max((filled-state.Len())/2, 1)), []int{0}, 1}.inputs(t, f)...))(t)
			}
		})
	}
}
