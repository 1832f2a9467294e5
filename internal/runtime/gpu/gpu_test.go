package gpu

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/hal"
)

// A card hands out so many bytes.
type card struct{ free, made int }

func (c *card) source() Source {
	return Source{
		Align: 256, MinBlock: 4096,
		New: func(size int) (any, []byte, error) {
			if size > c.free {
				return nil, nil, errkind.ErrOutOfMemory
			}
			c.free, c.made = c.free-size, c.made+1
			return size, make([]byte, size), nil
		},
		Delete: func(size any) { c.free += size.(int) },
	}
}

// exercise allocates and frees as a call does, checks that no buffers overlap, and returns where they were.
func exercise(t *testing.T, p *Pool, seed uint64) (places [][2]int) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	var live []hal.Buffer
	for range 200 {
		if len(live) > random.IntN(10) {
			i := random.IntN(len(live))
			p.Free(&live[i])
			live = slices.Delete(live, i, i+1)
			continue
		}
		var b hal.Buffer
		size := random.IntN(1 << random.IntN(15))
		if err := p.Alloc(&b, size); err != nil {
			t.Fatal(err)
		}
		overlaps := func(a hal.Buffer) bool {
			return a.Block == b.Block && a.Offset <= b.Offset+max(b.Size-1, 0) && b.Offset <= a.Offset+max(a.Size-1, 0)
		}
		if b.Size != size || len(b.Host) != size || b.Offset%p.Align != 0 || slices.ContainsFunc(live, overlaps) {
			t.Fatalf("%d bytes went to block %d at %d", size, b.Block, b.Offset)
		}
		live, places = append(live, b), append(places, [2]int{b.Block, b.Offset})
	}
	p.Reset()
	return places
}

func TestPoolSettlesAndRepeatsItself(t *testing.T) {
	const size = 1 << 20
	c := card{free: size}
	p := Pool{Source: c.source()}
	for seed := range uint64(100) {
		for range 3 {
			exercise(t, &p, seed)
		}
		made := c.made
		if !slices.Equal(exercise(t, &p, seed), exercise(t, &p, seed)) || c.made != made {
			t.Fatalf("seed %d: the same call went to other places", seed)
		}
	}
	if p.Close(); c.free != size {
		t.Errorf("%d bytes are lost", size-c.free)
	}
}

func TestPoolMakesRoomButKeepsWhatQueuedWorkUses(t *testing.T) {
	c := card{free: 10_240}
	p := Pool{Source: c.source()}
	var b hal.Buffer
	if err := p.Alloc(&b, 5000); err != nil {
		t.Fatal(err)
	}
	if p.Free(&b); p.Alloc(&b, 10_000) == nil {
		t.Error("a block went while the device could still be using it")
	}
	p.Reset()
	if err := p.Alloc(&b, 10_000); err != nil {
		t.Error(err)
	}
}

func TestHeapFollowsAGrowingTensor(t *testing.T) {
	const size = 1 << 18
	c := card{free: size}
	h := NewHeap(c.source())
	var old, next hal.Buffer
	if err := h.Allocate(&old, 0); err != nil {
		t.Fatal(err)
	}
	for bytes := 100; bytes < 100_000; bytes += 100 {
		if err := h.Allocate(&next, bytes); err != nil {
			t.Fatalf("at %d bytes: %v", bytes, err)
		}
		h.Release(&old)
		old = next
	}
	if h.Trim(); c.made > 100 || c.free == size {
		t.Errorf("it made %d blocks, and holds %d bytes", c.made, size-c.free)
	}
	h.Release(&old)
	if h.Trim(); c.free != size {
		t.Errorf("%d bytes are lost", size-c.free)
	}
}

func TestRunsAreRecognised(t *testing.T) {
	discarded := 0
	replays := Replays[int]{Limit: 6, Discard: func(*int) { discarded++ }}
	var r Run
	find := func(kernel int, b hal.Buffer, size, work int64) int {
		r.Reset()
		r.Copy(&b, &hal.Buffer{Block: 9}, 4)
		r.Dispatch(kernel, []*hal.Buffer{&b}, []int64{size}, work)
		_, times := replays.Find(&r)
		return times
	}
	var b hal.Buffer
	got := []int{
		find(0, b, 1, 1), find(1, b, 1, 1), find(0, b, 2, 1), find(0, b, 1, 2), find(0, b, 1, 1),
		find(0, hal.Buffer{Block: 1}, 1, 1), find(0, hal.Buffer{Offset: 1}, 1, 1), find(0, hal.Buffer{Size: 1}, 1, 1),
		find(0, b, 1, 1), find(1, b, 1, 1),
	}
	if want := []int{0, 0, 0, 0, 1, 0, 0, 0, 2, 0}; !slices.Equal(got, want) || discarded != 2 {
		t.Errorf("found them %v times, want %v; %d were discarded", got, want, discarded)
	}
	commands := slices.Collect(r.All())
	if len(commands) != 2 || commands[0].Kernel != Copy || len(commands[0].Buffers) != 2 || !slices.Equal(commands[1].Sizes, []int64{1}) {
		t.Errorf("the run holds %v", commands)
	}
	if n := testing.AllocsPerRun(10, func() { find(1, b, 1, 1) }); n != 0 {
		t.Errorf("a known run takes %v allocations", n)
	}
}
