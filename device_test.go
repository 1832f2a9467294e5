package tenon_test

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/hal"
)

// A mockGPU is the CPU with a GPU's manners: it reads only at Wait, and its memory is counted and can run out.
type mockGPU struct {
	hal.Device
	info         hal.Info
	live, copies atomic.Int64
	constants    [][]byte // that the last Load was shown
	refuse, lose error    // from Load, and from Wait
}

// mockGPUs registers a driver for the target "mock", with a device of each kind given.
func mockGPUs(t *testing.T, kinds ...hal.Kind) (mocks []*mockGPU) {
	t.Helper()
	cpu, err := hal.Find("cpu")
	if err != nil {
		t.Skip(err)
	}
	var devices []hal.Device
	for i, kind := range kinds {
		d := &mockGPU{Device: cpu, info: hal.Info{Target: "mock", Ordinal: i, Name: kind.String(), Kind: kind, Memory: 1 << 20}}
		mocks, devices = append(mocks, d), append(devices, d)
	}
	hal.Register("mock", func() ([]hal.Device, error) { return devices, nil })
	return mocks
}

func (d *mockGPU) Info() hal.Info { return d.info }

func (d *mockGPU) Allocate(b *hal.Buffer, size int) error {
	if int64(size) > d.info.Memory {
		return errors.New("the mock is full")
	}
	d.live.Add(1)
	return d.Device.Allocate(b, size)
}

func (d *mockGPU) Release(b *hal.Buffer) {
	clear(b.Host)
	d.live.Add(-1)
}

func (d *mockGPU) Load(p *format.Program, constants [][]byte, options hal.Options) (hal.Executable, error) {
	if d.constants = constants; d.refuse != nil {
		return nil, d.refuse
	}
	e, err := d.Device.Load(p, constants, options)
	return mockExecutable{e, d}, err
}

type mockExecutable struct {
	hal.Executable
	device *mockGPU
}

func (e mockExecutable) Begin() (hal.Stream, error) {
	s, err := e.Executable.Begin()
	return &mockStream{Stream: s, device: e.device}, err
}

type mockStream struct {
	hal.Stream
	device *mockGPU
	reads  [][2][]byte
}

func (s *mockStream) Output(b *hal.Buffer, host []byte) error { return s.Alloc(b, len(host)) }

func (s *mockStream) Copy(dst, src *hal.Buffer) error {
	s.device.copies.Add(1)
	return s.Stream.Copy(dst, src)
}

func (s *mockStream) Read(host []byte, src *hal.Buffer) error {
	s.reads = append(s.reads, [2][]byte{host, slices.Clone(src.Host)})
	return nil
}

func (s *mockStream) Wait() error {
	for _, read := range s.reads {
		copy(read[0], read[1])
	}
	s.reads = nil
	return s.device.lose
}

// alsoForMock gives a module a second program, a copy of its first.
func alsoForMock(t *testing.T, m *format.Module) *format.Module {
	t.Helper()
	encode(t, m) // which adds the variants
	m.Programs = append(m.Programs, m.Programs[0])
	m.Programs[1].Target = "mock"
	return m
}

var cpuAndMock = []string{"cpu", "mock"}

// onDevice returns a way to load modules on the CPU or on a mock, which at the end must have all its memory back.
func onDevice(t *testing.T, name string) (open func(*format.Module) *tenon.Module, mock *mockGPU) {
	t.Helper()
	mock = mockGPUs(t, hal.Discrete)[0]
	t.Cleanup(func() {
		if n := mock.live.Load(); n != 0 {
			t.Errorf("%d buffers are left on the device", n)
		}
	})
	return func(m *format.Module) *tenon.Module { return load(t, alsoForMock(t, m), tenon.WithDevice(name)) }, mock
}

func wantOnDevice(t *testing.T, x *tenon.Tensor, want ...int32) {
	t.Helper()
	if x.Device() == "" || x.Bytes() != nil {
		t.Errorf("%v is in host memory", x)
	}
	wantInts(t, must(x.Download())(t), want...)
}

func release(tensors ...*tenon.Tensor) {
	for _, x := range tensors {
		x.Release()
	}
}

