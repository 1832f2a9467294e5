package cpu

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tenon/tenon/internal/runtime/mem"
)

// The parts of little-endian ELF that a library with no imports uses. Package debug/elf would bring DWARF and two
// decompressors into every program that runs a model.
type (
	elfHeader struct {
		Ident                                  [16]byte
		Type, Machine                          uint16
		_                                      uint32
		_, Segments, Sections                  elfWord
		_                                      uint32
		_, _, SegmentCount, _, SectionCount, _ uint16
	}
	elfSection struct {
		_, Type            uint32
		_, _, Offset, Size elfWord
		Link, _            uint32
		_, _               elfWord
	}
)

const (
	typeShared                           = 3
	segmentLoad, segmentTLS              = 1, 7
	flagExecute, flagWrite               = 1, 2
	sectionRela, sectionDynsym           = 4, 11
	sectionRel, sectionInit, sectionRelr = 9, 14, 19
	symbolFunction                       = 2
	relocNone                            = 0

	maxImage = 1 << 30
)

// An architecture is ELF's number for one, and its numbers for the kinds of relocation that the loader carries out.
type architecture struct {
	machine                                  uint16
	relative, absolute, globalData, jumpSlot uint32
}

var errBounds = errors.New("the ELF file points outside itself")

// A function is one that a loaded library exports.
type function struct{ address, size uintptr }

// A library is an ELF file on its way into memory.
type library struct {
	file, image []byte
	segments    []elfSegment
	sections    []elfSection
}

// loadELF maps a shared library that has no imports, and returns the mapping and the functions in it.
func loadELF(file []byte) (image []byte, functions map[string]function, err error) {
	l := &library{file: file}
	if err := l.parse(); err != nil {
		return nil, nil, err
	}
	if functions, err = l.load(); err != nil {
		if l.image != nil {
			err = errors.Join(err, mem.Unmap(l.image))
		}
		return nil, nil, err
	}
	return l.image, functions, nil
}

func within(data []byte, offset, size elfWord) ([]byte, error) {
	if offset > elfWord(len(data)) || size > elfWord(len(data))-offset {
		return nil, errBounds
	}
	return data[offset : offset+size], nil
}

func entrySize[T any]() elfWord { return elfWord(len(mem.Bytes(make([]T, 1)))) }

// table copies out the entries in size bytes of file. Each T is laid out in memory as it is in the file.
func table[T any](file []byte, offset, size elfWord) ([]T, error) {
	data, err := within(file, offset, size)
	if err != nil {
		return nil, err
	}
	entries := make([]T, size/entrySize[T]())
	copy(mem.Bytes(entries), data)
	return entries, nil
}

func (l *library) parse() error {
	header, err := table[elfHeader](l.file, 0, entrySize[elfHeader]())
	if err != nil || !bytes.HasPrefix(l.file, []byte(elfMagic)) || header[0].Type != typeShared || header[0].Machine != native().machine {
		return errors.New("it is not an ELF shared library for this architecture")
	}
	h := &header[0]
	segments, err := table[elfSegment](l.file, h.Segments, elfWord(h.SegmentCount)*entrySize[elfSegment]())
	if err != nil {
		return err
	}
	for _, s := range segments {
		switch {
		case s.Type == segmentTLS:
			return errors.New("it uses thread-local storage")
		case s.Type == segmentLoad && (s.Address > maxImage || s.Size > maxImage-s.Address || s.FileSize > s.Size):
			return errBounds
		case s.Type == segmentLoad && s.Size > 0:
			l.segments = append(l.segments, s)
		}
	}
	l.sections, err = table[elfSection](l.file, h.Sections, elfWord(h.SectionCount)*entrySize[elfSection]())
	return err
}

