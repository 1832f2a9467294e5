package llvm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

func (f *function) butterfly(v *kernel.Value) string {
	const wholeWarp, lastLane = "-1", "31"
	return f.call(typeName(v.Type), "nvvm.shfl.sync.bfly."+suffix(v.Type), i32(wholeWarp), f.operand(v.Args[0]), i32(fmt.Sprint(v.Imm)), i32(lastLane))
}

// tupleOf is the type in which a call returns the four lanes of a vector.
func tupleOf(t kernel.Type) string {
	return fmt.Sprintf("{%s, %[1]s, %[1]s, %[1]s}", typeName(kernel.Type{Elem: t.Elem, Lanes: 1}))
}

func (f *function) tupleToVector(t kernel.Type, tuple string) string {
	element, vector := typeName(kernel.Type{Elem: t.Elem, Lanes: 1}), "poison"
	for i := range t.Lanes {
		vector = f.let("insertelement %s %s, %s %s, i32 %d", typeName(t), vector, element, f.let("extractvalue %s %s, %d", tupleOf(t), tuple, i), i)
	}
	return vector
}

func (f *function) loadMatrices(v *kernel.Value) string {
	name := "nvvm.ldmatrix.sync.aligned.m8n8.x4"
	if v.Imm != 0 {
		name += ".trans"
	}
	return f.tupleToVector(v.Type, f.call(tupleOf(v.Type), name+".b16.p3", f.gpuAddress(v)))
}

func (f *function) lanes(x *kernel.Value) []string {
	if x.Type.Lanes == 1 {
		return []string{f.name(x)}
	}
	lanes := make([]string, x.Type.Lanes)
	for i := range lanes {
		lanes[i] = f.let("extractelement %s, i32 %d", f.typed(x), i)
	}
	return lanes
}

// mmaTypes are PTX's names for the factors of mma.
var mmaTypes = map[dtype.Type]string{dtype.F16: "f16", dtype.BF16: "bf16", dtype.F32: "tf32", dtype.I8: "s8", dtype.U8: "u8"}

// matrixMulAdd is inline assembly, so that it can be marked as convergent. LLVM 16 sinks the intrinsic into the branch that uses
// its sums, although the whole warp must execute it and only some lanes may take that branch.
func (f *function) matrixMulAdd(v *kernel.Value) string {
	sum, sumRegister := "f32", "f"
	if v.Type.Elem == dtype.I32 {
		sum, sumRegister = "s32", "r"
	}
	constraints, groups := slices.Repeat([]string{"=" + sumRegister}, v.Type.Lanes), []string{"{$0, $1, $2, $3}"}
	var args []string
	for i, register := range []string{"r", "r", sumRegister} {
		var group []string
		for _, lane := range f.lanes(v.Args[i]) {
			group, constraints = append(group, fmt.Sprint("$", len(constraints))), append(constraints, register)
			args = append(args, typeName(kernel.Type{Elem: v.Args[i].Type.Elem, Lanes: 1})+" "+lane)
		}
		groups = append(groups, "{"+strings.Join(group, ", ")+"}")
	}
	left, right := v.Factors()
	depth := v.Args[1].Type.Lanes * 16 / left.Size()
	return f.tupleToVector(v.Type, f.let(`call %s asm "mma.sync.aligned.m16n8k%d.row.col.%s.%s.%s.%[3]s %[6]s;", %q(%s) convergent nounwind readnone`,
		tupleOf(v.Type), depth, sum, mmaTypes[left], mmaTypes[right], strings.Join(groups, ", "), strings.Join(constraints, ","), strings.Join(args, ", ")))
}
