package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/compiler"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/jit"
	"github.com/tenon/tenon/internal/runtime/cpu"
	"github.com/tenon/tenon/internal/target"
	"github.com/tenon/tenon/internal/target/llvm"
)

func newDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Show what Tenon finds on this machine, and try it",
		Args:  cobra.NoArgs,
		RunE:  doctor,
	}
}

func doctor(cmd *cobra.Command, _ []string) error {
	line := func(label, text string, args ...any) {
		fmt.Fprintf(cmd.OutOrStdout(), "%-10s%s\n", label, fmt.Sprintf(text, args...))
	}
	version := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	line("tenon", "%s, module format %d, %s", version, format.Version, runtime.Version())
	line("system", "%s/%s, %d threads", runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	line("cpu", "%s", strings.Join(cpu.Features(), " "))
	line("targets", "%s", strings.Join(target.Names(), " "))
	line("devices", "%s", strings.Join(deviceNames(), " "))
	line("cache", "%s", cmp.Or(jit.CacheDir(), "off"))
	toolchain, err := llvm.FindToolchain()
	if err != nil {
		return err
	}
	line("clang", "%s (%s)", toolchain.Clang, toolchain.Version)
	line("linker", "%s", toolchain.Linker)
	if err := trial(cmd.Context()); err != nil {
		return fmt.Errorf("a small program does not compile and run here: %w", err)
	}
	line("trial", "a small program compiles, runs and is right")
	return nil
}

const trialProgram = `func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = stablehlo.multiply %x, %x : tensor<3xf32>
  return %y : tensor<3xf32>
}`

func trial(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "tenon-doctor-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "square.mlir")
	if err := os.WriteFile(path, []byte(trialProgram), 0o600); err != nil {
		return err
	}
	compiled, err := compiler.Compile(ctx, path, compiler.Options{CPUs: []string{"host"}})
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if err := compiled.Write(&file); err != nil {
		return err
	}
	m, err := tenon.Load(file.Bytes())
	if err != nil {
		return err
	}
	defer m.Close()
	x, err := tenon.NewTensor([]float32{1, 2, 3}, 3)
	if err != nil {
		return err
	}
	outputs, err := m.Run(ctx, x)
	if err != nil {
		return err
	}
	if squares, _ := tenon.Values[float32](outputs[0]); !slices.Equal(squares, []float32{1, 4, 9}) {
		return fmt.Errorf("the squares of 1, 2 and 3 came out as %v", squares)
	}
	return nil
}
