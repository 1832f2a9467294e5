// Package cudatest is what tests of CUDA use in place of a GPU: NVIDIA's assembler, and a stand-in for the driver's library
// that interprets PTX on the CPU. The real driver code runs against that unchanged. Its source is in the folder libcuda,
// and "make standin" builds it for use by hand.
package cudatest

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// Toolkit returns the folder of the CUDA toolkit whose ptxas is on PATH, or "".
func Toolkit() string {
	ptxas, err := exec.LookPath("ptxas")
	if err != nil {
		return ""
	}
	return filepath.Dir(filepath.Dir(ptxas))
}

// NeedToolkit is Toolkit for a test that is skipped without one.
func NeedToolkit(t testing.TB) string {
	t.Helper()
	if Toolkit() == "" {
		t.Skip("NVIDIA's ptxas is not on PATH: see tools/install")
	}
	return Toolkit()
}

// Assemble fails the test unless ptxas accepts PTX for a chip, and returns what it makes of each kernel.
func Assemble(t testing.TB, ptx []byte, chip string) (kernels []Kernel) {
	t.Helper()
	cubin, sass := filepath.Join(t.TempDir(), "cubin"), new(string)
	cmd := exec.Command(filepath.Join(NeedToolkit(t), "bin", "ptxas"), "--verbose", "--gpu-name", chip, "--output-file", cubin, "-")
	cmd.Stdin = bytes.NewReader(ptx)
	report, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("ptxas for %s: %v\n%s", chip, err, report)
	}
	for _, part := range strings.Split(string(report), "Compiling entry function '")[1:] {
		name, _, _ := strings.Cut(part, "'")
		_, entry, _ := strings.Cut(string(ptx), ".entry "+name+"(")
		kernels = append(kernels, Kernel{
			Name: name, Chip: chip, Threads: number(entry, `\.reqntid (\d+)`), Registers: number(part, `Used (\d+) registers`),
			SharedBytes:  number(part, `(\d+) bytes smem`) + int(format.FindCUDALaunch(ptx, name).SharedBytes),
			SpilledBytes: number(part, `(\d+) bytes spill stores`), cubin: cubin, sass: sass,
		})
	}
	if len(kernels) != bytes.Count(ptx, []byte(".entry ")) || slices.ContainsFunc(kernels, func(k Kernel) bool { return k.Registers == 0 }) {
		t.Fatalf("the report of ptxas was not understood:\n%s", report)
	}
	return kernels
}

// number returns the first submatch of a pattern, or 0.
func number(text, pattern string) (n int) {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		n, _ = strconv.Atoi(match[1])
	}
	return n
}

// Kernel is an assembled kernel, and what one of its blocks takes.
type Kernel struct {
	Name, Chip              string
	Threads, SharedBytes    int
	Registers, SpilledBytes int // of each thread

	cubin string  // the file that has it
	sass  *string // the listing of that, once any of its kernels has needed it
}

func (k Kernel) String() string {
	return fmt.Sprintf("%s on %s (%d threads, %d registers, %d bytes of shared memory)", k.Name, k.Chip, k.Threads, k.Registers, k.SharedBytes)
}

// Occupancy returns how many blocks fit on a multiprocessor of sm_80 or sm_90. Each of its four partitions has 16 Ki registers, which
// threads get in eights, and the driver keeps 1 KiB of shared memory for each block.
func (k Kernel) Occupancy() int {
	shared := map[string]int{"sm_80": 164 << 10, "sm_90": 228 << 10}[k.Chip]
	warps := min(4*(16<<10/32/mem.RoundUp(k.Registers, 8)), 64)
	return min(warps/((k.Threads+31)/32), shared/mem.RoundUp(k.SharedBytes+1<<10, 128), 32)
}

var sassLine = regexp.MustCompile(`(?m)^(\.L_\w+):|^\s+/\*[0-9a-f]+\*/\s+(?:@\S+ )?([A-Z0-9_]+)(?:.*(\.L_\w+))?`)

// InnermostLoopWith disassembles a kernel, and counts by opcode the instructions of the shortest loop that has a given one. It
// skips the test if there is no nvdisasm.
func (k Kernel) InnermostLoopWith(t testing.TB, opcode string) map[string]int {
	t.Helper()
	nvdisasm, err := exec.LookPath("nvdisasm")
	if err != nil {
		t.Skip("NVIDIA's nvdisasm is not on PATH: see tools/install")
	}
	if *k.sass == "" {
		sass, err := exec.Command(nvdisasm, "--print-code", k.cubin).Output()
		if err != nil {
			t.Fatalf("nvdisasm: %v", err)
		}
		*k.sass = string(sass)
	}
	_, code, _ := strings.Cut(*k.sass, "\n.text."+k.Name+":")
	code, _, _ = strings.Cut(code, "\n.text.")
	var opcodes, shortest []string
	labels := map[string]int{}
	for _, match := range sassLine.FindAllStringSubmatch(code, -1) {
		if match[1] != "" {
			labels[match[1]] = len(opcodes)
			continue
		}
		opcodes = append(opcodes, match[2])
		if top, isBack := labels[match[3]]; isBack && slices.Contains(opcodes[top:], opcode) && (shortest == nil || len(opcodes)-top < len(shortest)) {
			shortest = opcodes[top:]
		}
	}
	counts := map[string]int{}
	for _, name := range shortest {
		counts[name]++
	}
	return counts
}
