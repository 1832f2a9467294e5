package cuda

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/testing/cudatest"
)

// addPTX adds a number to one word of a buffer for each thread.
const addPTX = `.version 7.8
.target sm_75
.address_size 64
.visible .entry add(.param .u64 words, .param .u64 n)
.reqntid 32, 1, 1
{
	.reg .b32 %r<3>;
	.reg .b64 %rd<3>;
	ld.param.u64 %rd0, [words];
	ld.param.u32 %r0, [n];
	mov.u32 %r1, %tid.x;
	mov.u32 %r2, %ctaid.x;
	mad.lo.s32 %r1, %r2, 32, %r1;
	mad.wide.u32 %rd1, %r1, 4, %rd0;
	ld.global.u32 %r2, [%rd1];
	add.s32 %r2, %r2, %r0;
	st.global.u32 [%rd1], %r2;
	ret;
}`

const blockBytes = 4 * 32

func program(ptx string, archs ...string) *format.Program {
	p := &format.Program{Target: "cuda", Kernels: []format.Kernel{{Name: "add", Buffers: 1, Sizes: 1}}}
	for _, arch := range archs {
		p.Variants = append(p.Variants, format.Variant{Name: arch, Arch: arch, Executables: format.Holding([]byte(ptx), 1)})
	}
	return p
}

// open lists the devices afresh, as the environment now describes them.
func open(t *testing.T) *device {
	t.Helper()
	cudatest.UseStandIn(t)
	devices, err := list(libraryName)
	must(t, err)
	return devices[len(devices)-1].(*device)
}

