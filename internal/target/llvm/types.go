package llvm

import (
	"fmt"
	"math"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

func typeName(t kernel.Type) string {
	var name string
	switch t.Elem {
	case dtype.Bool:
		name = "i1"
	case dtype.F16:
		name = "half"
	case dtype.F32:
		name = "float"
	case dtype.F64:
		name = "double"
	default:
		name = fmt.Sprint("i", t.Elem.Bits())
	}
	return vectorOf(name, t.Lanes)
}

func vectorOf(element string, lanes int) string {
	if lanes == 1 {
		return element
	}
	return fmt.Sprintf("<%d x %s>", lanes, element)
}

// suffix is how the name of an intrinsic spells a type.
func suffix(t kernel.Type) string {
	name := fmt.Sprint("i", t.Elem.Bits())
	if t.Elem.Is(dtype.Float) {
		name = t.Elem.String()
	}
	if t.Lanes == 1 {
		return name
	}
	return fmt.Sprint("v", t.Lanes, name)
}

// memoryType is the type that holds t in memory.
func memoryType(t kernel.Type) kernel.Type {
	if t.Elem == dtype.Bool {
		return t.Of(dtype.U8)
	}
	return t
}

func constant(t kernel.Type, bits uint64) string {
	return lanewise(t, func(int) uint64 { return bits })
}

// lanewise returns the constant with the given bits in each lane.
func lanewise(t kernel.Type, bits func(lane int) uint64) string {
	scalar := kernel.Type{Elem: t.Elem, Lanes: 1}
	if t.Lanes == 1 {
		return scalarConstant(t.Elem, bits(0))
	}
	lanes := make([]string, t.Lanes)
	for i := range lanes {
		lanes[i] = typeName(scalar) + " " + scalarConstant(t.Elem, bits(i))
	}
	return "<" + strings.Join(lanes, ", ") + ">"
}

func scalarConstant(t dtype.Type, bits uint64) string {
	switch t {
	case dtype.Bool:
		return fmt.Sprint(bits != 0)
	case dtype.F32:
		// LLVM spells a float as the double of the same value. A NaN is widened by hand, to keep its bits.
		if x := t.Decode(bits); math.IsNaN(x) {
			bits = bits>>31<<63 | 0x7ff<<52 | bits&(1<<23-1)<<29
		} else {
			bits = math.Float64bits(x)
		}
		fallthrough
	case dtype.F64:
		return fmt.Sprintf("0x%016X", bits)
	}
	spare := 64 - t.Bits()
	return fmt.Sprint(int64(bits) << spare >> spare)
}
