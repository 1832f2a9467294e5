package toolchain

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
)

// Identify writes what decides Find's answer: each program that it might choose. It runs none of them, which
// would take longer than loading a cached module does.
func Identify(w io.Writer) {
	chosen := []string{os.Getenv("TENON_CLANG"), os.Getenv("TENON_LINKER")}
	fmt.Fprintf(w, "%q\n", chosen)
	for _, name := range slices.Concat(chosen, host.clangs(), host.linkers()) {
		if path, err := exec.LookPath(name); err == nil {
			if info, err := os.Stat(path); err == nil {
				fmt.Fprintln(w, path, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
}
