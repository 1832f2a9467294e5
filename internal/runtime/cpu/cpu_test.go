package cpu

import (
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/runtime/mem"
	"github.com/tenon/tenon/internal/target/toolchain"
)

func TestArenaNeverOverlapsAndSettles(t *testing.T) {
	type placed struct{ block, offset, size int }
	a := arena{budget: math.MaxInt}
	defer a.unmap()
	random := rand.New(rand.NewPCG(1, 2))
	settled := 0
	for call := range 300 {
		var live []placed
		free := func(i int) {
			a.free(live[i].block, live[i].offset, live[i].size)
			live = slices.Delete(live, i, i+1)
		}
		for range 100 {
			if len(live) > random.IntN(12) {
				free(random.IntN(len(live)))
				continue
			}
			p := placed{size: 1 + random.IntN(1<<random.IntN(26))}
			var err error
			if p.block, p.offset, err = a.alloc(p.size); err != nil {
				t.Fatal(err)
			}
			overlaps := func(q placed) bool {
				return p.block == q.block && p.offset < q.offset+q.size && q.offset < p.offset+p.size
			}
			if p.offset%alignment != 0 || p.offset+p.size > len(a.blocks[p.block].memory) || slices.ContainsFunc(live, overlaps) {
				t.Fatalf("placed %v among %v", p, live)
			}
			live = append(live, p)
		}
		for len(live) > 0 {
			free(0)
		}
		for i, block := range a.blocks {
			if !a.unused.TakeBlock(i, len(block.memory)) {
				t.Fatalf("block %d is left in pieces: %v", i, a.unused)
			}
		}
		if call == 200 {
			settled = a.capacity()
		} else if call > 200 && a.capacity() != settled {
			t.Fatalf("call %d took the arena from %d to %d bytes", call, settled, a.capacity())
		}
		a.reset()
	}
}

func TestArenaPrefersWhatWasFreedLast(t *testing.T) {
	a := arena{budget: math.MaxInt}
	defer a.unmap()
	for range 4 {
		if _, _, err := a.alloc(alignment); err != nil {
			t.Fatal(err)
		}
	}
	a.free(0, 0, alignment)
	a.free(0, 2*alignment, alignment)
	if _, offset, _ := a.alloc(1); offset != 2*alignment {
		t.Errorf("took offset %d", offset)
	}
}

func TestFeaturesAgreeWithLinux(t *testing.T) {
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil || runtime.GOARCH != "amd64" {
		t.Skip("only x86 is compared, since an emulator shows its host's file")
	}
	flags := strings.Fields(string(info))
	for name, flag := range map[string]string{
		"sse4.2": "sse4_2", "avx": "avx", "avx2": "avx2", "fma": "fma", "f16c": "f16c", "bmi": "bmi1", "bmi2": "bmi2",
		"lzcnt": "abm", "movbe": "movbe", "avx512f": "avx512f", "avx512bw": "avx512bw", "avx512cd": "avx512cd",
		"avx512dq": "avx512dq", "avx512vl": "avx512vl", "avx512vnni": "avx512_vnni",
	} {
		if got := Supports([]string{name}); got != slices.Contains(flags, flag) {
			t.Errorf("Supports(%s) = %v", name, got)
		}
	}
}

func link(t testing.TB, source string) []byte {
	t.Helper()
	if err := Available(); err != nil {
		t.Skip(err)
	}
	tools, err := toolchain.Find()
	if err != nil {
		t.Fatal(err)
	}
	object, shared := filepath.Join(t.TempDir(), "a.o"), filepath.Join(t.TempDir(), "a.so")
	best := machine.CPUs[slices.IndexFunc(machine.CPUs, func(c machine.CPU) bool { return c.Arch == runtime.GOARCH && Supports(c.Requires) })]
	compile := exec.Command(tools.Clang, append(toolchain.Flags(best), "-x", "c", "-", "-fPIC", "-c", "-o", object)...)
	compile.Stdin = strings.NewReader(source)
	for _, cmd := range []*exec.Cmd{compile, exec.Command(tools.Linker, "-shared", object, "-o", shared)} {
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	file, err := os.ReadFile(shared)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// The library is linked so that it has every kind of relocation, and the arguments need all their 64 bits.
func TestKernelIsRelocatedAndGetsItsArguments(t *testing.T) {
	image, functions, err := loadELF(link(t, `
		static const int hidden[] = {1, 2};
		const int shown[] = {10, 20};
		const int *const volatile pointers[] = {hidden + 1, shown + 1};
		int hundred(void) { return 100; }
		void kernel(long long **buffers, long long *sizes, long long part, long long parts) {
			long long *y = buffers[0];
			y[0] = *pointers[0] + *pointers[1] + hundred(), y[1] = sizes[0], y[2] = part, y[3] = parts;
		}`))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = mem.Unmap(image) }()
	s, err := getStack()
	if err != nil {
		t.Fatal(err)
	}
	defer putStack(s)
	got := mem.Uncleared(4 * 8)
	buffer, size := mem.Address(got), int64(1<<40+1)
	callKernel(functions["kernel"].address, &buffer, &size, 2<<40+2, 3<<40+3, s)
	if want := []int64{122, 1<<40 + 1, 2<<40 + 2, 3<<40 + 3}; !slices.Equal(mem.Values[int64](got), want) {
		t.Errorf("got %v, want %v", mem.Values[int64](got), want)
	}
}

func TestLoaderRefusesWhatItCannotServe(t *testing.T) {
	for want, source := range map[string]string{
		`it imports "missing"`: "void missing(void); void f(void) { missing(); }",
		"thread-local storage": "__thread int x = 1;",
		"does not carry out":   "__attribute__((constructor)) void f(void) {}",
	} {
		if _, _, err := loadELF(link(t, source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLoaderSurvivesDamage(t *testing.T) {
	file := link(t, "int x; int *p = &x; int f(void) { return *p; }")
	refused := 0
	for i := range file {
		changed := slices.Clone(file)
		changed[i] ^= 0x81
		image, _, err := loadELF(changed)
		if err != nil {
			refused++
		} else if err := mem.Unmap(image); err != nil {
			t.Fatal(err)
		}
	}
	if refused == 0 || refused == len(file) {
		t.Errorf("%d of %d changes were refused", refused, len(file))
	}
}
