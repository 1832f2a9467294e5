package vulkan

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/format/spv"
	"github.com/tenon/tenon/internal/runtime/gpu"
	"github.com/tenon/tenon/internal/runtime/mem"
	"github.com/tenon/tenon/internal/runtime/vulkan/vk"
)

// A recording is a run as a command buffer. The zero value has nothing.
type recording struct {
	*vk.Commands
	mapped  *vk.Block // for the bindings spv.Arguments and spv.Overrun, if there are any
	watches []watch
}

// A watch is the word in which a dispatch reports that a loop was cut short.
type watch struct {
	word   []byte
	kernel string
}

func (r *recording) close() {
	if r.Commands != nil {
		r.Close()
	}
	if r.mapped != nil {
		r.mapped.Close()
	}
	*r = recording{}
}

func (r *recording) wait() error {
	err := r.Wait()
	for _, w := range r.watches {
		if w.word[0] != 0 && err == nil {
			err = fmt.Errorf("kernel %s loops more than 65,535 times, at which Mesa's software driver stops it: use smaller tensors, a GPU or the CPU", w.kernel)
		}
		w.word[0] = 0
	}
	return err
}

// A recorder writes one recording.
type recorder struct {
	*stream
	*recording
	used    int      // bytes of the mapped memory
	pending []access // since the last barrier
}

// An access is memory that a command reads or writes.
type access struct {
	vk.Range
	writes bool
}

func (a access) conflicts(b access) bool {
	return (a.writes || b.writes) && a.Block == b.Block && a.Offset < b.Offset+b.Size && b.Offset < a.Offset+a.Size
}

// record writes the stream's run, with timestamps around it if it is timed. It reuses what the recording has from an earlier run.
func (s *stream) record(into *recording, timed bool) (err error) {
	r := &recorder{stream: s, recording: into}
	room, bytes := r.measure()
	if r.mapped != nil && len(r.mapped.Host) < bytes {
		r.mapped.Close()
		r.mapped = nil
	}
	if r.mapped == nil && bytes > 0 {
		if r.mapped, err = s.NewBlock(bytes, true); err != nil {
			return err
		}
	}
	if r.Commands == nil {
		if r.Commands, err = s.NewCommands(); err != nil {
			return err
		}
	}
	if err := r.Begin(room); err != nil {
		return err
	}
	r.watches = r.watches[:0]
	// What came before differs from one replay to the next.
	r.Barrier()
	if timed {
		if err := r.StartClock(); err != nil {
			return err
		}
	}
	for c := range s.run.All() {
		if c.Kernel == gpu.Copy {
			r.copy(c)
		} else if err := r.dispatch(c); err != nil {
			return err
		}
	}
	return r.Commands.End()
}

func (r *recorder) pipelineOf(c *gpu.Command) *pipeline {
	return r.executable.kernels[c.Kernel].compiled.Load()
}

// measure returns what the run binds, and how much mapped memory that takes.
func (r *recorder) measure() (room vk.Room, bytes int) {
	for c := range r.run.All() {
		if c.Kernel == gpu.Copy || len(r.pipelineOf(c).Bindings) == 0 {
			continue
		}
		p := r.pipelineOf(c)
		room.Sets++
		room.StorageBuffers += len(p.Bindings)
		for _, o := range p.Bindings {
			bytes += r.mappedBytes(p, o)
		}
	}
	return room, bytes
}

// mappedBytes returns how much of the recording's mapped memory a binding takes.
func (r *recorder) mappedBytes(p *pipeline, o spv.Operand) int {
	switch o.Role {
	case spv.Arguments:
		return mem.RoundUp(4*len(p.Words), r.alignment)
	case spv.Overrun:
		return r.alignment
	}
	return 0
}

// order puts a barrier before a command only if it conflicts with one since the last.
func (r *recorder) order(accesses ...access) {
	if slices.ContainsFunc(accesses, func(a access) bool { return slices.ContainsFunc(r.pending, a.conflicts) }) {
		r.Barrier()
		r.pending = r.pending[:0]
	}
	r.pending = append(r.pending, accesses...)
}

func (r *recorder) copy(c *gpu.Command) {
	dst, src := extent(&c.Buffers[0]), extent(&c.Buffers[1])
	dst.Size, src.Size = int(c.Work), int(c.Work)
	r.order(access{dst, true}, access{src, false})
	r.Commands.Copy(dst, src)
}

func (r *recorder) dispatch(c *gpu.Command) error {
	p := r.pipelineOf(c)
	words, accesses := arguments(p, c)
	bindings := make([]vk.Range, len(p.Bindings))
	for i, o := range p.Bindings {
		size := r.mappedBytes(p, o)
		if size == 0 {
			bindings[i] = extent(&c.Buffers[bufferIndex(o, len(c.Buffers))])
			accesses = append(accesses, access{bindings[i], o.Role == spv.Out})
			continue
		}
		bindings[i] = vk.Range{Block: r.mapped, Offset: r.used, Size: size}
		data := r.mapped.Host[r.used:][:size]
		if r.used += size; o.Role == spv.Overrun {
			clear(data)
			r.watches = append(r.watches, watch{data, p.name})
		} else if _, err := binary.Encode(data, binary.LittleEndian, words); err != nil {
			return err
		}
	}
	if !p.Pushed() {
		words = nil
	}
	r.order(accesses...)
	return r.Commands.Dispatch(p.Pipeline, bindings, words, int(c.Work))
}

// arguments returns a dispatch's words, and the memory that it reaches through those that are addresses.
func arguments(p *pipeline, c *gpu.Command) (words []uint32, accesses []access) {
	gathered := 0
	for _, o := range p.Words {
		var n uint64
		switch {
		case o.Role == spv.Size:
			n = uint64(c.Sizes[o.Index])
		case p.Addressed():
			r := extent(&c.Buffers[o.Index])
			if n = r.Block.Address + uint64(r.Offset); !o.High {
				accesses = append(accesses, access{r, o.Role == spv.Out})
			}
		default:
			n, gathered = uint64(gathered), gathered+extent(&c.Buffers[o.Index]).Size
		}
		if o.High {
			n >>= 32
		}
		words = append(words, uint32(n))
	}
	return words, accesses
}
