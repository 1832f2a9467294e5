package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

const (
	// maxRegion bounds the accesses of a region, and so the size of its code.
	maxRegion = 512
	// maxRepeats bounds the different elements of one value that one iteration computes.
	maxRepeats = 4
	// maxRecomputed bounds the ops that several regions repeat to save storing a value.
	maxRecomputed = 3
	// maxSerialElements bounds a region that reduces a whole tensor before its loops, and so runs on one thread.
	maxSerialElements = 1 << 15
)

// A region is a formula.Region whose users' side is known, and whose inputs' side is still being decided.
type region struct {
	formula.Builder
	block     *hlo.Block
	accesses  int
	product   *formula.Node           // the anchor of an epilogue, once it is built
	factors   [2]*formula.Node        // of that, if it is a Dot
	blockSum  *formula.Node           // if it is a sum of blocks, that of one block
	attention *formula.AttentionParts // if it is an Attention
}

// An access is a region's need for one element of a value in each iteration.
type access struct {
	region  *region
	index   []dim.Expr
	part    dim.Expr   // of a complex element
	scope   []dim.Expr // the variables of the loops around it, outermost first
	reduced []dim.Expr // those of them that belong to the innermost reduction
	context

	build func() *formula.Node // set when the value's fate is decided
	built *formula.Node
}

// A context is the circumstances of an access that bear on fusion. An access inherits those of its user.
type context struct {
	repeats   bool // the same element is needed in several iterations
	guarded   bool // it is evaluated only under a condition
	reducing  bool // it is within a reduction
	flat      bool // the schedule has no place for further loops here
	packing   bool // it is copied into a panel that serves many tiles, so repeating it costs little
	blockwise bool // it is needed once for each block of a product, where weights may be converted as they are loaded
}

func (a *access) node() *formula.Node {
	if a.built == nil {
		a.built = a.build()
	}
	return a.built
}

// depth returns how many of the loops around a it depends on, and whether those are the outermost.
func (a *access) depth() (int, bool) {
	vars := a.region.VarsOf(a.index...)
	n := min(len(vars), len(a.scope))
	return n, !slices.ContainsFunc(vars, func(v dim.Expr) bool { return !slices.Contains(a.scope[:n], v) })
}

// at returns a like access of another element.
func (a *access) at(index []dim.Expr) access {
	return access{region: a.region, index: index, part: a.part, scope: a.scope, reduced: a.reduced, context: a.context}
}

// request records an access of v, and returns it or the earlier one that is the same.
func (p *partitioner) request(v *hlo.Value, a access) *access {
	info := p.of(v)
	for _, known := range info.accesses {
		if known.region == a.region && known.part == a.part && slices.Equal(known.index, a.index) {
			known.repeats, known.guarded = known.repeats || a.repeats, known.guarded || a.guarded
			known.reducing, known.flat = known.reducing || a.reducing, known.flat || a.flat
			known.packing, known.blockwise = known.packing && a.packing, known.blockwise && a.blockwise
			known.reduced = slices.Concat(known.reduced, a.reduced)
			return known
		}
	}
	a.region.accesses++
	info.accesses = append(info.accesses, &a)
	return &a
}

// fuses reports whether v is computed within the regions that use it.
func (p *partitioner) fuses(v *hlo.Value) bool {
	info := p.of(v)
	// Narrow weights are widened in each kernel that shares them. Stored wide, they would be written in every call, and not be packed.
	shared := info.constant && v.Op.Is(hlo.Elementwise) && !v.Op.Is(hlo.Costly)
	switch {
	case v.Op == hlo.Const:
		return v.Literal().Len() == 1 && v.DType.Part() == v.DType
	case v.Op == hlo.Sizes || v.Op == hlo.Iota:
		return true
	case info.stored || info.host:
		return false
	case info.epilogue != nil || info.summedBy != nil || info.trivial > 0 || info.dequantises > 0 || v.IsPlainView() || v.Op == hlo.Transform:
		return true
	case len(info.accesses) > maxRepeats && v.Op != hlo.Pad && !shared:
		return false
	}
	reduces := v.Op == hlo.Reduce || v.Op == hlo.Dot || v.Op == hlo.Result
	for _, a := range info.accesses {
		if !shared && (a.region != info.accesses[0].region && !p.isRecomputed(v) || a.region.block != info.block) || a.region.accesses > maxRegion {
			return false
		}
		depth, hoistable := a.depth()
		once := hoistable && !a.repeats
		switch {
		case !reduces:
			if !once && !a.packing && (!a.blockwise || !info.constant) && v.Op != hlo.Pad {
				return false
			}
		case !once || a.guarded || a.flat || len(info.accesses) > 1 || a.reducing && depth == len(a.scope):
			return false
		case p.StoresNestedReductions && slices.ContainsFunc(a.scope[:depth], func(v dim.Expr) bool { return slices.Contains(a.reduced, v) }):
			return false
		case depth == 0 && !formula.Extents(a.scope).Count().AtMost(dim.Const(maxSerialElements)):
			return false
		}
	}
	return true
}

// isRecomputed reports whether each region that needs v had better compute it than load it: a few cheap ops make it from one
// tensor, which others need too, and from broadcasts. Gradients have many such values, and so do norms across pixels.
func (p *partitioner) isRecomputed(v *hlo.Value) bool {
	// A product could become part of a multiply-add for one user and not for another, and so differ between them.
	if users := p.of(v).users; slices.ContainsFunc(users, func(u *hlo.Value) bool {
		return !u.Op.Is(hlo.Elementwise) || v.Op == hlo.Mul && len(users) > 1 && (u.Op == hlo.Add || u.Op == hlo.Sub)
	}) {
		return false
	}
	for range maxRecomputed {
		tensors := slices.Compact(slices.DeleteFunc(slices.Clone(v.Args), func(x *hlo.Value) bool { return x.Op == hlo.Broadcast || x.Splat() != nil }))
		if len(tensors) != 1 || !v.Op.Is(hlo.Elementwise) || v.Op.Is(hlo.Costly) || tensors[0].DType != v.DType {
			return false
		}
		source := p.of(tensors[0])
		if source.stored || slices.ContainsFunc(source.users, func(u *hlo.Value) bool { return u != v }) {
			return true
		}
		v = tensors[0]
	}
	return false
}

// resolve decides how each access of v is served.
func (p *partitioner) resolve(v *hlo.Value) {
	accesses := p.of(v).accesses
	if len(accesses) == 0 {
		return
	}
	if p.fuses(v) {
		for _, a := range accesses {
			a.build = p.compute(v, a)
		}
		return
	}
	t := p.tensor(v)
	for _, a := range accesses {
		a.build = func() *formula.Node { return a.region.Element(t, t.Position(a.index), a.part) }
	}
}
