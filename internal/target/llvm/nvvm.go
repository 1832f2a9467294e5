package llvm

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// EmitNVVM returns an LLVM module that defines kernels for NVIDIA's GPUs. Each takes its buffers and then, as I64, as
// many sizes as are given for it.
func EmitNVVM(kernels []*kernel.Func, sizes []int) string {
	m := &module{declarations: map[string]bool{}}
	m.text.WriteString("source_filename = \"tenon\"\n")
	var annotations []string
	for i, k := range kernels {
		m.defineEntry(k, sizes[i])
		annotations = append(annotations, fmt.Sprint("!", i))
		// Unless it is told how few blocks on a multiprocessor will do, the assembler spills registers to fit more.
		blocks := 1
		if k.Paired {
			blocks = 2
		}
		fmt.Fprintf(&m.text, "!%d = !{ptr @%s, !\"kernel\", i32 1, !\"reqntidx\", i32 %d, !\"minctasm\", i32 %d}\n", i, k.Name, k.Threads, blocks)
	}
	for _, declaration := range slices.Sorted(maps.Keys(m.declarations)) {
		m.text.WriteString(declaration + "\n")
	}
	fmt.Fprintf(&m.text, "attributes #0 = { convergent nounwind \"no-builtins\" }\n!nvvm.annotations = !{%s}\n", strings.Join(annotations, ", "))
	return m.text.String()
}

func (m *module) defineEntry(k *kernel.Func, sizes int) {
	f := &function{module: m, kernel: k, names: make([]string, k.NumValues()), label: "entry"}
	launch := format.CUDALaunch{SharedBytes: f.gpuLocals(), Blocks: -1}
	if k.Groups != nil {
		launch.Blocks = *k.Groups
	}
	if launch.SharedBytes > 0 || k.Groups != nil {
		fmt.Fprintf(&m.text, "\nmodule asm %q\n", launch.Comment(k.Name))
	}
	f.block(k.Body)

	var params []string
	for _, buffer := range k.Buffers {
		attributes := "align 16"
		if buffer.ReadOnly {
			attributes += " noalias readonly" // which lets loads go through the read-only cache
		}
		params = append(params, fmt.Sprintf("%s %s %%%s", f.pointerType(buffer), attributes, buffer.Name))
	}
	for i := range sizes {
		params = append(params, fmt.Sprintf("i64 %%size%d", i))
	}
	fmt.Fprintf(&m.text, "\ndefine ptx_kernel void @%s(%s) #0 {\nentry:\n%s%s  ret void\n}\n", k.Name, strings.Join(params, ", "), &f.entry, &f.body)
}

// PTX's state spaces.
const (
	globalSpace = "addrspace(1)"
	sharedSpace = "addrspace(3)"
)

func (f *function) pointerType(m *kernel.Memory) string {
	switch {
	case m.Shared:
		return "ptr " + sharedSpace
	case m.Table != nil || slices.Contains(f.kernel.Buffers, m):
		return "ptr " + globalSpace
	}
	return "ptr"
}

// gpuBase names a memory. PTX has no dots in names.
func (f *function) gpuBase(m *kernel.Memory) string {
	if m.Shared && f.dynamic {
		return "%" + m.Name
	} else if m.Shared || m.Table != nil {
		return "@" + f.kernel.Name + "_" + m.Name
	}
	return "%" + m.Name
}

// maxStaticShared is the most shared memory that PTX can declare. A kernel that needs more is given it all at its launch.
const maxStaticShared = 48 << 10

// sharedAlignment starts each shared array in the first bank. NVIDIA's programming guide advises that for asynchronous copies.
const sharedAlignment = 128

// gpuLocals declares the kernel's arrays, and returns the bytes of dynamic shared memory that they take.
func (f *function) gpuLocals() (dynamicBytes int32) {
	offsets, total := map[*kernel.Memory]int{}, 0
	for _, m := range f.kernel.Locals {
		if m.Shared {
			offsets[m], total = total, total+(m.Len*m.Elem.Size()+sharedAlignment-1)&^(sharedAlignment-1)
		}
	}
	if f.dynamic = total > maxStaticShared; f.dynamic {
		dynamicBytes = int32(total)
		fmt.Fprintf(&f.text, "\n@%s_shared = external %s global [0 x i8], align %d\n", f.kernel.Name, sharedSpace, sharedAlignment)
	}
	for _, m := range f.kernel.Locals {
		if m.Shared && f.dynamic {
			fmt.Fprintf(&f.entry, "  %s = getelementptr i8, ptr %s @%s_shared, i32 %d\n", f.gpuBase(m), sharedSpace, f.kernel.Name, offsets[m])
		} else {
			f.gpuLocal(m)
		}
	}
	return dynamicBytes
}

