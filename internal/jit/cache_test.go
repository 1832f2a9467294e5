package jit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/hlo"
)

func TestCompilesOnlyWhatTheCacheLacks(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TENON_CACHE", dir)
	imports := 0
	load := func(identity string, want int) {
		t.Helper()
		m, err := (&Loader{Device: "cpu"}).Load(t.Context(), Program{
			Identify: func(w io.Writer) error {
				_, err := io.WriteString(w, identity)
				return err
			},
			Import: func() (*hlo.Module, error) {
				imports++
				b := hlo.NewBuilder("main", nil)
				f := b.Finish(b.Param(hlo.Scalar(dtype.F32)))
				f.Signature = &format.Signature{Inputs: []format.Param{{DType: dtype.F32}}, Outputs: []format.Param{{DType: dtype.F32}}}
				return &hlo.Module{Funcs: []*hlo.Func{f}}, nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		if err := m.Close(); err != nil || imports != want {
			t.Fatalf("%d compilations, want %d: %v", imports, want, err)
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
