package onnx

import (
	"errors"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/onnx/onnxpb"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// This file imports If. The IR's branches must give tensors of one rank, but exporters write
// "if size == 1 then Squeeze else Identity". So the nodes after such an If are imported once for each branch, until
// the ranks agree again or one branch turns out ill-typed.

// A nodeRun is a list of nodes in order, and the names that are needed after it.
type nodeRun struct {
	nodes   []*onnxpb.Node
	results []string
	partial bool // it could be made longer

	lastUses map[string]int // for each name, how many nodes follow the last that needs it; nil until an If asks
}

func (r *nodeRun) findLastUses() {
	r.lastUses = map[string]int{}
	for i, p := range r.nodes {
		for _, name := range uses(p) {
			r.lastUses[name] = len(r.nodes) - 1 - i
		}
	}
	for _, name := range r.results {
		r.lastUses[name] = -1
	}
}

// errUnsettled asks for a partial run to be tried again with more nodes.
var errUnsettled = errors.New("the branches of an If have yet to agree")

// A fork is an If whose branches are being imported.
type fork struct {
	*node
	nodeRun // from the If on
}

// branch imports the If that a run starts with, and returns how many nodes went with it.
func (im *importer) branch(s *scope, run nodeRun) int {
	f := fork{im.newNode(s, run.nodes[0]), run}
	condition := f.Convert(f.Reshape(f.in(0), nil), dtype.Bool)
	f.refuseUnread()
	if known := folded(condition); known != nil {
		f.take(s, known.Int(0) != 0)
		return 1
	}
	for count := 1; ; count = min(2*count, len(run.nodes)) {
		last, head := count == len(run.nodes), f.head(count)
		yes, no := f.attempt(true, head), f.attempt(false, head)
		kinds, agree := joinKinds(yes.values, no.values)
		switch {
		case yes.illTyped() && no.illTyped():
			panic(yes.err)
		case yes.illTyped():
			f.insist(condition, false, "the branch that it takes cannot run: "+yes.err.Error())
		case no.illTyped():
			f.insist(condition, true, "the branch that it takes cannot run: "+no.err.Error())
		case yes.err == nil && no.err == nil && agree && (count == 1 || last || !constantsDiffer(yes.values, no.values)):
			f.merge(condition, head, kinds, yes, no)
			return count
		case !last:
			continue
		case run.partial:
			f.Failf("%w", errUnsettled)
		default:
			f.insist(condition, f.fitsDeclaration(head.results, yes.values) || !f.fitsDeclaration(head.results, no.values),
				"the branch that it takes changes the type or rank of an output: compile with the sizes fixed by --dim or --shape")
		}
		return 1
	}
}

// head returns the first nodes of the run, with the names that they define and the others need.
func (f fork) head(count int) nodeRun {
	head := nodeRun{nodes: f.nodes[:count], partial: f.partial || count < len(f.nodes)}
	for _, p := range head.nodes {
		for _, name := range p.Output {
			if after, used := f.lastUses[name]; name != "" && used && after < len(f.nodes)-count {
				head.results = append(head.results, name)
			}
		}
	}
	return head
}

// take imports one branch, and gives the If's outputs their values in s.
func (f fork) take(s *scope, which bool) {
	name := "else_branch"
	if which {
		name = "then_branch"
	}
	values := f.call(f.subgraph(name), nil)
	f.requireLength("outputs of "+name, len(values), len(f.proto.Output))
	s.bind(f.proto.Output, values)
}

// insist imports one branch in line, and makes the other an error at run time.
func (f fork) insist(condition *tensor, which bool, message string) {
	f.Check(f.eq(condition, f.boolean(which)), strings.ReplaceAll(message, "{}", "{ }"))
	f.take(f.scope, which)
}

// follow imports one branch and the rest of head after it.
func (f fork) follow(which bool, head nodeRun) []value {
	s := newScope(f.scope, f.scope.frame, nil)
	f.take(s, which)
	head.nodes = head.nodes[1:]
	return f.run(s, head)
}

// An arm is the outcome of importing one branch into a block of its own.
type arm struct {
	block  *hlo.Block
	values []value
	err    error
}

func (a arm) illTyped() bool { return a.err != nil && !errors.Is(a.err, errUnsettled) }

func (f fork) attempt(which bool, head nodeRun) (a arm) {
	a.err = hlo.Catch(func() {
		a.block = f.Block(nil, func([]*tensor) []*tensor {
			a.values = f.follow(which, head)
			return nil
		})
	})
	if errors.As(a.err, new(refusal)) {
		panic(a.err)
	}
	return a
}

func joinKinds(xs, ys []value) ([]kind, bool) {
	if len(xs) != len(ys) {
		return nil, false
	}
	kinds := make([]kind, len(xs))
	for i := range kinds {
		k, xOK := kindOf(xs[i])
		l, yOK := kindOf(ys[i])
		var ok bool
		if kinds[i], ok = k.join(l); !ok || !xOK || !yOK {
			return nil, false
		}
	}
	return kinds, true
}

// sizesIn returns the elements of a plain tensor of sizes.
func sizesIn(v value) ([]dim.Expr, bool) {
	if v.tensor == nil || v.present != nil {
		return nil, false
	}
	return v.tensor.Exprs()
}

// constantsDiffer reports whether merging two arms would lose a small constant, such as a rank, that a later node
// may need to know.
func constantsDiffer(xs, ys []value) bool {
	for i := range xs {
		x, xOK := sizesIn(xs[i])
		y, yOK := sizesIn(ys[i])
		if xOK && yOK && xs[i].tensor.Op == hlo.Const && ys[i].tensor.Op == hlo.Const && !slices.Equal(x, y) {
			return true
		}
	}
	return false
}

// fitsDeclaration reports whether the values have the ranks that the graph declares for its outputs.
func (f fork) fitsDeclaration(names []string, values []value) bool {
	for i, v := range values {
		if declared := f.scope.declaredShape(names[i]); declared != nil && v.tensor != nil && v.tensor.Rank() != len(declared.Dim) {
			return false
		}
	}
	return true
}

// merge joins two arms in a Case.
func (f fork) merge(condition *tensor, head nodeRun, kinds []kind, yes, no arm) {
	for i, k := range kinds {
		kinds[i].unrounded = !k.optional && (yes.values[i].unrounded != nil || no.values[i].unrounded != nil)
	}
	var blocks []*hlo.Block
	for _, a := range []arm{no, yes} {
		blocks = append(blocks, f.Block(nil, func([]*tensor) []*tensor {
			f.Adopt(a.block)
			return f.packAll(a.values, kinds)
		}))
	}
	values, _ := unpack(f.CaseOf(f.Convert(condition, dtype.I32), blocks), kinds)
	for i, v := range yes.values {
		if kinds[i].unrounded {
			values[i] = f.halfOf(values[i].tensor, kinds[i].element)
		}
		// Sizes that are the same either way stay known.
		x, xOK := sizesIn(v)
		y, yOK := sizesIn(no.values[i])
		if xOK && yOK && slices.Equal(x, y) && v.tensor.Equal(no.values[i].tensor.Type) {
			shape, _ := v.tensor.Shape.Ints()
			values[i] = value{tensor: f.Sizes(v.tensor.DType, x, shape...)}
		}
	}
	f.scope.bind(head.results, values)
}
