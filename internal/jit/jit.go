// Package jit makes a source program ready to run on this machine: it compiles it, through a cache on disk, or
// hands it to the reference evaluator.
package jit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/hlo"
	"github.com/tenon/tenon/internal/pipeline"
	"github.com/tenon/tenon/internal/reference"
	"github.com/tenon/tenon/internal/runtime/cpu"
	"github.com/tenon/tenon/internal/source"
	"github.com/tenon/tenon/internal/target/llvm"
)

// Reference is the device that stands for the reference evaluator.
const Reference = "ref"

// Program is something to compile.
type Program struct {
	// Import returns its tensor IR. It is not called if the cache has the program.
	Import func() (*hlo.Module, error)
	// Identify writes all that Import's result depends on. If it is nil, the program is not cached.
	Identify func(io.Writer) error
}

// File returns the program of a source model.
func File(path string, options frontend.Options) Program {
	return Program{
		Import:   func() (*hlo.Module, error) { return source.Import(path, options) },
		Identify: func(w io.Writer) error { return source.Identify(w, path, options) },
	}
}

// Loader loads programs for one device.
type Loader struct {
	Device string
	// Observe, if set, follows each compilation.
	Observe func(pipeline.Event)
	// Fallback, if set, hears why the CPU cannot run compiled code, and the reference evaluator then stands in.
	// It is called at most once.
	Fallback func(reason error)
}

// Load returns p as a module.
func (l *Loader) Load(ctx context.Context, p Program, options ...tenon.Option) (*tenon.Module, error) {
	var toolchain *llvm.Toolchain
	if l.Device != Reference {
		err := cpu.Available()
		if err == nil {
			toolchain, err = llvm.FindToolchain()
		}
		if err != nil && (l.Fallback == nil || l.Device != "cpu" && l.Device != "auto") {
			return nil, err
		}
		if err != nil {
			l.Fallback(err)
			l.Device = Reference
		}
	}
	if l.Device == Reference {
		m, err := p.Import()
		if err != nil {
			return nil, err
		}
		return reference.Load(m, options...)
	}

	options = append(slices.Clip(options), tenon.WithDevice(l.Device))
	var key string
	var cache cache
	if p.Identify != nil {
		var err error
		if key, err = l.key(p, toolchain); err != nil {
			return nil, err
		}
		cache = openCache()
	}
	if path, ok := cache.find(key); ok {
		// An entry that is damaged, or that another process has just evicted, is made again.
		if m, err := tenon.Open(path, options...); err == nil {
			return m, nil
		}
	}
	compiled, err := l.compile(ctx, p)
	if err != nil {
		return nil, err
	}
	if path, ok := cache.store(key, compiled); ok {
		if m, err := tenon.Open(path, options...); err == nil {
			return m, nil
		}
	}
	var file bytes.Buffer
	if err := format.Write(&file, compiled); err != nil {
		return nil, err
	}
	return tenon.Load(file.Bytes(), options...)
}

func (l *Loader) compile(ctx context.Context, p Program) (*format.Module, error) {
	m, err := p.Import()
	if err != nil {
		return nil, err
	}
	target := l.Device
	if target == "auto" {
		target = "*"
	}
	return pipeline.Compile(ctx, m, pipeline.Options{Targets: []string{target}, CPUs: []string{"host"}, Observe: l.Observe})
}

// key names all that decides the module: the program, the machine, the toolchain and Tenon itself.
func (l *Loader) key(p Program, toolchain *llvm.Toolchain) (string, error) {
	self, err := os.Executable()
	h := sha256.New()
	fmt.Fprintln(h, l.Device, cpu.Features(), toolchain.Version)
	for _, path := range []string{self, toolchain.Clang, toolchain.Linker} {
		info, statErr := os.Stat(path)
		if err = errors.Join(err, statErr); err != nil {
			return "", fmt.Errorf("cannot identify the compiler for its cache: %w", err)
		}
		fmt.Fprintln(h, path, info.Size(), info.ModTime().UnixNano())
	}
	if err := p.Identify(h); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", h.Sum(nil)), nil
}
