package gpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// maxGroups bounds the workgroups of a dispatch. They stride over their work, and this many fill any device.
const maxGroups = 1<<16 - 1

// Code is a region's kernel for each of several GPUs. They take the same arguments, so one host program serves them all.
type Code struct {
	Funcs []*kernel.Func
	iface *formula.Interface
}

// Emit writes a region's kernel as each of some schedules says. It changes neither region nor schedules.
func Emit(name string, r *formula.Region, schedules []*Schedule) *Code {
	first, iface := schedules[0], r.Interface()
	code, host := &Code{iface: iface}, &hostSizes{iface: iface, reach: bound{}}
	if iface.AddScratch(first.Scratch); first.Passes != dim.Zero {
		iface.Symbols, iface.Passes = append(iface.Symbols, formula.Pass), first.Passes
	}
	var firstGroups dim.Expr
	for i, s := range schedules {
		b := kernel.NewGPUBuilder(name, s.Features, s.Threads)
		if r.Kind == formula.Custom {
			code.Funcs = append(code.Funcs, emitCustom(r.Call, b, s.Threads))
			host.reach.cover(r.Call.Grid.Count())
			iface.Work = dim.Min(r.Call.Grid.Count().CeilDiv(dim.Const(s.Threads)), dim.Const(maxGroups))
			continue
		}
		g := &emitter{schedule: s, size: s.Threads, arrays: map[sharedKey]*kernel.Memory{}}
		g.Generator = loops.New(b, loops.Config{Region: r, Interface: iface, Lanes: 1, Reduce: g.reduceSerially, Host: host})
		g.thread = g.Symbol(b.Builtin(kernel.Thread), dim.Zero, dim.Const(g.size-1))
		g.emit()
		code.Funcs = append(code.Funcs, b.Finish())
		code.Funcs[i].Paired = s.Paired
		if groups := dim.Clamp(g.groups, dim.One, dim.Const(maxGroups)); i == 0 {
			firstGroups, iface.Work = groups, groups.Mul(dim.Min(formula.Extents(r.Loops).Count(), dim.One))
		} else if groups != firstGroups && s.Features.OwnGrid {
			code.Funcs[i].Groups = new(host.size(groups))
		}
	}
	iface.Reach = host.reach.total()
	return code
}

// Interface says how the host program calls the kernel for r, which has the Key of the region that it was written for.
// Its Work is a number of workgroups.
func (c *Code) Interface(r *formula.Region) *formula.Interface {
	iface, own, reach := *c.iface, r.Interface(), bound{}
	iface.Buffers, iface.Scalars = own.Buffers, own.Scalars
	iface.Rebind(own.Symbols)
	_, scratch := passesOf(r)
	iface.AddScratch(scratch)
	reach.cover(iface.Reach)
	for _, t := range iface.Buffers {
		reach.cover(stored(t))
	}
	iface.Reach = reach.total()
	return &iface
}

// An emitter writes what one invocation of a workgroup does.
type emitter struct {
	*loops.Generator
	schedule *Schedule

	size   int      // the invocations in a workgroup
	thread dim.Expr // which of them this is
	groups dim.Expr // how many workgroups have work
	arrays map[sharedKey]*kernel.Memory
}

func (g *emitter) emit() {
	switch s := g.schedule; {
	case s.Contraction != nil:
		g.contraction(s.Contraction)
	case s.Attention != nil:
		g.attention(s.Attention)
	case s.Prefix != nil:
		g.prefix(s.Prefix)
	case s.Transpose != nil:
		g.transpose(s.Transpose)
	case s.Sort != nil:
		g.sort(s.Sort)
	case g.Region.Kind == formula.Scatter:
		g.scatter(s.Map.Loops)
	default:
		g.elements()
	}
}

// A team is the invocations that divide some loop between them: this one's rank among them, and their number.
type team struct{ member, size dim.Expr }

func (g *emitter) everyThread() team { return team{g.thread, dim.Const(g.size)} }

