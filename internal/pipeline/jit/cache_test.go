package jit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// counted returns a program that counts its compilations.
func counted(identity string, imports *atomic.Int32) Program {
	return Program{
		Identify: func(w io.Writer) error {
			_, err := io.WriteString(w, identity)
			return err
		},
		Import: func() (*hlo.Module, error) {
			imports.Add(1)
			b := hlo.NewBuilder("main", nil)
			f := b.Finish(b.Param(hlo.Scalar(dtype.F32)))
			f.Signature = &format.Signature{Inputs: []format.Param{{DType: dtype.F32}}, Outputs: []format.Param{{DType: dtype.F32}}}
			return &hlo.Module{Funcs: []*hlo.Func{f}}, nil
		},
	}
}

func TestCompilesOnlyWhatTheCacheLacks(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TENON_CACHE", dir)
	var imports atomic.Int32
	load := func(identity string, want int32) {
		t.Helper()
		Forget()
		m, err := (&Loader{Device: "cpu"}).Load(t.Context(), counted(identity, &imports))
		if err != nil {
			t.Fatal(err)
		}
		if err := m.Close(); err != nil || imports.Load() != want {
			t.Fatalf("%d compilations, want %d: %v", imports.Load(), want, err)
		}
	}
	load("a", 1)
	load("a", 1)
	entries, _ := filepath.Glob(filepath.Join(dir, "*"))
	if err := os.Truncate(entries[0], 100); err != nil {
		t.Fatal(err)
	}
	load("a", 2)
	load("a", 2)
	load("b", 3)
	t.Setenv("TENON_CACHE", filepath.Join(entries[0], "not a folder"))
	load("a", 4)
}

func TestTrimKeepsTheRecentAndTheForeign(t *testing.T) {
	c := cache{dir: t.TempDir(), maxBytes: 25, maxEntries: 3}
	key := func(i int) string { return strings.Repeat(fmt.Sprint(i), 64) }
	for age, path := range []string{c.path(key(0)), c.path(key(1)), c.path(key(2)), c.path("mine")} {
		when := time.Now().Add(-time.Duration(age+1) * time.Hour)
		if err := errors.Join(os.WriteFile(path, make([]byte, 10), 0o600), os.Chtimes(path, when, when)); err != nil {
			t.Fatal(err)
		}
	}
	c.find(key(2))
	c.trim()
	if left, _ := filepath.Glob(c.path("*")); !slices.Equal(left, []string{c.path(key(0)), c.path(key(2)), c.path("mine")}) {
		t.Errorf("left %v", left)
	}
}

func TestGoroutinesShareOneCompilation(t *testing.T) {
	blocked := filepath.Join(t.TempDir(), "a file")
	if err := os.WriteFile(blocked, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TENON_CACHE", blocked) // so that only memory can help
	Forget()
	var imports atomic.Int32
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			m, err := (&Loader{Device: "cpu"}).Load(t.Context(), counted("a", &imports))
			if err != nil || m.Close() != nil {
				t.Error(err)
			}
		})
	}
	if group.Wait(); imports.Load() != 1 {
		t.Errorf("%d compilations", imports.Load())
	}
}

func TestMemoryKeepsTheRecent(t *testing.T) {
	var m memory
	file := make([]byte, maxMemoryEntry+1)
	for _, key := range []string{"a", "b", "c", "d"} {
		m.store(key, file[1:])
	}
	m.find("a")
	m.store("e", file[1:])
	m.store("too large", file)
	for key, kept := range map[string]bool{"a": true, "b": false, "c": true, "d": true, "e": true, "too large": false} {
		if (m.find(key) != nil) != kept {
			t.Errorf("%s: kept is not %v", key, kept)
		}
	}
}

// Two processes write the same entries over and over, and are killed while a file is half written.
func TestKilledWritersLeaveOnlyWholeEntries(t *testing.T) {
	const variable = "TENON_TEST_WRITER"
	c := cache{dir: cmp.Or(os.Getenv(variable), t.TempDir()), maxBytes: 1 << 30, maxEntries: 3}
	key := func(i int) string { return strings.Repeat(fmt.Sprint(i%2), 64) }
	module := &format.Module{Exports: []format.Export{{Name: "main"}}, Constants: [][]byte{make([]byte, 1<<20)}}
	for i := 0; os.Getenv(variable) != "" && i < 10_000; i++ {
		c.store(key(i), module)
	}
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	var writers []*exec.Cmd
	for range 2 {
		writer := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		writer.Env = append(os.Environ(), variable+"="+c.dir, "TMPDIR="+t.TempDir())
		if err := writer.Start(); err != nil {
			t.Fatal(err)
		}
		writers = append(writers, writer)
	}
	whole := func(i int) bool {
		file, err := os.ReadFile(c.path(key(i)))
		if err == nil {
			if _, err := format.Read(file); err != nil {
				t.Fatal(err)
			}
		}
		return err == nil
	}
	for seen := 0; seen < 20; time.Sleep(time.Millisecond) {
		if partial, _ := filepath.Glob(filepath.Join(c.dir, ".*.tmp")); whole(seen) && len(partial) > 0 {
			seen++
		}
	}
	kill()
	for _, writer := range writers {
		_ = writer.Wait()
	}
	whole(0)
	whole(1)
	c.maxEntries = 1
	c.store(key(0), module)
	if left, _ := os.ReadDir(c.dir); len(left) != 1 {
		t.Errorf("trimming left %v", left)
	}
}
