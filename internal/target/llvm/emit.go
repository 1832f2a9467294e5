// Package llvm translates kernel IR to LLVM IR, for CPUs and for NVIDIA's GPUs.
package llvm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
)

// The widest load that reads from @zeros, in bytes.
const zerosSize = 512

// A Form is what a module's text is meant for.
type Form bool

const (
	// Direct is for LLVM's code generator alone. Most kernels gain nothing from the optimiser, which takes longer than all else.
	Direct Form = false
	// ForOptimiser is for both.
	ForOptimiser Form = true
)

// Emit returns an LLVM module that defines the kernels, with the convention that format.Kernel describes.
func Emit(cpu machine.CPU, form Form, kernels ...*kernel.Func) string {
	m := &module{cpu: cpu, declarations: map[string]bool{}}
	fmt.Fprintf(&m.text, "source_filename = \"tenon\"\n@zeros = private constant [%d x i8] zeroinitializer, align 64\n", zerosSize)
	for _, k := range kernels {
		m.define(k, form)
	}
	for _, declaration := range slices.Sorted(maps.Keys(m.declarations)) {
		m.text.WriteString(declaration + "\n")
	}
	// With no built-ins, LLVM does not turn loops into calls of memset and memcpy.
	attributes := `nounwind "no-builtins" "min-legal-vector-width"="512" "prefer-vector-width"="512"`
	if cpu.Tune != "" {
		attributes += fmt.Sprintf(` "tune-cpu"=%q`, cpu.Tune)
	}
	fmt.Fprintf(&m.text, "attributes #0 = { %s }\n", attributes)
	return m.text.String()
}

type module struct {
	cpu          machine.CPU
	text         strings.Builder
	declarations map[string]bool
}

// A function is one kernel as it is being written.
type function struct {
	*module
	placement
	kernel      *kernel.Func
	entry       strings.Builder
	body        listing
	names       []string // by value ID
	temporaries int
	label       string // of the basic block being written
	dynamic     bool   // on a GPU, its shared arrays are parts of one whose size the launch gives
}

// define writes a kernel's function. For the optimiser, that only unpacks the buffers and passes them to the body, since only
// arguments can be marked as not overlapping.
func (m *module) define(k *kernel.Func, form Form) {
	f := &function{module: m, placement: place(k), kernel: k, names: make([]string, k.NumValues()), label: "entry"}
	for _, local := range k.Locals {
		f.local(local)
	}
	f.block(k.Body)

	var params, args, unpack strings.Builder
	for i, buffer := range k.Buffers {
		fmt.Fprintf(&params, "ptr noalias %%%s, ", buffer.Name)
		fmt.Fprintf(&args, "ptr %%%s, ", buffer.Name)
		fmt.Fprintf(&unpack, "  %%p%d = getelementptr ptr, ptr %%buffers, i64 %[1]d\n  %%%s = load ptr, ptr %%p%[1]d\n", i, buffer.Name)
	}
	const rest = "ptr noalias %sizes, i64 %part, i64 %parts"
	if form == Direct {
		fmt.Fprintf(&m.text, "\ndefine dso_local void @%s(ptr %%buffers, %s) #0 {\nentry:\n%s%s%s  ret void\n}\n", k.Name, rest, &f.entry, &unpack, &f.body)
		return
	}
	fmt.Fprintf(&m.text, "\ndefine private void @%s.body(%s%s) alwaysinline #0 {\nentry:\n%s%s  ret void\n}\n",
		k.Name, &params, rest, &f.entry, &f.body)
	fmt.Fprintf(&m.text, "\ndefine dso_local void @%s(ptr %%buffers, %s) #0 {\n%s  call void @%[1]s.body(%[4]s%[2]s)\n  ret void\n}\n",
		k.Name, rest, &unpack, &args)
}

func (f *function) local(m *kernel.Memory) {
	if m.Table == nil {
		fmt.Fprintf(&f.entry, "  %%%s = alloca [%d x %s], align 64\n", m.Name, m.Len, elementType(m))
	} else {
		fmt.Fprintf(&f.text, "\n%s = private constant %s, align 64\n", f.base(m), table(m))
	}
}

