package gpu

import (
	"math/bits"
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

// Staging is how one factor of a tile goes through shared memory. A stage holds Width rows or columns, which are its span, by
// K steps of depth.
type Staging struct {
	Node        *formula.Node
	Span, Depth []loops.Axis
	Width, K    int
	Type        dtype.Type // in shared memory

	AlongDepth bool // neighbouring invocations fetch neighbouring steps of depth, and not neighbouring rows or columns
	Vector     int  // the elements of one fetch
	Async      bool // a fetch is a copy of 16 bytes that does not pass through registers

	Fragments  bool // it is read for tensor cores
	DepthInner bool // the depth is the inner axis of a stage
	// Bank conflicts are avoided by padding, or else by a swizzle: within each run of so many pieces of 16 bytes, the place of a
	// piece is XORed with a number that depends on the outer axis.
	Pitch, Swizzle int
}

// sized returns s for stages of a given shape.
func (s Staging) sized(width, k int) Staging {
	s.Width, s.K, s.Pitch = width, k, width
	if s.DepthInner {
		s.Pitch = k
	}
	piece := accessBytes / s.Type.Size()
	switch pieces := s.Pitch / piece; {
	case !s.Fragments && !s.AlongDepth && s.Type.Size() >= 4: // Plain cores write and read it along its lines.
	case !s.Fragments:
		s.Pitch += max(usualVector, piece)
	case s.Type == dtype.F32 && !s.DepthInner: // which ldmatrix cannot transpose
		s.Pitch += 2 * piece
	case pieces%8 == 0 || bits.OnesCount(uint(pieces)) == 1:
		s.Swizzle = min(pieces, 8)
	default:
		s.Pitch += piece
	}
	return s
}

// stageSize is the elements of one stage.
func (s Staging) stageSize() int {
	if s.DepthInner {
		return s.Width * s.Pitch
	}
	return s.K * s.Pitch
}

func (s Staging) stageBytes() int { return s.stageSize() * s.Type.Size() }

func plainStaging(n *formula.Node, span, depth []dim.Expr, t dtype.Type) Staging {
	s := newStaging(n, span, depth, usualVector)
	s.Type = t
	return s
}

// tensorCoreStaging keeps a stage in the order in which it is fetched, unless that is of bytes, which nothing transposes.
func (c chooser) tensorCoreStaging(n *formula.Node, span, depth []dim.Expr) Staging {
	s := newStaging(n, span, depth, accessBytes/n.DType.Size())
	s.Type, s.Fragments, s.DepthInner = n.DType, true, s.AlongDepth || n.DType.Size() == 1
	s.Async = c.m.Features.AsyncCopies && s.AlongDepth == s.DepthInner && s.Vector*n.DType.Size() == accessBytes && c.isCopy(n, s.fetchedAlong())
	return s
}

func (s Staging) fetchedAlong() []loops.Axis {
	if s.AlongDepth {
		return s.Depth
	}
	return s.Span
}

// isCopy reports whether n is an element of a buffer, or else padding of zero that does not depend on the last of some axes.
func (c chooser) isCopy(n *formula.Node, axes []loops.Axis) bool {
	if len(n.Binds) > 0 {
		return false
	}
	if n.Kind == formula.Choose {
		varies := slices.ContainsFunc(n.Exprs, func(e dim.Expr) bool { return e.Mentions(axes[len(axes)-1].Vars...) })
		return !varies && n.Args[1].Kind == formula.Const && n.Args[1].Bits == 0 && c.isCopy(n.Args[0], axes)
	}
	return n.Kind == formula.Load && !slices.Contains(c.r.Inline, n.Tensor) && n.Tensor != c.r.Output()
}

// newStaging chooses how a factor is fetched: along whichever axis it is contiguous, in vectors of up to the given length.
func newStaging(n *formula.Node, span, depth []dim.Expr, vector int) Staging {
	s := Staging{Node: n, Span: loops.Coalesce(span, n), Depth: loops.Coalesce(depth, n), Vector: 1}
	contiguous := func(axes []loops.Axis) bool {
		return slices.ContainsFunc(formula.Loads(n), func(load *formula.Node) bool {
			return load.DependsOn(span...) && load.DependsOn(depth...) && isDense(load, axes)
		})
	}
	s.AlongDepth = contiguous(s.Depth) && !contiguous(s.Span)
	for along := s.fetchedAlong(); vector > 1 && s.Vector == 1; vector /= 2 {
		if divides(vector, along) {
			s.Vector = vectorLength(vector, along, n)
		}
	}
	return s
}

// isDense is loops.Contiguous, and also holds for a load of bytes that each have several neighbouring elements.
func isDense(load *formula.Node, axes []loops.Axis) bool {
	return loops.Contiguous(load, axes) ||
		len(axes) > 0 && load.DType == dtype.U8 && loops.Adjacent(slices.Compact(loops.VectorPositions(load, axes[len(axes)-1], 8)))
}
