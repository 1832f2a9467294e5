package pack

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/runtime/mem"
)

const panelWidth = machine.PanelWidth

// weights holds the constants that have been rearranged, once for all the kernels that want one the same way.
type weights map[string]*formula.Tensor

// packPanels lays out each constant of a contraction's second factor so that a tile reads it from start to end.
func (w weights) packPanels(r *formula.Region) {
	outer, columns := r.Loops[:len(r.Loops)-r.Columns], r.ColumnLoops()
	for n := range formula.Walk(r.Product.Args[0].Args[1]) {
		if n.DependsOn(columns...) && n.DependsOn(r.Product.Vars...) {
			n.InPanels = w.arrange(n, used(n, outer), used(n, r.Product.Vars), columns, panelWidth)
		}
	}
}

// alignWithLanes transposes the constants that vectors along a variable would otherwise have to gather from.
func (w weights) alignWithLanes(nodes iter.Seq[*formula.Node], last dim.Expr) {
	for n := range nodes {
		if n.Kind != formula.Load || !n.DependsOn(last) || n.UnitStride(last) {
			continue
		}
		if lanes, static := last.Extent().Value(); static && lanes > 0 {
			others := slices.DeleteFunc(slices.Clone(n.Free), func(v dim.Expr) bool { return v == last })
			w.arrange(n, nil, others, []dim.Expr{last}, int(lanes))
		}
	}
}

func used(n *formula.Node, vars []dim.Expr) []dim.Expr {
	return slices.DeleteFunc(slices.Clone(vars), func(v dim.Expr) bool { return !n.DependsOn(v) })
}

// arrange makes a load of a constant read a copy laid out as (outer, panel, depth, column within panel), with the last
// panel filled out by zeros. It reports false, and changes nothing, if n is not a load by fixed strides within a constant.
func (w weights) arrange(n *formula.Node, outer, depth, columns []dim.Expr, width int) bool {
	if n.Kind != formula.Load || n.Tensor.Literal == nil || n.Tensor.DType.Is(dtype.Complex) {
		return false
	}
	source, position := n.Tensor.Literal, n.Exprs[0]
	if n.Tensor.Packed {
		source = &literal.Tensor{DType: dtype.U8, Data: source.Packed()}
	}
	depth, steps := slices.Clone(depth), slices.Clone(depth)
	for i := range depth {
		position, depth[i], steps[i] = byBlocks(position, depth[i])
	}
	extents := [3]dim.Shape{formula.Extents(outer), formula.Extents(depth), formula.Extents(columns)}
	if !extents[0].Count().Mul(extents[1].Count()).Mul(extents[2].Count()).AtMost(dim.Const(source.Len())) ||
		!position.Within(dim.Const(source.Len())) {
		return false
	}
	original := position
	var offsets [3][]int
	for i, vars := range [][]dim.Expr{outer, depth, columns} {
		var ok bool
		if offsets[i], position, ok = enumerate(position, vars); !ok {
			return false
		}
	}
	start, ok := position.Value()
	if !ok {
		return false
	}

	key := fmt.Sprintf("%p %v %d %x", n.Tensor.Literal.Data, source.DType, width, dim.AppendKey(nil, slices.Concat([]dim.Expr{original}, outer, depth, columns)...))
	if w[key] == nil {
		w[key] = constant(inPanels(source, int(start), offsets[0], offsets[1], offsets[2], width))
		mem.Evict(source.Data) // or a large model would be in memory twice
	}
	column, span := extents[2].Flatten(columns), dim.Const(width)
	n.Tensor = w[key]
	n.Exprs = []dim.Expr{n.Tensor.Position([]dim.Expr{extents[0].Flatten(outer), column.Div(span), extents[1].Flatten(steps), column.Mod(span)})}
	return true
}

// byBlocks rewrites a position that moves only once in each block of a variable's values, as those of packed nibbles and
// of their scales do, in terms of a variable for the block. It also returns that variable's value.
func byBlocks(position, v dim.Expr) (rewritten, block, value dim.Expr) {
	for _, term := range position.Terms() {
		for _, a := range term.Atoms {
			if kind, x, size := a.Atom(); kind == dim.Quotient && x == v && size.IsConst() {
				name, _ := v.Name()
				block, within := dim.Index(name+".block", v.Extent().CeilDiv(size)), dim.Index(name+".within", size)
				if e := position.Substitute(dim.Bindings{v: block.Mul(size).Add(within)}); !e.Mentions(within) {
					return e, block, a
				}
			}
		}
	}
	return position, v, v
}

func constant(x *literal.Tensor) *formula.Tensor {
	return &formula.Tensor{Type: hlo.TypeOf(x), Order: hlo.Range(len(x.Shape)), Literal: x}
}

// enumerate lists what vars add to a position, for each of their values in order, and returns the rest of it.
func enumerate(position dim.Expr, vars []dim.Expr) (offsets []int, rest dim.Expr, ok bool) {
	offsets = []int{0}
	for _, v := range vars {
		stride, strided := position.Stride(v)
		step, fixedStep := stride.Value()
		extent, fixedExtent := v.Extent().Value()
		if !strided || !fixedStep || !fixedExtent {
			return nil, position, false
		}
		next := make([]int, 0, len(offsets)*int(extent))
		for _, offset := range offsets {
			for i := range extent {
				next = append(next, offset+int(i*step))
			}
		}
		offsets, position = next, position.Sub(stride.Mul(v))
	}
	return offsets, position, true
}

func inPanels(source *literal.Tensor, start int, outer, depth, columns []int, width int) *literal.Tensor {
	x := literal.New(source.DType, len(outer), (len(columns)+width-1)/width, len(depth), width)
	size, row := source.DType.Size(), x.Data
	for _, o := range outer {
		for panel := range slices.Chunk(columns, width) {
			for _, k := range depth {
				for i, c := range panel {
					if from := source.Data[(start+o+k+c)*size:]; size == 4 {
						binary.LittleEndian.PutUint32(row[4*i:], binary.LittleEndian.Uint32(from))
					} else {
						copy(row[i*size:], from[:size])
					}
				}
				row = row[width*size:]
			}
		}
	}
	return x
}
