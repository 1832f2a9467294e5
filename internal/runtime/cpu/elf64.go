//go:build !arm

package cpu

import "runtime"

// The parts of 64-bit ELF that differ from the 32-bit form.
type (
	elfWord    = uint64
	elfSegment struct {
		Type, Flags                           uint32
		Offset, Address, _, FileSize, Size, _ uint64
	}
	elfSymbol struct {
		Name          uint32
		Info, _       uint8
		Section       uint16
		Address, Size uint64
	}
	elfRelocation struct {
		Address      uint64
		Type, Symbol uint32
		Addend       uint64
	}
)

const (
	elfMagic                                    = "\x7fELF\x02\x01"
	sectionRelocations, sectionOtherRelocations = sectionRela, sectionRel
)

func native() architecture {
	if runtime.GOARCH == "arm64" {
		return architecture{machine: 183, relative: 1027, absolute: 257, globalData: 1025, jumpSlot: 1026}
	}
	return architecture{machine: 62, relative: 8, absolute: 1, globalData: 6, jumpSlot: 7}
}

func (r elfRelocation) decode([]byte) (kind, symbol uint32, addend elfWord) {
	return r.Type, r.Symbol, r.Addend
}
