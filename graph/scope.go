package graph

import (
	"reflect"
	"runtime"
	"strings"

	"github.com/tenon/tenon/internal/frontend"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A scope is where values go: the graph itself, or the body of a loop, a branch, a kernel or a definition. The last two have
// builders of their own. Its methods report mistakes by Failf.
type scope struct {
	*compose.NumPy
	graph  *Graph
	parent *scope
	kernel *Kernel  // that it is part of, if any
	node   *hlo.Loc // of a model, if it is part of the definition of that node's operator
}

func newBuilder(name string) *compose.NumPy {
	return compose.NewNumPy(hlo.NewBuilder(name, canon.Rule))
}

// do runs one of the user's operations, unless there has been a mistake, and keeps the mistake that it makes.
func (g *Graph) do(operation func(s *scope)) {
	if g == nil || g.err != nil {
		return
	}
	if g.scope == nil {
		g.scope = &scope{NumPy: newBuilder("main"), graph: g}
		g.sizes, g.operators = map[string]dim.Expr{}, map[string]frontend.Operator{}
	}
	s := g.scope
	defer func(outer *hlo.Loc) { s.Loc = outer }(s.Loc)
	s.Loc = caller()
	s.Loc.Caller = s.node
	if err := hlo.Catch(func() { operation(s) }); g.err == nil {
		g.err = err
	}
}

// term is do for an operation with a result.
func (g *Graph) term(operation func(s *scope) term) Value {
	x := Value{graph: g}
	g.do(func(s *scope) { x = Value{g, s, operation(s)} })
	return x
}

// value is term for a result that has an element type of its own.
func (g *Graph) value(operation func(s *scope) *hlo.Value) Value {
	return g.term(func(s *scope) term { return term{Value: operation(s)} })
}

func (s *scope) wrap(x *hlo.Value) Value { return Value{s.graph, s, term{Value: x}} }

func (s *scope) wrapAll(xs []*hlo.Value) []Value {
	values := make([]Value, len(xs))
	for i, x := range xs {
		values[i] = s.wrap(x)
	}
	return values
}

// nested returns a scope within s that has the same builder.
func (s *scope) nested() *scope {
	inner := *s
	inner.parent = s
	return &inner
}

// run makes s the place for values while the user's code runs. After a mistake there, it ends the operation around it.
func (s *scope) run(code func()) {
	g := s.graph
	defer func(outer *scope) { g.scope = outer }(g.scope)
	g.scope = s
	if code(); g.err != nil {
		s.Failf("%w", g.err)
	}
}

// The prefixes of the names of this package's functions, and of the builder's, which call it back for the body of a loop.
var (
	ownPrefix     = reflect.TypeFor[Graph]().PkgPath() + "."
	builderPrefix = strings.TrimSuffix(ownPrefix, "graph.") + "internal/ir/hlo."
)

// caller returns the function of this package that the user called, and from where.
func caller() *hlo.Loc {
	var stack [32]uintptr
	frames, loc := runtime.CallersFrames(stack[:runtime.Callers(1, stack[:])]), &hlo.Loc{}
	for more := true; more && loc.Line == 0; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasPrefix(frame.Function, ownPrefix) {
			loc.Op = frame.Function[strings.LastIndex(frame.Function, ".")+1:]
		} else if !strings.HasPrefix(frame.Function, builderPrefix) {
			loc.File, loc.Line = frame.File, frame.Line
		}
	}
	return loc
}
