//go:build arm

package cpu

import "encoding/binary"

// The parts of 32-bit ELF that differ from the 64-bit form.
type (
	elfWord    = uint32
	elfSegment struct{ Type, Offset, Address, _, FileSize, Size, Flags, _ uint32 }
	elfSymbol  struct {
		Name, Address, Size uint32
		Info, _             uint8
		Section             uint16
	}
	elfRelocation struct{ Address, Info uint32 }
)

const (
	elfMagic                                    = "\x7fELF\x01\x01"
	sectionRelocations, sectionOtherRelocations = sectionRel, sectionRela
)

func native() architecture {
	return architecture{machine: 40, relative: 23, absolute: 2, globalData: 21, jumpSlot: 22}
}

// decode takes the addend from the place that is relocated, but for the kinds that have none.
func (r elfRelocation) decode(place []byte) (kind, symbol uint32, addend elfWord) {
	kind, symbol = r.Info&0xff, r.Info>>8
	if kind == native().globalData || kind == native().jumpSlot {
		return kind, symbol, 0
	}
	return kind, symbol, binary.LittleEndian.Uint32(place)
}