func TestTensorsPassBetweenModulesOnADevice(t *testing.T) {
	for _, name := range cpuAndMock {
		t.Run(name, func(t *testing.T) {
			open, mock := onDevice(t, name)
			add, count := open(adder(1)), open(counter(1))
			x := must(add.Upload(ints(1, 2)))(t)
			sum := must(add.Functions()[0].RunOnDevice(t.Context(), x, ints(10, 20)))(t)[0]
			if n := mock.copies.Load(); n != 0 {
				t.Errorf("an output was copied %d times", n)
			}
			if err := add.Close(); err != nil {
				t.Fatal(err)
			}
			wantInts(t, must(count.Run(t.Context(), sum, steps(3)))(t)[0], 24, 45)
			wantOnDevice(t, sum, 21, 42)
			wantOnDevice(t, x, 1, 2)
			if want := "i32[2] on " + count.Device(); sum.String() != want {
				t.Errorf("the tensor is %q, want %q", sum, want)
			}
			_, err := tenon.Values[int32](sum)
			wantError(t, err, "Download it first")
			release(x, sum, sum)
			_, err = count.Run(t.Context(), sum, steps(1))
			wantError(t, err, `input "x": the tensor has been released`)
			_, err = x.Download()
			wantError(t, err, "has been released")
		})
	}
}

func TestEachOutputOnADeviceIsItsOwn(t *testing.T) {
	v := vector("", "")
	for _, name := range cpuAndMock {
		t.Run(name, func(t *testing.T) {
			open, _ := onDevice(t, name)
			source := assemble(params(v), params(v, v, v, v, v),
				constant(1, 1),
				constant(2, 0),
				instr(format.OpConstant, 0, nil, regs{1}),
				instr(format.OpOutput, 8, regs{1}, regs{2}), // larger than its result
				instr(format.OpDispatch, kernelAdd, regs{1, 1}, regs{0, 1, 2}),
				instr(format.OpOutput, 4, regs{2}, regs{3}),
				instr(format.OpReturn, 0, regs{0, 1, 1, 1, 2}, regs{0, 1, 2, 2, 3}))
			source.Constants = [][]byte{{5, 0, 0, 0}}
			m := open(source)
			x := must(m.Upload(ints(2)))(t)
			outputs := must(m.Functions()[0].RunOnDevice(t.Context(), x))(t)
			x.Release()
			for i, want := range [][]int32{{2}, {5}, {7}, {7}, {}} {
				wantOnDevice(t, outputs[i], want...)
				outputs[i].Release()
			}
		})
	}
}

func TestStateOnADeviceIsUpdatedInPlace(t *testing.T) {
	for _, name := range cpuAndMock {
		t.Run(name, func(t *testing.T) {
			open, mock := onDevice(t, name)
			into := func(m *tenon.Module, outputs []*tenon.Tensor, inputs ...*tenon.Tensor) {
				t.Helper()
				if err := m.Functions()[0].RunInto(t.Context(), outputs, inputs...); err != nil {
					t.Fatal(err)
				}
			}
			count := open(counter(1))
			x, y := must(count.Upload(ints(1, 2)))(t), must(count.Upload(ints(0, 0)))(t)
			defer release(x, y)
			for range 3 {
				into(count, []*tenon.Tensor{x}, x, steps(2))
			}
			if wantOnDevice(t, x, 7, 8); mock.copies.Load() != 0 {
				t.Errorf("the state was copied %d times", mock.copies.Load())
			}
			into(count, []*tenon.Tensor{y}, x, steps(1))
			wantOnDevice(t, x, 7, 8)
			wantOnDevice(t, y, 8, 9)
			into(open(adder(1)), []*tenon.Tensor{y}, y, y)
			wantOnDevice(t, y, 24, 27)

			a, b := vector("a", ""), vector("b", "")
			swap, host := open(assemble(params(a, b), params(b, a), instr(format.OpReturn, 0, regs{1, 0}, regs{1, 0}))), ints(3, 4)
			into(swap, []*tenon.Tensor{x, y}, x, y)
			into(swap, []*tenon.Tensor{y, host}, y, host)
			wantOnDevice(t, x, 24, 27)
			wantOnDevice(t, y, 3, 4)
			wantInts(t, host, 7, 8)
			wantError(t, swap.Functions()[0].RunInto(t.Context(), []*tenon.Tensor{x, x}, x, y), "share memory")
		})
	}
}

func TestReleaseRacesWithRun(t *testing.T) {
	for _, name := range cpuAndMock {
		t.Run(name, func(t *testing.T) {
			open, _ := onDevice(t, name)
			m := open(adder(1))
			for range 200 {
				x := must(m.Upload(ints(1, 2)))(t)
				var group sync.WaitGroup
				group.Go(x.Release)
				if out, err := m.Run(t.Context(), x, x); err == nil {
					wantInts(t, out[0], 3, 6)
				} else {
					wantError(t, err, "has been released")
				}
				group.Wait()
			}
		})
	}
}

