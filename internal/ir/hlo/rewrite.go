package hlo

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
)

// Rebuilder returns a builder for a new version of f, whose new symbols differ from f's.
func (f *Func) Rebuilder(rule Rule) *Builder {
	b := NewBuilder(f.Name, rule)
	b.fn.Signature, b.fn.Caches, b.fn.symbols = f.Signature, f.Caches, f.symbols
	return b
}

// Rewriter copies a function value by value.
type Rewriter struct {
	*Builder
	copies  []*Value       // by the ID of the original
	uses    []int          // likewise
	demand  map[*Value]int // the uses of all the originals that a new value stands for
	replace func(r *Rewriter, original *Value) *Value
}

// Rewrite builds f again under a rule. Unless replace is nil, it is offered each original value first, and
// returns what stands for it, or nil to have it copied.
func Rewrite(f *Func, rule Rule, replace func(r *Rewriter, original *Value) *Value) *Func {
	r := NewRewriter(f, rule, replace)
	return r.Finish(r.Inline(f.Body, r.Params(f))...)
}

// NewRewriter starts a Rewrite that its caller finishes, perhaps with further parameters or results.
func NewRewriter(f *Func, rule Rule, replace func(r *Rewriter, original *Value) *Value) *Rewriter {
	return &Rewriter{f.Rebuilder(rule), make([]*Value, f.values), f.Uses(), map[*Value]int{}, replace}
}

// Params adds parameters like those of f.
func (r *Rewriter) Params(f *Func) []*Value {
	params := make([]*Value, len(f.Body.Params))
	for i, p := range f.Body.Params {
		r.Loc = p.Loc
		params[i] = r.Param(p.Type)
	}
	return params
}

// New returns what stands for an original value that has been visited.
func (r *Rewriter) New(original *Value) *Value { return r.copies[original.ID] }

// NewAll is New for several values.
func (r *Rewriter) NewAll(originals []*Value) []*Value {
	copies := make([]*Value, len(originals))
	for i, v := range originals {
		copies[i] = r.New(v)
	}
	return copies
}

// Shared reports whether a new value will have more than one user.
func (r *Rewriter) Shared(v *Value) bool { return r.demand[v] > 1 }

// Define says what stands for an original value, ahead of its visit.
func (r *Rewriter) Define(original, v *Value) { r.copies[original.ID] = v }

// Inline rewrites an original block's values into the open block, once, and returns its results.
func (r *Rewriter) Inline(block *Block, params []*Value) []*Value {
	for i, p := range block.Params {
		r.Define(p, params[i])
	}
	for _, v := range block.Values {
		dot, _ := v.Attr.(DotAttr)
		r.Narrow = dot.Narrow // The products that replace one may round as it may.
		if r.Loc = v.Loc; r.replace != nil && r.copies[v.ID] == nil {
			r.copies[v.ID] = r.replace(r, v)
		}
		if r.copies[v.ID] == nil {
			r.copies[v.ID] = r.Clone(v, r.NewAll(v.Args), r.CopyBlocks(v))
		}
		r.demand[r.copies[v.ID]] += r.uses[v.ID]
	}
	return r.NewAll(block.Results)
}

// CopyBlocks rewrites the blocks of an original value.
func (r *Rewriter) CopyBlocks(v *Value) (blocks []*Block) {
	for _, inner := range v.Blocks {
		blocks = append(blocks, r.Block(TypesOf(inner.Params), func(params []*Value) []*Value { return r.Inline(inner, params) }))
	}
	return blocks
}

// prune drops the values that nothing needs.
func (f *Func) prune() {
	live, needed := make([]bool, f.values), map[dim.Expr]bool{}
	var sweep func(b *Block)
	sweep = func(b *Block) {
		for _, x := range b.Results {
			live[x.ID] = true
		}
		for _, v := range slices.Backward(b.Values) {
			if !live[v.ID] && !v.HasEffect() && !slices.ContainsFunc(v.Binds(), func(s dim.Expr) bool { return needed[s] }) {
				continue
			}
			live[v.ID] = true
			for _, x := range v.Args {
				live[x.ID] = true
			}
			for _, e := range v.SizeExprs() {
				for _, symbol := range e.Symbols() {
					needed[symbol] = true
				}
			}
			for _, inner := range v.Blocks {
				sweep(inner)
			}
		}
		b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool { return !live[v.ID] })
	}
	sweep(f.Body)
}