func load(t *testing.T, d *device, constants ...[]byte) hal.Executable {
	t.Helper()
	e, err := d.Load(program(addPTX, "sm_75"), constants, hal.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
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

func wantKind(t *testing.T, err, kind error) {
	t.Helper()
	for _, k := range []error{errkind.ErrOutOfMemory, errkind.ErrDeviceLost} {
		if errors.Is(err, k) != errors.Is(kind, k) {
			t.Errorf("got the error %v, want only the kind %q", err, kind)
		}
	}
}

// call runs f on a stream, and waits.
func call(e hal.Executable, f func(s hal.Stream) error) error {
	s, err := e.Begin()
	if err != nil {
		return err
	}
	defer s.End()
	if err := f(s); err != nil {
		return err
	}
	return s.Wait()
}

// addUp adds each of terms to a block of words in turn, and checks the sums.
func addUp(t *testing.T, e hal.Executable, terms ...int64) error {
	t.Helper()
	got, sum := make([]byte, blockBytes), int64(0)
	err := call(e, func(s hal.Stream) error {
		var b hal.Buffer
		err := s.Input(&b, make([]byte, blockBytes))
		for _, term := range terms {
			runtime.Gosched() // to go on from another thread
			sum, err = sum+term, errors.Join(err, s.Dispatch(t.Context(), 0, []*hal.Buffer{&b}, []int64{term}, 1))
		}
		return errors.Join(err, s.Read(got, &b))
	})
	if want := bytes.Repeat(binary.LittleEndian.AppendUint32(nil, uint32(sum)), 32); err == nil && !bytes.Equal(got, want) {
		return fmt.Errorf("the words are %v, want each to be %d", got, sum)
	}
	return err
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	return data
}

func TestCopiesOfEverySize(t *testing.T) {
	d := open(t)
	for _, size := range []int{0, 1, pieceSize + 1, stagingSize + pieceSize + 3} {
		data := randomBytes(size)
		e := load(t, d, nil, data)
		var kept, input, temporary hal.Buffer
		must(t, d.Allocate(&kept, size))
		got := [][]byte{make([]byte, size), make([]byte, size), make([]byte, size), make([]byte, size)}
		must(t, call(e, func(s hal.Stream) error {
			constant := e.Constant(1)
			return errors.Join(s.Input(&input, data), s.Alloc(&temporary, size), s.Copy(&temporary, &input), s.Copy(&kept, &constant),
				s.Read(got[0], &temporary), s.Write(&temporary, make([]byte, size)), s.Read(got[1], &constant))
		}))
		must(t, errors.Join(d.Download(got[2], &kept), d.Upload(&kept, make([]byte, size)), d.Upload(&kept, data), d.Download(got[3], &kept)))
		d.Release(&kept)
		for i := range got {
			if !bytes.Equal(got[i], data) {
				t.Errorf("copy %d of %d bytes differs", i, size)
			}
		}
	}
}

func TestARunIsReplayedAsAGraph(t *testing.T) {
	e := load(t, open(t))
	counters := []string{"launches", "graphs", "node_updates", "graph_launches", "waits"}
	for _, step := range []struct {
		terms []int64
		want  [5]int64
	}{
		{[]int64{1, 2, 3, 4}, [5]int64{4, 0, 0, 0, 1}},
		{[]int64{1, 2, 3, 4}, [5]int64{0, 1, 0, 1, 1}},
		{[]int64{1, 2, 3, 4}, [5]int64{0, 0, 0, 1, 1}},
		{[]int64{1, 7, 3, 5}, [5]int64{0, 0, 2, 1, 1}},
		{[]int64{1, 2, 3}, [5]int64{3, 0, 0, 0, 1}},
		{[]int64{1, 2, 3, 5}, [5]int64{0, 0, 1, 1, 1}},
		// The graph is updated while its last launch is still queued.
		{append(make([]int64, 3*longestRun-1), 9, 1), [5]int64{longestRun + 1, 1, 1, 2, 1}},
	} {
		for _, name := range counters {
			*cudatest.Counter(t, "standin_"+name) = 0
		}
		must(t, addUp(t, e, step.terms...))
		for i, name := range counters {
			if got := *cudatest.Counter(t, "standin_"+name); got != step.want[i] {
				t.Errorf("%d kernels: %d %s, want %d", len(step.terms), got, name, step.want[i])
			}
		}
	}
}

// stagedPTX gives each thread eight words. It copies four to dynamic shared memory, and sets the fifth to the first plus a number.
const stagedPTX = `.version 7.8
.target sm_80
.address_size 64
// launch add shared=65536 blocks=-1
.extern .shared .align 16 .b8 stage[];
.visible .entry add(.param .u64 words, .param .u64 n)
.reqntid 32, 1, 1
{
	.reg .b32 %r<3>;
	.reg .b64 %rd<3>;
	ld.param.u64 %rd0, [words];
	ld.param.u32 %r0, [n];
	mov.u32 %r1, %tid.x;
	mov.u32 %r2, %ctaid.x;
	mad.wide.u32 %rd0, %r2, 1024, %rd0;
	mov.u64 %rd2, stage;
	add.s64 %rd2, %rd2, 65024;
	mad.wide.u32 %rd1, %r1, 32, %rd0;
	mad.wide.u32 %rd2, %r1, 16, %rd2;
	cp.async.cg.shared.global [%rd2], [%rd1], 16, 16;
	cp.async.commit_group;
	cp.async.wait_group 0;
	ld.shared.u32 %r2, [%rd2];
	add.s32 %r2, %r2, %r0;
	st.global.u32 [%rd1+16], %r2;
	ret;
}`

func TestAsynchronousCopiesToDynamicSharedMemory(t *testing.T) {
	cudatest.Counter(t, "standin_objects")
	const neighbours = "xor.b64 %rd0, %rd2, 16; ld.shared.u32 %r2, [%rd0];"
	d := open(t)
	for _, test := range []struct {
		old, changed string
		want         byte
		blocks       int // that run, if not 1
		failure      string
	}{
		{want: 12},
		{old: "16, 16;", changed: "16, 0;", want: 5},
		{old: "wait_group 0", changed: "wait_group 1", failure: "an asynchronous copy was not waited for, in ld.shared"},
		{old: "cp.async.commit_group;", failure: "was not waited for"},
		{old: "shared=65536", changed: "shared=65520", failure: "out of bounds"},
		{old: "shared=65536", changed: "shared=1000000", failure: "reserving shared memory for add"},
		{old: ".align 16", changed: ".align 8", failure: "a misaligned address, in cp.async"},
		{old: "cp.async.cg.shared.global [%rd2], [%rd1], 16, 16;", changed: "add.s64 %rd0, %rd1, 8; cp.async.cg.shared.global [%rd2], [%rd0], 16, 0;", failure: "misaligned"},
		{old: "ld.shared.u32 %r2, [%rd2];", changed: neighbours, failure: "a data race: a read of what another thread writes, in ld.shared"},
		{old: "ld.shared.u32 %r2, [%rd2];", changed: "bar.sync 0;" + neighbours, want: 12},
		{old: "ld.shared.u32 %r2, [%rd2];", changed: "bar.sync 0;" + neighbours + "st.shared.u32 [%rd2], %r2;", failure: "a data race: a write of what"},
		{old: "blocks=-1", changed: "blocks=1", failure: "takes its grid from a size that it lacks"},
		{old: "blocks=-1", changed: "blocks=0", want: 12, blocks: 5},
	} {
		words := bytes.Repeat([]byte{7, 0, 0, 0}, 8*32*5)
		e, err := d.Load(program(strings.Replace(stagedPTX, test.old, test.changed, 1), "sm_80"), nil, hal.Options{})
		if err == nil {
			err = errors.Join(call(e, func(s hal.Stream) error {
				var b hal.Buffer
				return errors.Join(s.Input(&b, words), s.Dispatch(t.Context(), 0, []*hal.Buffer{&b}, []int64{5}, 1), s.Read(words, &b))
			}), e.Close())
		}
		if test.failure != "" {
			wantError(t, err, test.failure)
		} else if err != nil || words[1024*max(test.blocks-1, 0)+16] != test.want {
			t.Errorf("with %q: the result is not %d: %v", test.changed, test.want, err)
		}
	}
}

func TestConcurrentCallsOnTwoDevices(t *testing.T) {
	t.Setenv("TENON_STANDIN_DEVICES", "2")
	cudatest.UseStandIn(t)
	devices, err := list(libraryName)
	must(t, err)
	var group sync.WaitGroup
	for _, d := range devices {
		e := load(t, d.(*device))
		for i := range int64(4) {
			group.Go(func() {
				for j := range 2 * keptGraphs {
					terms := append(make([]int64, j), i, int64(j), 7)
					if err := errors.Join(addUp(t, e, terms...), addUp(t, e, terms...)); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
	}
	group.Wait()
}

func TestTime(t *testing.T) {
	e := load(t, open(t))
	got := make([]byte, 4)
	must(t, call(e, func(s hal.Stream) error {
		var b hal.Buffer
		must(t, errors.Join(s.Input(&b, make([]byte, 1000*blockBytes)), s.Dispatch(t.Context(), 0, []*hal.Buffer{&b}, []int64{2}, 1)))
		elapsed, err := s.Time(t.Context(), 0, []*hal.Buffer{&b}, []int64{3}, 1000)
		if elapsed <= 0 {
			t.Errorf("the kernel took %v", elapsed)
		}
		return errors.Join(err, s.Read(got, &b))
	}))
	if got[0] != 5 {
		t.Errorf("got %d, want 5", got[0])
	}
}

func TestAnAbandonedCallWritesNothing(t *testing.T) {
	e := load(t, open(t))
	got, failure := []byte{1}, errors.New("cancelled")
	err := call(e, func(s hal.Stream) error {
		var b hal.Buffer
		return errors.Join(s.Input(&b, []byte{2}), s.Read(got, &b), failure)
	})
	if must(t, addUp(t, e, 1)); !errors.Is(err, failure) || got[0] != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestLoadsAndClosesLeakNothing(t *testing.T) {
	d := open(t)
	objects, memory := cudatest.Counter(t, "standin_objects"), cudatest.Counter(t, "standin_device_bytes")
	var before [2]int64
	for i := range 200 {
		e, err := d.Load(program(addPTX, "sm_75"), [][]byte{{1, 2, 3}}, hal.Options{})
		must(t, err)
		must(t, errors.Join(addUp(t, e, 1, 2, 3), addUp(t, e, 1, 2, 3), call(e, func(s hal.Stream) error {
			var b hal.Buffer
			must(t, s.Alloc(&b, blockBytes))
			_, err := s.Time(t.Context(), 0, []*hal.Buffer{&b}, []int64{0}, 1)
			return err
		}), e.Close()))
		_, err = d.Load(program(strings.Replace(addPTX, "entry add", "entry other", 1), "sm_75"), nil, hal.Options{})
		wantError(t, err, "finding the CUDA kernel add")
		if now := [2]int64{*objects, *memory}; i == 0 {
			before = now
		} else if now != before {
			t.Fatalf("the objects and bytes went from %v to %v", before, now)
		}
	}
}

func TestErrorsNameTheCauseAndTheRemedy(t *testing.T) {
	held := cudatest.Counter(t, "standin_device_bytes")
	t.Run("no driver", func(t *testing.T) {
		_, err := list("libabsent.so.1")
		wantError(t, err, "there is no NVIDIA driver", "libabsent.so.1", "install NVIDIA's driver 525 or newer", "--gpus all")
	})
	t.Run("an old driver", func(t *testing.T) {
		t.Setenv("TENON_STANDIN_DRIVER", "11040")
		_, err := list(libraryName)
		wantError(t, err, "too old: it serves CUDA 11.4", "install NVIDIA's driver 525 or newer")
	})
	t.Run("no GPU", func(t *testing.T) {
		t.Setenv("TENON_STANDIN_DEVICES", "0")
		_, err := list(libraryName)
		wantError(t, err, "no CUDA-capable device", "nvidia-smi")
	})
	t.Run("an old chip", func(t *testing.T) {
		t.Setenv("TENON_STANDIN_CHIP", "61")
		_, err := open(t).Load(program(addPTX, "sm_75"), nil, hal.Options{})
		wantError(t, err, "is sm_61", "needs sm_75 (Turing) or newer", "vulkan or cpu")
	})
	t.Run("code for a newer chip", func(t *testing.T) {
		t.Setenv("TENON_STANDIN_CHIP", "75")
		_, err := open(t).Load(program(addPTX, "sm_90", "sm_80"), nil, hal.Options{})
		wantError(t, err, "is for sm_90 or sm_80 or newer", "--cuda-arch sm_75")
	})
	t.Run("PTX that the driver refuses", func(t *testing.T) {
		t.Setenv("TENON_STANDIN_CHIP", "75")
		_, err := open(t).Load(program(strings.Replace(addPTX, "sm_75", "sm_80", 1), "sm_75"), nil, hal.Options{})
		wantError(t, err, "assembling CUDA kernels", "\nSM version specified by .target is higher")
	})
	t.Run("no memory", func(t *testing.T) {
		t.Setenv("TENON_STANDIN_MEMORY", fmt.Sprint(*held+10<<20))
		d := open(t)
		_, err := d.Load(program(addPTX, "sm_75"), [][]byte{make([]byte, 11<<20)}, hal.Options{})
		wantError(t, err, "cuda:0", "has no room for 11534336 bytes, with 10485760 free", "out of memory", "use smaller inputs")
		wantKind(t, err, errkind.ErrOutOfMemory)

		// Memory that an idle stream holds is given up before a call fails.
		e := load(t, d)
		allocate := func(s hal.Stream) error { return s.Alloc(new(hal.Buffer), 6<<20) }
		must(t, call(e, func(s hal.Stream) error { return errors.Join(call(e, allocate), allocate(s)) }))
		wantError(t, call(e, func(s hal.Stream) error { return errors.Join(allocate(s), allocate(s)) }), "has no room for 6291456 bytes")
		must(t, addUp(t, e, 1))
	})
}

func TestTheBestVariantIsChosen(t *testing.T) {
	cudatest.Counter(t, "standin_objects")
	for chip, want := range map[string]string{"75": "sm_75", "86": "sm_80", "90": "sm_90", "120": "sm_90"} {
		t.Setenv("TENON_STANDIN_CHIP", chip)
		d := open(t)
		if v, err := d.Choose(program(addPTX, "sm_90", "sm_80", "sm_75").Variants); err != nil || v.Arch != want || d.Info().Arch != "sm_"+chip {
			t.Errorf("%s chose %v, %v; want %s", d.Info().Arch, v, err, want)
		}
	}
}

func TestTheStandInFindsConflictsOfBanks(t *testing.T) {
	cudatest.Enable(t, "standin_forbids_bank_conflicts")
	e, err := open(t).Load(program(stagedPTX, "sm_80"), nil, hal.Options{})
	must(t, err)
	wantError(t, errors.Join(call(e, func(s hal.Stream) error {
		var b hal.Buffer
		return errors.Join(s.Alloc(&b, 8*blockBytes), s.Dispatch(t.Context(), 0, []*hal.Buffer{&b}, []int64{5}, 1))
	}), e.Close()), "a conflict of banks, in ld.shared") // and not in the copy, whose lanes take 16 bytes each
}

// The other tests rely on the stand-in to notice these faults.
func TestTheStandInIsStrict(t *testing.T) {
	cudatest.Counter(t, "standin_objects")
	t.Setenv("TENON_CUDA_POOL", "0")
	d := open(t)
	dispatch := func(e hal.Executable, prepare func(*hal.Buffer)) error {
		return call(e, func(s hal.Stream) error {
			var b hal.Buffer
			must(t, s.Alloc(&b, blockBytes))
			prepare(&b)
			return s.Dispatch(t.Context(), 0, []*hal.Buffer{&b}, []int64{1}, 1)
		})
	}
	e := load(t, d)
	wantError(t, dispatch(e, func(b *hal.Buffer) { b.Offset = 4 }), "add: out of bounds: 4 bytes at 128 of 128, in ld.global.u32", "a bug in Tenon")
	wantError(t, dispatch(e, func(b *hal.Buffer) { b.Offset = -4 }), "out of bounds")
	wantKind(t, dispatch(e, func(b *hal.Buffer) { b.Offset = 4 }), errkind.ErrDeviceLost)
	wantError(t, dispatch(e, func(b *hal.Buffer) { d.free(addressOf(b)) }), "use after free")
	wantError(t, cu.MemAlloc_v2(new(address), 4).check("allocating"), "no current context")
	e.(*executable).kernels[0].threads = 2048
	wantError(t, dispatch(e, func(*hal.Buffer) {}), "a launch past the limits")

	for _, fault := range [][3]string{
		{"%r1, 4, %rd0", "%r1, 2, %rd0", "misaligned"},
		{"ld.global.u32 %r2, [%rd1];", "ld.global.v2.u32 {%r2, %r0}, [%rd0+128];", "out of bounds: 8 bytes at 128"},
		{"ld.global.u32 %r2, [%rd1];", "ld.global.v2.u32 {%r2, %unread}, [%rd0+128];", "out of bounds: 4 bytes at 128"},
		{"ld.global", "ld.shared", "another state space"},
		{"add.s32", "add.f32", "does not know add.f32"},
		{"ld.global", "ld.global.nc", "a data race: a write of what"},
		{"%r1, 4, %rd0", "%r2, 4, %rd0", "a data race: a write of what"},
		{"ret;", "setp.eq.u32 %p, %r1, 0; @%p ret; bar.sync 0;", "only part of a warp reaches bar.sync"},
	} {
		e, err := d.Load(program(strings.Replace(addPTX, fault[0], fault[1], 1), "sm_75"), nil, hal.Options{})
		if err == nil {
			err = errors.Join(dispatch(e, func(*hal.Buffer) {}), e.Close())
		}
		wantError(t, err, fault[2])
	}
}
