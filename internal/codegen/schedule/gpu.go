package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// GPU is what a schedule knows of a family of GPUs.
type GPU struct {
	Threads     int // the most in a workgroup, at least 128
	SharedBytes int // the most for a workgroup, at least 16 KiB
	Features    kernel.Features
}

// GPUPlan is a region with its kernel for each of some GPUs.
type GPUPlan struct {
	plan    *Plan
	split   split
	kernels []*kernel.Func
}

// maxGroups bounds the workgroups of a dispatch. They stride over their work, and this many fill any device.
const maxGroups = 1<<16 - 1

// PrepareGPU takes over the regions of a module. Their kernels are written at once, since that shows which sizes the
// host program must compute for them. Weights are laid out as for a CPU, so a module for both holds them once.
func PrepareGPU(regions []*formula.Region, machines []GPU) []*GPUPlan {
	w := weights{}
	plans, shared := make([]*GPUPlan, len(regions)), make([]*Plan, len(regions))
	for i, r := range regions {
		p := w.plan(r)
		plans[i], shared[i] = &GPUPlan{plan: p, split: chooseSplit(r)}, p
		r.Scratch = plans[i].split.scratch
		p.settleInterface()
	}
	unify(shared)
	written := map[string]*GPUPlan{}
	for _, p := range plans {
		if key := p.Key(); written[key] == nil {
			written[key] = p
			p.generate(machines)
		} else {
			mine, theirs := p.Interface(), *written[key].Interface()
			theirs.Buffers, theirs.Scalars = mine.Buffers, mine.Scalars
			*mine, p.kernels = theirs, written[key].kernels
		}
	}
	for _, p := range plans {
		face := p.Interface()
		needs := reach{}
		needs.cover(face.Reach)
		for _, t := range face.Buffers {
			needs.cover(stored(t))
		}
		face.Reach = needs.total()
	}
	return plans
}

// Interface says how the kernel is called. Its Work is a number of workgroups.
func (p *GPUPlan) Interface() *formula.Interface { return p.plan.face }

// Key is the same for plans that have the same code.
func (p *GPUPlan) Key() string { return p.plan.Key() }

// Kernel returns the code for one of the machines that PrepareGPU was given. It must not be changed.
func (p *GPUPlan) Kernel(name string, machine int) *kernel.Func {
	f := *p.kernels[machine]
	f.Name = name
	return &f
}

func (p *GPUPlan) generate(machines []GPU) {
	r, face := p.plan.region, p.Interface()
	if r.Kind == formula.Custom {
		p.generateCustom(machines)
		return
	}
	if p.split.passes != dim.Zero {
		face.Symbols, face.Passes = append(face.Symbols, formula.Pass), p.split.passes
	}
	host := &hostSide{face: face, reach: reach{}}
	for i, m := range machines {
		g := &group{GPU: m, plan: p, host: host, arrays: map[sharedKey]*kernel.Memory{}}
		switch {
		case r.Kind == formula.Contraction:
			g.contraction()
		case r.Kind == formula.Attention:
			g.attention()
		case r.Kind == formula.Scatter:
			g.scatter()
		case r.Kind == formula.Prefix:
			g.prefix()
		case r.Kind == formula.Sort:
			g.sort()
		case len(p.split.rows.reductions) > 0:
			g.start(p.split.rows.threads())
			g.reduceRows(p.split.rows)
		default:
			g.elementwise()
		}
		if p.kernels = append(p.kernels, g.b.Finish()); i == 0 {
			face.Work = dim.Clamp(g.groups, dim.One, dim.Const(maxGroups)).Mul(dim.Min(formula.Extents(r.Loops).Count(), dim.One))
		}
	}
	face.Reach = host.reach.total()
}

// A split is how a region's work is divided between several dispatches of its kernel, which is how workgroups wait for
// each other. It is the same on every machine.
type split struct {
	passes  dim.Expr // or 0 for a kernel that is dispatched once
	scratch *formula.Tensor
	rows    rows     // of a Map
	chunks  dim.Expr // of each row of a Prefix
}

func chooseSplit(r *formula.Region) split {
	switch r.Kind {
	case formula.Map:
		return splitRows(r)
	case formula.Scatter:
		return splitScatter(r)
	case formula.Prefix:
		return splitPrefix(r)
	case formula.Sort:
		return splitSort(r)
	}
	return split{}
}