func (f *function) gpuLocal(m *kernel.Memory) {
	array := fmt.Sprintf("[%d x %s]", m.Len, elementType(m))
	switch {
	case m.Shared:
		fmt.Fprintf(&f.text, "\n%s = internal %s global %s undef, align %d\n", f.gpuBase(m), sharedSpace, array, sharedAlignment)
	case m.Table != nil:
		fmt.Fprintf(&f.text, "\n%s = internal %s constant %s, align 16\n", f.gpuBase(m), globalSpace, table(m))
	default:
		fmt.Fprintf(&f.entry, "  %s = alloca %s, align 16\n", f.gpuBase(m), array)
	}
}

// gpuOp writes an op that a GPU alone has, or does in its own way, and reports whether v is one.
func (f *function) gpuOp(v *kernel.Value) bool {
	result := &f.names[v.ID]
	switch v.Op {
	case kernel.Size:
		if *result = fmt.Sprintf("%%size%d", v.Imm); v.Type.Elem == dtype.I32 {
			*result = f.let("trunc i64 %s to i32", *result)
		}
	case kernel.Part:
		*result = f.specialRegister("ctaid.x")
	case kernel.Parts:
		*result = f.specialRegister("nctaid.x")
	case kernel.Thread:
		*result = f.thread()
	case kernel.Butterfly:
		*result = f.butterfly(v)
	case kernel.RoughExp2:
		*result = f.call("float", "nvvm.ex2.approx.ftz.f", f.operand(v.Args[0]))
	case kernel.MaxNumber:
		*result = f.call("float", "maxnum.f32", f.operand(v.Args[0]), f.operand(v.Args[1]))
	case kernel.RoundPair:
		*result = f.let(`call i32 asm "cvt.rn.%vx2.f32 $0, $2, $1;", "=r,f,f"(%s, %s) readnone`, dtype.Type(v.Imm), f.typed(v.Args[0]), f.typed(v.Args[1]))
	case kernel.CopyAsync:
		f.copyAsync(v)
	case kernel.CommitCopies:
		f.do(`call void asm sideeffect "cp.async.commit_group;", "~{memory}"()`)
	case kernel.WaitCopies:
		f.do(`call void asm sideeffect "cp.async.wait_group %d;", "~{memory}"()`, v.Imm)
	case kernel.Barrier:
		f.call("void", "nvvm.barrier0")
	case kernel.Extract:
		if t := v.Args[0].Type; t.Elem != dtype.U8 && t.Elem != dtype.I8 || t.Lanes < 4 {
			return false
		}
		*result = f.extractByte(v)
	case kernel.Load:
		*result = f.gpuLoad(v)
	case kernel.Store:
		f.gpuStore(v)
	case kernel.CompareSwap:
		*result = f.compareSwap(v)
	case kernel.LoadMatrices:
		*result = f.loadMatrices(v)
	case kernel.MatrixMulAdd:
		*result = f.matrixMulAdd(v)
	case kernel.Library:
		*result = f.libdevice(v)
	default:
		return false
	}
	return true
}

func (f *function) specialRegister(name string) string {
	return f.call("i32", "nvvm.read.ptx.sreg."+name)
}

// thread is masked so that LLVM knows its range, and folds what is computed from it.
func (f *function) thread() string {
	return f.let("and i32 %s, %d", f.specialRegister("tid.x"), 1<<bits.Len(uint(f.kernel.Threads-1))-1)
}

func (f *function) libdevice(v *kernel.Value) string {
	t, name := typeName(v.Type), "__nv_"+kernel.LibraryFunctions[v.Imm]
	if v.Type.Elem == dtype.F32 {
		name += "f"
	}
	var types, args []string
	for _, arg := range v.Args {
		types, args = append(types, t), append(args, f.typed(arg))
	}
	f.declarations[fmt.Sprintf("declare %s @%s(%s)", t, name, strings.Join(types, ", "))] = true
	return f.let("call %s @%s(%s)", t, name, strings.Join(args, ", "))
}
