package pack

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// A layout is a copy of some weights, in the order (outer, panel, depth, column within panel, interleaved step of depth).
// The last panel is padded. Outer, depth and columns are each a nest of loops over the source.
type layout struct {
	start                 int64
	outer, depth, columns nest
	width, interleave     int64
}

// A nest is loops that step through a source, outermost first.
type nest []loop

type loop struct{ extent, stride int64 }

func (n nest) extents() (shape dim.Shape) {
	for _, l := range n {
		shape = append(shape, dim.Const(l.extent))
	}
	return shape
}

func (n nest) count() int64 {
	count, _ := n.extents().Count().Value()
	return count
}

// offset returns how far into the source the i'th iteration is.
func (n nest) offset(i dim.Expr) (offset dim.Expr) {
	for axis, e := range n.extents().Unflatten(i) {
		offset = offset.Add(e.Times(n[axis].stride))
	}
	return offset
}

// offsets is offset for every iteration.
func (n nest) offsets() []int {
	offsets := []int{0}
	for _, l := range n {
		next := make([]int, 0, len(offsets)*int(l.extent))
		for _, offset := range offsets {
			for i := range l.extent {
				next = append(next, offset+int(i*l.stride))
			}
		}
		offsets = next
	}
	return offsets
}

// iteration is the inverse of offset, for a nest of a layout that is a permutation. It takes a whole position in the source.
func (n nest) iteration(position dim.Expr) dim.Expr {
	index := make([]dim.Expr, len(n))
	for i, l := range n {
		index[i] = position.Div(dim.Const(l.stride)).Mod(dim.Const(l.extent))
	}
	return n.extents().Flatten(index)
}

func (l layout) shape() []int {
	return []int{int(l.outer.count()), int((l.columns.count() + l.width - 1) / l.width), int(l.depth.count() / l.interleave), int(l.width), int(l.interleave)}
}

// position returns where in the copy an iteration of each nest lies.
func (l layout) position(outer, depth, column dim.Expr) dim.Expr {
	width, k := dim.Const(l.width), dim.Const(l.interleave)
	return dim.Static(l.shape()...).Flatten([]dim.Expr{outer, column.Div(width), depth.Div(k), column.Mod(width), depth.Mod(k)})
}

// isPermutation reports whether the copy has each of a source's elements exactly once.
func (l layout) isPermutation(elements int64) bool {
	covered := int64(1)
	for _, next := range slices.SortedFunc(slices.Values(slices.Concat(l.outer, l.depth, l.columns)), func(a, b loop) int { return cmp.Compare(a.stride, b.stride) }) {
		if next.stride != covered {
			return false
		}
		covered *= next.extent
	}
	return l.start == 0 && covered == elements
}

// locate returns where a position of the source lies in a copy that is a permutation.
func (l layout) locate(position dim.Expr) dim.Expr {
	return l.position(l.outer.iteration(position), l.depth.iteration(position), l.columns.iteration(position))
}

// copyOf makes the copy, with zeros for padding.
func (l layout) copyOf(source *literal.Tensor) *literal.Tensor {
	x, size, k := literal.New(source.DType, l.shape()...), source.DType.Size(), int(l.interleave)
	row, depth, columns := x.Data, l.depth.offsets(), l.columns.offsets()
	for _, outer := range l.outer.offsets() {
		for panel := range slices.Chunk(columns, int(l.width)) {
			for steps := range slices.Chunk(depth, k) {
				for j, step := range steps {
					for i, column := range panel {
						switch from, to := (int(l.start)+outer+step+column)*size, (i*k+j)*size; size {
						case 1:
							row[to] = source.Data[from]
						case 2:
							*(*[2]byte)(row[to:]) = [2]byte(source.Data[from:])
						case 4:
							*(*[4]byte)(row[to:]) = [4]byte(source.Data[from:])
						default:
							copy(row[to:], source.Data[from:][:size])
						}
					}
				}
				row = row[int(l.width)*k*size:]
			}
		}
	}
	return x
}

// An access is the layout that suits a load, and the position that the load has in it.
type access struct {
	layout
	at dim.Expr
}

// elements counts the numbers that a kernel can load from weights.
func elements(t *formula.Tensor) int64 { return int64(t.Bytes() / t.Stored().Size()) }

// analyse finds the layout in which a load is contiguous, given the roles of its variables. It reports false if the load does
// not step through weights by fixed strides, or if the copy would be larger than they are.
func analyse(n *formula.Node, outer, depth, columns []dim.Expr, width, interleave int) (a access, ok bool) {
	if !n.Tensor.IsWeights() || n.Tensor.DType.Is(dtype.Complex) {
		return a, false
	}
	position, size := n.Exprs[0], dim.Const(elements(n.Tensor))
	outer = withChoices(n, outer, depth, columns)
	depth, steps := slices.Clone(depth), slices.Clone(depth)
	for i := range depth {
		position, depth[i], steps[i] = byBlocks(position, depth[i])
	}
	if !formula.Extents(slices.Concat(outer, depth, columns)).Count().AtMost(size) || !position.Within(size) ||
		interleave > 1 && !slices.Equal(depth, steps) {
		return a, false
	}
	var nests [3]nest
	for i, vars := range [][]dim.Expr{outer, depth, columns} {
		for _, v := range vars {
			stride, strided := position.Stride(v)
			step, fixedStep := stride.Value()
			extent, fixedExtent := v.Extent().Value()
			if !strided || !fixedStep || !fixedExtent {
				return a, false
			}
			if position = position.Sub(stride.Mul(v)); extent != 1 {
				nests[i] = append(nests[i], loop{extent, step})
			}
		}
	}
	start, ok := position.Value()
	a.layout = layout{start, nests[0], nests[1], nests[2], int64(width), int64(interleave)}
	a.at = a.position(formula.Extents(outer).Flatten(outer), formula.Extents(depth).Flatten(steps), formula.Extents(columns).Flatten(columns))
	return a, ok
}

// byBlocks handles a position that moves only once in each block of a variable's values, as those of 4-bit weights and of their
// scales do. It rewrites the position in terms of a new variable for the block, and also returns that variable's value.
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