func scratch(t dtype.Type, shape ...dim.Expr) *formula.Tensor {
	return &formula.Tensor{Type: hlo.Type{DType: t, Shape: shape}, Order: hlo.Range(len(shape))}
}

// A group is the generator of a GPU's kernel: it writes what one invocation of a workgroup does.
type group struct {
	*generator
	GPU
	plan   *GPUPlan
	host   *hostSide
	size   int      // the invocations in a workgroup
	thread dim.Expr // which of them this is
	groups dim.Expr // how many workgroups have work
	arrays map[sharedKey]*kernel.Memory
}

// usualGroup is the size of workgroup for kernels that want no other.
const usualGroup = 256

// start begins the kernel, with workgroups of the given size if the machine allows it.
func (g *group) start(size int) {
	g.size = min(size, g.Threads)
	g.generator = newGenerator(g.plan.plan, kernel.NewGPUBuilder("", g.Features, g.size), Machine{Lanes: 1})
	g.gpu = g
	g.thread = g.name(g.b.Builtin(kernel.Thread), dim.Zero, dim.Const(g.size-1))
}

// A team is the invocations that share some work.
type team struct{ member, size dim.Expr }

func (g *group) everyThread() team { return team{g.thread, dim.Const(g.size)} }

// stride runs body for this member's share of the numbers below count. Neighbouring members take neighbouring numbers.
func (g *group) stride(t team, count dim.Expr, body func(i dim.Expr)) {
	if count.AtMost(t.size) {
		g.branch([]dim.Expr{count.Plus(-1).Sub(t.member)}, func() { body(g.settle(t.member, count)) }, nil)
		return
	}
	g.strideFrom(g.index(t.member), g.index(t.size), count, body)
}

func (g *group) strideFrom(first, step *kernel.Value, count dim.Expr, body func(i dim.Expr)) {
	g.b.Stride(first, g.bounded(count), step, func(i *kernel.Value) {
		g.scoped(func() { body(g.name(i, dim.Zero, count.Plus(-1))) })()
	})
}

// eachGroup gives each number below count to one workgroup.
func (g *group) eachGroup(count dim.Expr, body func(i dim.Expr)) {
	g.groups = dim.Max(g.groups, count)
	g.strideFrom(g.b.Builtin(kernel.Part), g.b.Builtin(kernel.Parts), count, body)
}

// eachThread gives each number below count to one invocation of the whole dispatch.
func (g *group) eachThread(count dim.Expr, body func(i dim.Expr)) {
	g.groups = dim.Max(g.groups, count.CeilDiv(dim.Const(g.size)))
	size := g.b.Index(g.size)
	g.strideFrom(g.b.Builtin(kernel.Part).Mul(size).Add(g.index(g.thread)), g.b.Builtin(kernel.Parts).Mul(size), count, body)
}

// inPass runs yes in the given pass, and later in those after it.
func (g *group) inPass(pass int, yes, later func()) {
	g.branch([]dim.Expr{dim.Const(pass).Sub(formula.Pass)}, yes, later)
}

// first runs body on the first member of a team.
func (g *group) first(t team, body func()) { g.branch([]dim.Expr{t.member.Neg()}, body, nil) }

// locate binds axes to the index that a position has in their row-major order.
func locate(p point, axes []axis, position dim.Expr) point {
	for i, e := range extents(axes).Unflatten(position) {
		p = p.with(axes[i].vars, e)
	}
	return p
}

// locateOnce is locate for a point that is much used: it does its divisions now.
func (g *group) locateOnce(p point, axes []axis, position dim.Expr) point {
	for i, e := range extents(axes).Unflatten(position) {
		p = p.with(axes[i].vars, g.settle(e, axes[i].extent))
	}
	return p
}

func count(axes []axis) dim.Expr { return extents(axes).Count() }

func atLeast(e dim.Expr, n int) bool { return dim.Const(n).AtMost(e) }

func atMost(e dim.Expr, n int) bool { return e.AtMost(dim.Const(n)) }

func loads(roots ...*formula.Node) []*formula.Node {
	return slices.DeleteFunc(slices.Collect(formula.Walk(roots...)), func(n *formula.Node) bool { return n.Kind != formula.Load })
}