func TestForgottenTensorIsCollected(t *testing.T) {
	mock := mockGPUs(t, hal.Discrete)[0]
	must(load(t, alsoForMock(t, adder(1)), tenon.WithDevice("mock")).Upload(ints(1)))(t)
	for try := 0; mock.live.Load() != 0; try++ {
		if runtime.GC(); try == 1000 {
			t.Fatal("the tensor is still on the device")
		}
		time.Sleep(time.Millisecond)
	}
}

func TestDeviceFailures(t *testing.T) {
	mock := mockGPUs(t, hal.Discrete, hal.Discrete)[0]
	source := alsoForMock(t, adder(1))
	first, second := load(t, source, tenon.WithDevice("mock")), load(t, source, tenon.WithDevice("mock:1"))
	x, large := must(second.Upload(ints(1)))(t), ints(make([]int32, 1<<18+1)...)
	_, err := first.Run(t.Context(), ints(1), x)
	wantError(t, err, `input "y" is on mock:1, and the module is on mock:0: move it`)
	moved := must(first.Upload(x))(t)
	wantInts(t, must(first.Run(t.Context(), ints(1), moved))(t)[0], 3)
	moved.Release()

	_, err = first.Upload(large)
	wantError(t, err, "the mock is full")
	_, err = first.Run(t.Context(), large, large)
	wantError(t, err, "is over the device's memory of 1048576 bytes")
	_, err = first.Upload(nil)
	wantError(t, err, "only a plain tensor can stay on a device")
	_, err = tenon.NewSequence(tenon.Int32, x)
	wantError(t, err, "cannot hold item 0, which is i32[1] on mock:1")

	mock.lose = errors.New("the device is lost")
	_, err = first.Functions()[0].RunOnDevice(t.Context(), ints(1), ints(1))
	if wantError(t, err, "the device is lost"); mock.live.Load() != 0 {
		t.Errorf("a call that failed left %d buffers", mock.live.Load())
	}
}

func TestChoiceOfDevice(t *testing.T) {
	file := encode(t, alsoForMock(t, adder(1)))
	chosen := func(name string) string {
		m, err := tenon.Load(file, tenon.WithDevice(name))
		if err != nil {
			return err.Error()
		}
		defer m.Close()
		return m.Device()
	}
	for _, c := range []struct {
		kinds      []hal.Kind
		name, want string
	}{
		{nil, "auto", "cpu"},
		{nil, "mock", "this machine has no mock device"},
		{[]hal.Kind{hal.Software}, "auto", "cpu"},
		{[]hal.Kind{hal.Software}, "mock", "mock:0"},
		{[]hal.Kind{hal.Software, hal.Integrated}, "auto", "mock:1"},
		{[]hal.Kind{hal.Integrated, hal.Discrete, hal.Discrete}, "mock", "mock:1"},
		{[]hal.Kind{hal.Software, hal.Discrete}, "mock:0", "mock:0"},
		{[]hal.Kind{hal.Discrete}, "mock:1", `there is no device "mock:1": this machine has mock:0 (discrete GPU)`},
	} {
		if mockGPUs(t, c.kinds...); chosen(c.name) != c.want {
			t.Errorf("among %v, %q is %q, want %q", c.kinds, c.name, chosen(c.name), c.want)
		}
	}
	mockGPUs(t, hal.Discrete)[0].refuse = errors.New("it lacks f64")
	if chosen("auto") != "cpu" || chosen("mock") != "it lacks f64" {
		t.Errorf("where the GPU refuses the module, auto is %q and the GPU is %q", chosen("auto"), chosen("mock"))
	}
	source := adder(1)
	source.Programs[0].Target = "vulkan"
	_, err := tenon.Load(encode(t, source), tenon.WithDevice("auto"))
	wantError(t, err, `import _ "github.com/tenon/tenon/driver/vulkan"`)
}

func TestDeviceSeesOnlyItsOwnConstants(t *testing.T) {
	mock := mockGPUs(t, hal.Discrete)[0]
	source := assemble(nil, params(vector("", "")),
		constant(0, 1),
		instr(format.OpConstant, 1, nil, regs{0}),
		instr(format.OpReturn, 0, regs{0}, regs{0}))
	source.Constants = [][]byte{{1, 0, 0, 0}, {2, 0, 0, 0}}
	wantInts(t, must(load(t, alsoForMock(t, source), tenon.WithDevice("mock")).Run(t.Context()))(t)[0], 2)
	if mock.constants[0] != nil {
		t.Error("the device was given a constant that its program does not use")
	}
}
