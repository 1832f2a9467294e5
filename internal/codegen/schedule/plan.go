// Package schedule turns regions into kernel IR: it chooses loops, tiles and vectors for CPUs and, in the files whose
// names begin with gpu, the work of each workgroup and invocation.
//
// A Plan holds the choices that every variant of a kernel shares, since they show in the module's constants. The rest
// are made for each Machine. No choice changes the order of a sum with the number of threads.
package schedule

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Machine is what a schedule knows of a chip.
type Machine struct {
	Lanes     int // of F32 in a vector register
	Registers int // for vectors
	Features  kernel.Features
	ByElement bool // a multiply-add can take one factor from any lane of a register
	Dot       bool // a multiply-add of pairs or of quads is one instruction
}

// maxTableBytes is the size up to which a constant moves into the kernel.
const maxTableBytes = 32

// Plan is a region that is ready to be generated.
type Plan struct {
	region  *formula.Region
	face    *formula.Interface
	tables  []*formula.Tensor // the constants that are in the code
	outside []*formula.Tensor // those that are not, small as they are
	// across says that the lanes of a vector run along the innermost loop. Otherwise they run within reductions.
	across bool
	packed map[*formula.Node]bool // the loads of weights that are in panels
	rolled bool                   // the outermost loop of depth must not be unrolled
	quads  *quads
}

// Prepare takes over the regions of a module, and lays out their constants to suit their loops.
func Prepare(regions []*formula.Region) []*Plan {
	w := weights{}
	plans := make([]*Plan, len(regions))
	for i, r := range regions {
		p := w.plan(r)
		if r.Kind == formula.Contraction {
			p.packQuads()
		}
		p.settleInterface()
		plans[i] = p
	}
	unify(plans)
	return plans
}

// plan starts a region's plan, and lays out its constants.
func (w weights) plan(r *formula.Region) *Plan {
	p := &Plan{region: r, across: vectorisesAcross(r), packed: map[*formula.Node]bool{}}
	switch {
	case r.Kind == formula.Contraction:
		p.separateOverlap()
		w.packPanels(p)
	case p.across:
		w.alignWithLanes(r.Nodes(), r.Loops[len(r.Loops)-1])
	case r.Kind == formula.Map:
		for n := range r.Nodes() {
			if vectorisesWithin(n) {
				w.alignWithLanes(formula.Walk(n), n.Vars[len(n.Vars)-1])
			}
		}
	}
	return p
}

// separateOverlap makes the innermost loop of a contraction's depth its outermost, if neighbouring rows read the same
// elements along it, as those of a convolution over planes do. Unrolled, it would have its loads merged, and kept in
// more registers than there are.
func (p *Plan) separateOverlap() {
	r := p.region
	first, depth := r.Product.Args[0].Args[0], r.Product.Vars
	if first.Kind != formula.Load || r.Rows == 0 || len(depth) < 2 {
		return
	}
	last := depth[len(depth)-1]
	rowStride, _ := first.Exprs[0].Stride(r.Loops[len(r.Loops)-r.Columns-1])
	if stride, _ := first.Exprs[0].Stride(last); rowStride.Within(stride.Mul(last.Extent())) {
		r.Product.Vars, p.rolled = append([]dim.Expr{last}, depth[:len(depth)-1]...), true
	}
}

func (p *Plan) settleInterface() {
	p.face, p.tables = p.region.Interface(), nil
	p.face.Buffers = slices.DeleteFunc(p.face.Buffers, func(t *formula.Tensor) bool {
		small := t.Literal != nil && !t.Packed && len(t.Literal.Data) > 0 && len(t.Literal.Data) <= maxTableBytes
		if small = small && !slices.Contains(p.outside, t) && p.region.Kind != formula.Custom; small {
			p.tables = append(p.tables, t)
		}
		return small
	})
	if q := p.quads; q != nil {
		p.face.Buffers = slices.Insert(p.face.Buffers, 0, q.starts, q.steps, q.rest, q.excess)
	}
}

// Interface says how the kernel is called.
func (p *Plan) Interface() *formula.Interface { return p.face }

// Key is the same for plans that generate the same code.
func (p *Plan) Key() string { return p.key(true) }

// key spells out the plan, with or without the values of the constants in its code.
func (p *Plan) key(values bool) string {
	if p.region.Kind == formula.Custom {
		return p.region.Call.Key()
	}
	leaf := func(n *formula.Node) string {
		switch t := n.Tensor; {
		case t != nil && !slices.Contains(p.tables, t):
			return fmt.Sprint(t.DType, slices.Index(p.face.Buffers, t), slices.Index(p.face.Scalars, t), p.packed[n], p.quads != nil)
		case values:
			return fmt.Sprintf("%x", valueOf(n))
		}
		return fmt.Sprint(n.Kind, slices.Index(p.tables, n.Tensor))
	}
	return p.region.Format(leaf, func(e dim.Expr) string { return string(dim.AppendKey(nil, e)) })
}

// MultipliesIntegers reports whether the kernel is a product that instructions for bytes or for I16 may speed up.
func (p *Plan) MultipliesIntegers() bool {
	return p.region.Kind == formula.Contraction && p.region.Product.DType == dtype.I32
}

// MakesHalves reports whether the kernel rounds anything to F16, as arithmetic in that type does.
func (p *Plan) MakesHalves() bool {
	for n := range p.region.Nodes() {
		if n.Kind == formula.Apply && n.DType == dtype.F16 {
			return true
		}
	}
	return false
}

// Generate writes the kernel for a machine.
func (p *Plan) Generate(name string, m Machine) *kernel.Func {
	if p.region.Kind == formula.Custom {
		return customForCPU(p.region.Call, name, m)
	}
	g := newGenerator(p, kernel.NewBuilder(name, m.Features), m)
	switch p.region.Kind {
	case formula.Contraction:
		g.contraction()
	case formula.Attention:
		g.attention()
	case formula.Prefix:
		g.prefix()
	case formula.Sort:
		g.sort()
	default:
		g.elementwise()
	}
	return g.b.Finish()
}