func elementType(m *kernel.Memory) string {
	return typeName(memoryType(kernel.Type{Elem: m.Elem, Lanes: 1}))
}

// table returns the type and the content of a constant array.
func table(m *kernel.Memory) string {
	stored := memoryType(kernel.Type{Elem: m.Elem, Lanes: 1})
	elements := make([]string, len(m.Table))
	for i, bits := range m.Table {
		elements[i] = typeName(stored) + " " + constant(stored, bits)
	}
	return fmt.Sprintf("[%d x %s] [%s]", m.Len, typeName(stored), strings.Join(elements, ", "))
}

func (f *function) base(m *kernel.Memory) string {
	if m.Table != nil {
		return "@" + f.kernel.Name + "." + m.Name
	}
	return "%" + m.Name
}

func (f *function) fresh(prefix string) string {
	f.temporaries++
	return fmt.Sprint(prefix, f.temporaries)
}

// do writes an instruction that has no result.
func (f *function) do(format string, args ...any) { fmt.Fprintf(&f.body, "  "+format+"\n", args...) }

// let writes an instruction and returns the name of its result.
func (f *function) let(format string, args ...any) string {
	name := f.fresh("%t")
	f.do("%s = %s", name, fmt.Sprintf(format, args...))
	return name
}

// call declares and calls an intrinsic. Each argument is a type and a value.
func (f *function) call(result, name string, args ...[2]string) string {
	var types, operands []string
	for _, arg := range args {
		types, operands = append(types, arg[0]), append(operands, arg[0]+" "+arg[1])
	}
	f.declarations[fmt.Sprintf("declare %s @llvm.%s(%s)", result, name, strings.Join(types, ", "))] = true
	instruction := fmt.Sprintf("call %s @llvm.%s(%s)", result, name, strings.Join(operands, ", "))
	if result == "void" {
		f.do("%s", instruction)
		return ""
	}
	return f.let("%s", instruction)
}

func (f *function) name(v *kernel.Value) string { return f.names[v.ID] }

func (f *function) operand(v *kernel.Value) [2]string { return [2]string{typeName(v.Type), f.name(v)} }

func (f *function) typed(v *kernel.Value) string { return typeName(v.Type) + " " + f.name(v) }

func (f *function) start(label string) {
	f.label = label
	fmt.Fprintf(&f.body, "%s:\n", label)
}

func (f *function) block(b *kernel.Block) {
	f.pointers = append(f.pointers, map[element]pointer{})
	defer func() { f.pointers = f.pointers[:len(f.pointers)-1] }()
	for _, v := range b.Values {
		if f.live != nil && !f.live[v.ID] && v.Op != kernel.Abreast || f.kernel.Threads > 0 && f.gpuOp(v) {
			continue
		}
		switch v.Op {
		case kernel.For:
			f.forLoop(v)
		case kernel.While:
			f.whileLoop(v)
		case kernel.If:
			f.branch(v)
		case kernel.Declare:
			f.define(v, "poison")
			defer f.define(v, "")
		case kernel.Get:
			f.define(v, f.name(v.Args[0]))
		case kernel.Set:
			f.define(v.Args[0], f.name(v.Args[1]))
		case kernel.Load:
			f.hoist(v, f.load)
		case kernel.Store:
			f.store(v)
		case kernel.Address:
			f.names[v.ID] = f.base(v.Memory)
		case kernel.Call:
			f.callLinked(v)
		case kernel.Prefetch:
			const read, secondLevel, data = "0", "2", "1"
			f.call("void", "prefetch.p0", [2]string{"ptr", f.address(v)}, i32(read), i32(secondLevel), i32(data))
		case kernel.Abreast:
			f.abreast(v.Args)
		default:
			f.hoist(v, f.arithmetic)
		}
	}
}

func i32(value string) [2]string { return [2]string{"i32", value} }
