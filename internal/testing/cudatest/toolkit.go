// Package cudatest is what tests of CUDA use in place of a GPU: NVIDIA's assembler, and a stand-in for the driver's library
// that interprets PTX on the CPU. The real driver code runs against that unchanged. Its source is in the folder libcuda,
// and "make standin" builds it for use by hand.
package cudatest

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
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

var spill = regexp.MustCompile(`Function properties for (\w+)\n.* [1-9]\d* bytes spill`)

// Assemble fails the test unless ptxas accepts PTX for a chip, and returns the kernels that spill registers.
func Assemble(t testing.TB, ptx []byte, chip string) (spilling []string) {
	t.Helper()
	for _, match := range spill.FindAllSubmatch(assemble(t, ptx, chip), -1) {
		spilling = append(spilling, string(match[1]))
	}
	return spilling
}

var used = regexp.MustCompile(`Used (\d+) registers`)

// Registers returns the most that any kernel of some PTX takes on a chip.
func Registers(t testing.TB, ptx []byte, chip string) (most int) {
	t.Helper()
	for _, match := range used.FindAllSubmatch(assemble(t, ptx, chip), -1) {
		n, _ := strconv.Atoi(string(match[1]))
		most = max(most, n)
	}
	return most
}

// assemble returns what ptxas reports.
func assemble(t testing.TB, ptx []byte, chip string) []byte {
	t.Helper()
	cmd := exec.Command(filepath.Join(NeedToolkit(t), "bin", "ptxas"), "--verbose", "--gpu-name", chip, "--output-file", filepath.Join(t.TempDir(), "cubin"), "-")
	cmd.Stdin = bytes.NewReader(ptx)
	report, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("ptxas for %s: %v\n%s", chip, err, report)
	}
	return report
}
