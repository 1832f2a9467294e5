package spv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// What every device has room for, in bytes.
const (
	MaxPushed    = 128      // of push constants
	MaxArguments = 16 << 10 // of a uniform buffer
)

// WatchSuffix turns a kernel's name into that of its second entry point, which also has the binding Overrun.
const WatchSuffix = "_watched"

// Role says what a binding, or a word of the arguments, stands for.
type Role string

// The roles. As a word, a buffer is its device address, or else its offset in Gathered.
const (
	Size      Role = "size"      // a word: one of the dispatch's sizes
	In        Role = "in"        // one of the dispatch's buffers, which is only read
	Out       Role = "out"       // one that is written
	Gathered  Role = "gathered"  // a storage buffer with copies of the inputs that have no binding of their own
	Arguments Role = "arguments" // a uniform buffer with the words, if they are too many to push
	Overrun   Role = "overrun"   // a storage buffer of one word, 0, that is set if the device cut a loop short
)

// Operand is what the driver puts in a binding or a word. Its String is the name of the variable or the member.
type Operand struct {
	Role  Role
	Index int  // among the dispatch's sizes or buffers
	High  bool // the word is the upper half of the number
}

const highSuffix = "_high"

func (o Operand) String() string {
	if o.High {
		return fmt.Sprint(o.Role, o.Index, highSuffix)
	}
	return fmt.Sprint(o.Role, o.Index)
}

// IsBuffer reports whether o is one of the dispatch's buffers.
func (o Operand) IsBuffer() bool { return o.Role == In || o.Role == Out }

// Layout is how a shader is called.
type Layout struct {
	Capabilities []uint32
	Bindings     []Operand // by number, in descriptor set 0; the last is Overrun
	Words        []Operand // the arguments
}

// Pushed reports whether the words are push constants.
func (l *Layout) Pushed() bool { return len(l.Words) > 0 && 4*len(l.Words) <= MaxPushed }

// Addressed reports whether buffers are passed by their device addresses.
func (l *Layout) Addressed() bool {
	return slices.Contains(l.Capabilities, CapPhysicalStorageBufferAddresses)
}

// StorageBuffers counts those of the kernel's plain entry point.
func (l *Layout) StorageBuffers() (n int) {
	for _, o := range l.Bindings {
		if o.IsBuffer() || o.Role == Gathered {
			n++
		}
	}
	return n
}

// Reflect reads a kernel's layout from the shader's names and decorations, and checks it against what a dispatch gives.
func (m *Module) Reflect(kernel string, buffers, sizes int) (*Layout, error) {
	l := new(Layout)
	names, bound := map[uint32]string{}, map[uint32]string{}
	var entries, members []string
	for _, in := range m.Instructions {
		switch x := in.Operands; {
		case in.Op == OpCapability:
			l.Capabilities = append(l.Capabilities, x...)
		case in.Op == OpEntryPoint && len(x) > 2:
			entries = append(entries, textAt(x[2:]))
		case in.Op == OpName && len(x) > 1:
			names[x[0]] = textAt(x[1:])
		case in.Op == OpMemberName && len(x) > 2:
			members = append(members, textAt(x[2:]))
		case in.Op == OpDecorate && len(x) == 3 && x[1] == DecorationBinding:
			bound[x[2]] = names[x[0]]
		}
	}
	counts := map[Role]int{Size: sizes, In: buffers, Out: buffers, Gathered: 1, Arguments: 1, Overrun: 1}
	var err error
	parse := func(name string) Operand {
		rest, high := strings.CutSuffix(name, highSuffix)
		role := strings.TrimRight(rest, "0123456789")
		index, bad := strconv.Atoi(rest[len(role):])
		if bad != nil || index >= counts[Role(role)] {
			err = fmt.Errorf("the shader asks for %q, which a dispatch of %d buffers and %d sizes does not have", name, buffers, sizes)
		}
		return Operand{Role(role), index, high}
	}
	for number := range uint32(len(bound)) {
		l.Bindings = append(l.Bindings, parse(bound[number]))
	}
	for _, name := range members {
		l.Words = append(l.Words, parse(name))
	}
	if !slices.Equal(entries, []string{kernel, kernel + WatchSuffix}) || len(l.Bindings) == 0 || l.Bindings[len(l.Bindings)-1].Role != Overrun {
		return nil, fmt.Errorf("the shader has the entry points %q, and is not that of kernel %s", entries, kernel)
	}
	return l, err
}