// stride runs body for this member's share of the numbers below count. Neighbouring members take neighbouring numbers.
func (g *emitter) stride(t team, count dim.Expr, body func(i dim.Expr)) {
	if count.AtMost(t.size) {
		g.If([]dim.Expr{count.Plus(-1).Sub(t.member)}, func() { body(g.Materialize(t.member, count)) }, nil)
		return
	}
	g.strideFrom(g.Index(t.member), g.Index(t.size), count, body)
}

// strideUnrolled is stride, unrolled up to so many times, with a loop of single steps for the remainder. Each iteration of either
// loop first calls take with the number of steps in it.
func (g *emitter) strideUnrolled(t team, count dim.Expr, unroll int, take func(steps int), body func(i dim.Expr)) {
	for unroll > 1 && atMost(count.Div(t.size), unroll-1) {
		unroll /= 2
	}
	done := dim.Zero
	if round := t.size.Times(int64(unroll)); unroll > 1 {
		g.For(count.Div(round), func(i dim.Expr) {
			take(unroll)
			for j := range unroll {
				body(i.Mul(round).Add(t.size.Times(int64(j))).Add(t.member))
			}
		})
		done = count.Div(round).Mul(round)
	}
	g.stride(t, count.Sub(done), func(i dim.Expr) {
		take(1)
		body(done.Add(i))
	})
}

func (g *emitter) strideFrom(first, step *kernel.Value, count dim.Expr, body func(i dim.Expr)) {
	g.B.Stride(first, g.Bounded(count), step, func(i *kernel.Value) {
		g.Scoped(func() { body(g.Symbol(i, dim.Zero, count.Plus(-1))) })()
	})
}

// eachGroup gives each number below count to one workgroup.
func (g *emitter) eachGroup(count dim.Expr, body func(i dim.Expr)) {
	g.groups = dim.Max(g.groups, count)
	g.strideFrom(g.B.Builtin(kernel.Part), g.B.Builtin(kernel.Parts), count, body)
}

// eachThread gives each number below count to one invocation of the whole dispatch.
func (g *emitter) eachThread(count dim.Expr, body func(i dim.Expr)) {
	g.groups = dim.Max(g.groups, count.CeilDiv(dim.Const(g.size)))
	size := g.B.Index(g.size)
	g.strideFrom(g.B.Builtin(kernel.Part).Mul(size).Add(g.Index(g.thread)), g.B.Builtin(kernel.Parts).Mul(size), count, body)
}

// inPass runs yes in the given pass and those before it, and later in the others.
func (g *emitter) inPass(pass int, yes, later func()) {
	g.If([]dim.Expr{dim.Const(pass).Sub(formula.Pass)}, yes, later)
}

// inParts runs each, and combine in a second pass, for work that splitPasses has cut. The first pass alone asks for workgroups.
func (g *emitter) inParts(parts dim.Expr, each, combine func()) {
	if parts == dim.One {
		each()
		return
	}
	g.inPass(0, each, func() {
		groups := g.groups
		combine()
		g.groups = groups
	})
}

// below is the predicate i < end.
func below(i, end dim.Expr) dim.Expr { return end.Plus(-1).Sub(i) }

// onLeader runs body on the first member of a team.
func (g *emitter) onLeader(t team, body func()) { g.If([]dim.Expr{t.member.Neg()}, body, nil) }

// locate binds axes to the index that a position has in their row-major order.
func locate(p loops.Point, axes []loops.Axis, position dim.Expr) loops.Point {
	for i, e := range loops.Extents(axes).Unflatten(position) {
		p = p.With(axes[i].Vars, e)
	}
	return p
}

// locateOnce is locate for a point that is used many times: it materializes the index, so that its divisions are done once.
func (g *emitter) locateOnce(p loops.Point, axes []loops.Axis, position dim.Expr) loops.Point {
	for i, e := range loops.Extents(axes).Unflatten(position) {
		p = p.With(axes[i].Vars, g.Materialize(e, axes[i].Extent))
	}
	return p
}

func count(axes []loops.Axis) dim.Expr { return loops.Extents(axes).Count() }

func atLeast(e dim.Expr, n int) bool { return dim.Const(n).AtMost(e) }

func atMost(e dim.Expr, n int) bool { return e.AtMost(dim.Const(n)) }

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