func (l *library) load() (functions map[string]function, err error) {
	size := 1
	for _, s := range l.segments {
		size = max(size, int(s.Address+s.Size))
	}
	if l.image, err = mem.Map(mem.RoundUp(size, mem.PageSize)); err != nil {
		return nil, err
	}
	for _, s := range l.segments {
		content, err := within(l.file, s.Offset, s.FileSize)
		if err != nil {
			return nil, err
		}
		copy(l.image[s.Address:], content)
	}
	var symbols []elfSymbol
	for _, s := range l.sections {
		switch s.Type {
		case sectionDynsym:
			if symbols, functions, err = l.symbols(s); err != nil {
				return nil, err
			}
		case sectionOtherRelocations, sectionRelr, sectionInit:
			return nil, fmt.Errorf("it has a section of type %d, which the loader does not carry out", s.Type)
		}
	}
	for _, s := range l.sections {
		if s.Type == sectionRelocations {
			if err := l.relocate(s, symbols); err != nil {
				return nil, err
			}
		}
	}
	return functions, l.protect()
}

func (l *library) symbols(s elfSection) ([]elfSymbol, map[string]function, error) {
	symbols, err := table[elfSymbol](l.file, s.Offset, s.Size)
	if err != nil || s.Link >= uint32(len(l.sections)) {
		return nil, nil, errBounds
	}
	names, err := within(l.file, l.sections[s.Link].Offset, l.sections[s.Link].Size)
	if err != nil {
		return nil, nil, err
	}
	functions := map[string]function{}
	for i, symbol := range symbols {
		if elfWord(symbol.Name) >= elfWord(len(names)) {
			return nil, nil, errBounds
		}
		name := names[symbol.Name:]
		if end := bytes.IndexByte(name, 0); end >= 0 { // bytes.Cut would add some kilobytes to every program.
			name = name[:end]
		}
		switch {
		case i > 0 && symbol.Section == 0:
			return nil, nil, fmt.Errorf("it imports %q", name)
		case symbol.Info&0xf != symbolFunction:
		case symbol.Address >= elfWord(len(l.image)):
			return nil, nil, errBounds
		default:
			functions[string(name)] = function{mem.Address(l.image) + uintptr(symbol.Address), uintptr(symbol.Size)}
		}
	}
	return symbols, functions, nil
}

func (l *library) relocate(s elfSection, symbols []elfSymbol) error {
	relocations, err := table[elfRelocation](l.file, s.Offset, s.Size)
	if err != nil {
		return err
	}
	for _, r := range relocations {
		place, err := within(l.image, r.Address, entrySize[elfWord]())
		if err != nil {
			return err
		}
		kind, symbol, value := r.decode(place)
		switch arch := native(); kind {
		case relocNone:
			continue
		case arch.relative:
		case arch.absolute, arch.globalData, arch.jumpSlot:
			if elfWord(symbol) >= elfWord(len(symbols)) {
				return errBounds
			}
			value += symbols[symbol].Address
		default:
			return fmt.Errorf("it has a relocation of the unknown type %d", kind)
		}
		copy(place, mem.Bytes([]elfWord{elfWord(mem.Address(l.image)) + value}))
	}
	return nil
}

// protect makes the code executable and everything read-only. Kernels run on many threads at once, so they have no
// use for writable data.
func (l *library) protect() error {
	if err := mem.Protect(l.image, mem.Read); err != nil {
		return err
	}
	for _, s := range l.segments {
		if s.Flags&flagExecute == 0 {
			continue
		}
		if s.Flags&flagWrite != 0 {
			return errors.New("it has a segment that is both writable and executable")
		}
		pages := l.image[int(s.Address)&^(mem.PageSize-1) : mem.RoundUp(int(s.Address+s.Size), mem.PageSize)]
		if err := makeExecutable(pages); err != nil {
			return err
		}
	}
	return nil
}

func makeExecutable(pages []byte) error {
	if err := mem.Protect(pages, mem.ReadExecute); err != nil {
		return fmt.Errorf("the system does not let this process run code from memory: %w", err)
	}
	return nil
}
