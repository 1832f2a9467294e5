package onnx

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/literal"
)

// This file reads the inputs that steer an operator: sizes, which may wait until run time, and axes, which may not.

// folded returns the elements of x if the compiler can know them, and otherwise nil.
func folded(x *tensor) *literal.Tensor {
	if known := x.Literal(); known != nil {
		return known
	}
	known, _ := eval.Constant(x)
	return known
}

// isAll reports whether each element of x is known to be the given number.
func isAll(x *tensor, number float64) bool {
	known := cmp.Or(x.Splat(), x.Literal())
	for i := 0; known != nil && i < known.Len(); i++ {
		if known.Float(i) != number {
			return false
		}
	}
	return known != nil
}

// known returns the elements of x, which decides something that cannot wait until run time.
func (n *node) known(x *tensor, what string) *literal.Tensor {
	if x.Shape.Count() == dim.Zero {
		return literal.New(x.DType, 0)
	}
	known := folded(x)
	if known == nil {
		n.needConstant(x, what)
	}
	return known
}

// needConstant fails, and names an input of the model that x depends on if there is one.
func (n *node) needConstant(x *tensor, what string) {
	reason := what + " of " + n.proto.GetOpType()
	seen := map[*tensor]bool{x: true}
	for queue := []*tensor{x}; len(queue) > 0; queue = queue[1:] {
		if name, ok := n.inputNames[queue[0]]; ok {
			n.refusef("%w", &frontend.NeedsConstError{Input: name, Reason: reason})
		}
		for _, arg := range slices.Concat(queue[0].Args, queue[0].Captures()) {
			if !seen[arg] {
				seen[arg], queue = true, append(queue, arg)
			}
		}
	}
	n.refusef("%s must be known when compiling; fixing the sizes of the inputs with --dim or --shape may help", reason)
}

// knownInts returns an input that must be constant, or nil if it is omitted.
func (n *node) knownInts(i int, what string) []int64 {
	if !n.has(i) {
		return nil
	}
	return intsOf(n.known(n.integers(n.in(i)), what))
}

func intsOf(x *literal.Tensor) []int64 {
	list := make([]int64, x.Len())
	for i := range list {
		list[i] = x.Int(i)
	}
	return list
}

// knownInt is knownInts for one number.
func (n *node) knownInt(i int, what string) int64 {
	return n.known(n.integers(n.Reshape(n.in(i), nil)), what).Int(0)
}

// axesFrom returns the axes that an operator takes as an attribute before some opset, and as input 1 from it on.
func (n *node) axesFrom(opset int) []int64 {
	if n.opset < opset {
		return n.ints("axes")
	}
	return n.knownInts(1, "the axes")
}

// integers returns x, which must hold integers.
func (n *node) integers(x *tensor) *tensor {
	if !x.DType.Is(dtype.Integer) {
		n.Failf("a tensor of sizes, axes or indices must hold integers, but is %v", x.Type)
	}
	return x
}

var (
	maxSize  = dim.Const(int64(dim.MaxSize))
	minusOne = dim.Const(-1)
)

// sizes returns the elements of a small integer tensor as expressions.
func (n *node) sizes(x *tensor) []dim.Expr { return n.read(x, maxSize.Neg()) }

// counts is sizes for numbers that must not be negative.
func (n *node) counts(x *tensor) dim.Shape {
	shape := dim.Shape(n.read(x, minusOne))
	n.RequireShape(shape)
	for i, size := range shape {
		if _, isSymbol := size.Name(); isSymbol && !size.NonNegative() {
			shape[i] = n.symbol(size)
		}
	}
	return shape
}

// size is sizes for one number.
func (n *node) size(x *tensor) dim.Expr { return n.sizes(n.Reshape(x, nil))[0] }

// maxListed is the most sizes that a node reads, and the most tensors that it makes a list of.
const maxListed = 1 << 16

func (n *node) read(x *tensor, least dim.Expr) []dim.Expr {
	count, ok := n.integers(x).Shape.Count().Value()
	if !ok {
		n.needConstant(x, "the number of sizes")
	}
	if count > maxListed {
		n.Failf("%v is too large to be a list of sizes", x.Type)
	}
	if known := folded(x); known != nil {
		return exprsOf(intsOf(known))
	}
	exprs := n.Read(x, least, maxSize)
	for i, e := range exprs {
		if number, ok := e.Value(); ok {
			exprs[i] = bounded(number)
		}
	}
	return exprs
}

// bounded returns a number clamped to the range of sizes, so that arithmetic on it does not overflow.
func bounded(number int64) dim.Expr { return dim.Const(min(max(number, -dim.MaxSize), dim.MaxSize)) }

func exprsOf(numbers []int64) []dim.Expr {
	exprs := make([]dim.Expr, len(numbers))
	for i, number := range numbers {
		exprs[i] = bounded(number)
	}
	return exprs
}

// symbol gives a size a name of its own, so that later kernels need not carry its formula. A negative one becomes 0.
func (n *node) symbol(size dim.Expr) dim.Expr {
	if size.IsConst() {
		return dim.Max(size, dim.Zero)
	}
	return n.Symbol(n.Size(dtype.I64, size), dim.Zero, maxSize)
}

// maxSizeDepth is far beyond the formula of any size in a convolutional network, whose halvings merge.
const maxSizeDepth = 16

// withShortSizes names the sizes of x whose formulas have grown deep. Along a chain of slices each holds the last, and
// the cost of a node would grow with the nodes before it.
func (n *node) withShortSizes(x *tensor) *tensor {
	for axis, size := range x.Shape {
		if size.Depth() > maxSizeDepth {
			x = n.Conform(x, x.Shape.With(axis, n.symbol(size)))
		}
	}
	return x
}

// readSize returns a size that the program has computed, as an integer scalar, to be at most limit.
func (im *importer) readSize(x *tensor, limit dim.Expr) dim.Expr {
	if known := folded(x); known != nil {
		return dim.Max(bounded(known.Int(0)), dim.Zero)
	}
	return dim.Max(im.Read(x, dim.Zero, limit)[0], dim.Zero)
}

// requireLength makes sure that a list has one entry for each of something.
func (n *node) requireLength(what string, length, want int) {
	if length != want {
		n.Failf("there must be %d %s, not %d", want, what, length)
	}
}
