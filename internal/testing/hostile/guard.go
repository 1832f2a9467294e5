// Package hostile is for tests. It runs CPU kernels with each buffer against a page that cannot be touched, on inputs
// that are meant to lead them astray. A kernel that leaves its buffer ends the process. It also takes
// what the fuzzers make through the compiler.
package hostile

import (
	"bytes"
	"errors"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/hal"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// Guarded loads a module's CPU program twice: with each buffer ending at a guard page, and with each starting at one.
func Guarded(m *format.Module, options ...tenon.Option) ([]*tenon.Module, error) {
	renamed := *m
	renamed.Programs = slices.Clone(m.Programs)
	for i, p := range m.Programs {
		if p.Target == "cpu" {
			renamed.Programs[i].Target = guarded
		}
	}
	var file bytes.Buffer
	if err := format.Write(&file, &renamed); err != nil {
		return nil, err
	}
	ends, err := tenon.Load(file.Bytes(), append(slices.Clip(options), tenon.WithDevice(guarded+":0"))...)
	if err != nil {
		return nil, err
	}
	starts, err := tenon.Load(file.Bytes(), append(slices.Clip(options), tenon.WithDevice(guarded+":1"))...)
	return []*tenon.Module{ends, starts}, err
}

const guarded = "guarded"

func init() {
	hal.Register(guarded, func() ([]hal.Device, error) {
		cpu, err := hal.Find("cpu")
		return []hal.Device{device{cpu, 0}, device{cpu, 1}}, err
	})
}

// A device is the CPU with other memory.
type device struct {
	hal.Device
	ordinal int
}

func (d device) Info() hal.Info {
	info := d.Device.Info()
	info.Target, info.Ordinal = guarded, d.ordinal
	return info
}

func (d device) Load(program *format.Program, constants [][]byte, options hal.Options) (hal.Executable, error) {
	inner, err := d.Device.Load(program, constants, options)
	if err != nil {
		return nil, err
	}
	e := &executable{Executable: inner, pages: pages{atEnd: d.ordinal == 0}, constants: make([]hal.Buffer, len(constants))}
	for i, c := range constants {
		if err := e.readOnly(&e.constants[i], c); err != nil {
			return nil, errors.Join(err, e.Close())
		}
	}
	return e, nil
}

type executable struct {
	hal.Executable
	pages
	constants []hal.Buffer
}

func (e *executable) Constant(ordinal int) hal.Buffer { return e.constants[ordinal] }

func (e *executable) Reserve(sizes []int) ([]hal.Buffer, error) {
	buffers := make([]hal.Buffer, len(sizes))
	for i, size := range sizes {
		if err := e.place(&buffers[i], size); err != nil {
			return nil, err
		}
	}
	return buffers, nil
}

func (e *executable) Begin() (hal.Stream, error) {
	inner, err := e.Executable.Begin()
	return &stream{inner, pages{atEnd: e.atEnd}}, err
}

func (e *executable) Close() error {
	e.unmapAll()
	return e.Executable.Close()
}

type stream struct {
	hal.Stream
	pages
}

func (s *stream) Alloc(b *hal.Buffer, size int) error     { return s.place(b, size) }
func (s *stream) Input(b *hal.Buffer, host []byte) error  { return s.readOnly(b, host) }
func (s *stream) Output(b *hal.Buffer, host []byte) error { return s.place(b, len(host)) }
func (s *stream) Free(b *hal.Buffer)                      { s.unmap(b.Block) }

func (s *stream) End() {
	s.Stream.End()
	s.unmapAll()
}

// pages gives each buffer a mapping of its own, with a guard on either side.
type pages struct {
	atEnd    bool
	mappings [][]byte // by Block
}

// guardSize is enough to catch an index that is off by many rows.
const guardSize = 1 << 20

func (p *pages) place(b *hal.Buffer, size int) error {
	room := mem.RoundUp(size, mem.PageSize)
	mapping, err := mem.Map(room + 2*guardSize)
	if err != nil {
		return err
	}
	start := guardSize
	if p.atEnd {
		start += room - size
	}
	*b = hal.Buffer{Size: size, Host: mapping[start : start+size], Block: len(p.mappings)}
	p.mappings = append(p.mappings, mapping)
	for i := range b.Host {
		b.Host[i] = 0x7f // What nothing has written makes a wild index, and a float that shows.
	}
	return errors.Join(mem.Protect(mapping[:guardSize], mem.None), mem.Protect(mapping[guardSize+room:], mem.None))
}

func (p *pages) readOnly(b *hal.Buffer, content []byte) error {
	if err := p.place(b, len(content)); err != nil || len(content) == 0 {
		return err
	}
	copy(b.Host, content)
	mapping := p.mappings[b.Block]
	return mem.Protect(mapping[guardSize:len(mapping)-guardSize], mem.Read)
}

func (p *pages) unmap(block int) {
	if p.mappings[block] != nil {
		_ = mem.Unmap(p.mappings[block]) // It fails only for what was never mapped.
		p.mappings[block] = nil
	}
}

func (p *pages) unmapAll() {
	for block := range p.mappings {
		p.unmap(block)
	}
}
