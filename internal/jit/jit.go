// Package jit makes a source program ready to run on this machine: it compiles it, through a cache on disk, or
// hands it to the reference evaluator.
package jit

import (
	"context"
	"errors"
	"io"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/hlo"
	"github.com/tenon/tenon/internal/reference"
	"github.com/tenon/tenon/internal/source"
)

// Reference is the device that stands for the reference evaluator.
const Reference = "ref"

// Program is something to compile.
type Program struct {
	// Import returns its tensor IR. It is not called if the cache has the program.
	Import func() (*hlo.Module, error)
	// Identify writes all that Import's result depends on.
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
}

// Load returns p as a module.
func (l *Loader) Load(_ context.Context, p Program, options ...tenon.Option) (*tenon.Module, error) {
	if l.Device != Reference {
		return nil, errors.New("source models run only with --device ref")
	}
	m, err := p.Import()
	if err != nil {
		return nil, err
	}
	return reference.Load(m, options...)
}
