package format

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/tenon/tenon/internal/format/errkind"
)

// A file is a header, the index, the weights and a checksum:
//
//	0   Magic
//	8   uint32  Version
//	12  uint32  length of the index
//	16  uint64  length of the file
//	24  the index, a FlatBuffer
//	    the constants, each padded with zeros in front to a multiple of ConstantAlignment
//	    uint32  CRC-32C of every byte before it
//
// The header and the checksum are the same in every version, so that damage is never taken for a newer format.
const (
	// Magic begins every module file. Its first and last bytes catch a transfer as text.
	Magic = "\x89TENON\r\n"
	// Version is the format that Write writes, and the newest that Read reads.
	Version = 2

	headerSize   = 24
	checksumSize = 4
)

// ErrDamaged is wrapped by the errors of Read for a module that is not as the compiler wrote it.
var ErrDamaged = errkind.ErrDamaged

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func aligned(offset uint64) uint64 {
	return (offset + ConstantAlignment - 1) &^ (ConstantAlignment - 1)
}

// Write writes m as a module file, without copying its constants. Equal modules give equal bytes.
func Write(w io.Writer, m *Module) error {
	if err := m.Verify(); err != nil {
		return fmt.Errorf("compiler bug: invalid module: %w", err)
	}
	index := encode(m)
	pieces := [][]byte{nil, index}
	size := uint64(headerSize + len(index))
	var zeros [ConstantAlignment]byte
	for _, constant := range m.Constants {
		pieces = append(pieces, zeros[:aligned(size)-size], constant)
		size = aligned(size) + uint64(len(constant))
	}
	header := binary.LittleEndian.AppendUint32([]byte(Magic), Version)
	header = binary.LittleEndian.AppendUint32(header, uint32(len(index)))
	pieces[0] = binary.LittleEndian.AppendUint64(header, size+checksumSize)

	var sum uint32
	for _, piece := range pieces {
		sum = crc32.Update(sum, castagnoli, piece)
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return binary.Write(w, binary.LittleEndian, sum)
}

// Read decodes and verifies a module file. The module's constants and machine code are slices of data.
func Read(data []byte) (*Module, error) {
	if !bytes.HasPrefix(data, []byte(Magic)) {
		return nil, errkind.Errorf(ErrDamaged, "not a Tenon module: make one from a model with 'tenon compile MODEL -o OUT.tenon'")
	}
	if len(data) < headerSize+checksumSize {
		return nil, damaged("it is cut short at %d bytes", len(data))
	}
	if size := binary.LittleEndian.Uint64(data[16:]); size != uint64(len(data)) {
		return nil, damaged("it has %d bytes, and its header says %d", len(data), size)
	}
	body, sum := data[:len(data)-checksumSize], data[len(data)-checksumSize:]
	if crc32.Checksum(body, castagnoli) != binary.LittleEndian.Uint32(sum) {
		return nil, damaged("its checksum does not match")
	}
	if version := binary.LittleEndian.Uint32(data[8:]); version < 1 || version > Version {
		return nil, fmt.Errorf("the module has format version %d, and this Tenon reads up to version %d: "+
			"use a newer Tenon, or compile the model again with this one", version, Version)
	}
	end := headerSize + uint64(binary.LittleEndian.Uint32(data[12:]))
	if end > uint64(len(body)) {
		return nil, damaged("its index runs past its end")
	}
	m, err := decode(slices.Clip(body[headerSize:end]), body[min(aligned(end), uint64(len(body))):])
	if err == nil {
		err = m.Verify()
	}
	if err != nil {
		return nil, damaged("%v", err)
	}
	return m, nil
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s; copy or compile it again", ErrDamaged, fmt.Sprintf(format, args...))
}
