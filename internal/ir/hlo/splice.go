package hlo

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/ir/dim"
)

// Snapshot returns what Finish would, and leaves b as it is, to build on.
func (b *Builder) Snapshot(results ...*Value) *Func {
	f := *b.fn
	f.Body = &Block{f.Body.Params, f.Body.Values, results}
	return Rewrite(&f, nil, nil)
}

// OuterParam is Param for the function itself, whatever blocks are open.
func (b *Builder) OuterParam(t Type) *Value {
	defer func(open []scope) { b.scopes = open }(b.scopes)
	b.scopes = b.scopes[:1]
	return b.Param(t)
}

// Splice adds the values of a function of another module, applied to args, and returns its results. Each function that
// it calls has prefix put before its name.
func (b *Builder) Splice(f *Func, prefix string, args ...*Value) []*Value {
	s := &splicer{b, prefix, b.Loc, dim.Bindings{}, make([]*Value, f.values), map[*Loc]*Loc{}}
	args = slices.Clone(args)
	for i, p := range f.Body.Params {
		for axis, size := range p.Shape {
			if _, bound := s.symbols[size]; !bound && !size.IsConst() {
				s.symbols[size] = args[i].Shape[axis]
			}
		}
		args[i] = b.Conform(args[i], s.exprs(p.Shape))
	}
	defer func() { b.Loc = s.call }()
	return s.inline(f.Body, args)
}

// Renamed returns a private copy of f, with prefix before its own name and those of the functions that it calls.
func (f *Func) Renamed(prefix string) *Func {
	renamed := Rewrite(f, nil, func(r *Rewriter, v *Value) *Value {
		if v.Op != Call {
			return nil
		}
		return r.Insert(&Value{Op: Call, Tuple: v.Tuple, Attr: prefix + v.Attr.(string), Args: r.NewAll(v.Args)})
	})
	renamed.Name, renamed.Signature = prefix+f.Name, nil
	return renamed
}

// A splicer copies values into a function that has other symbols.
type splicer struct {
	*Builder
	prefix  string
	call    *Loc
	symbols dim.Bindings
	copies  []*Value // by the ID of the original
	locs    map[*Loc]*Loc
}

func (s *splicer) inline(block *Block, params []*Value) []*Value {
	for i, p := range block.Params {
		s.copies[p.ID] = params[i]
	}
	for _, v := range block.Values {
		s.copies[v.ID] = s.value(v)
	}
	return s.find(block.Results)
}

func (s *splicer) find(originals []*Value) []*Value {
	copies := make([]*Value, len(originals))
	for i, v := range originals {
		copies[i] = s.copies[v.ID]
	}
	return copies
}

func (s *splicer) value(v *Value) *Value {
	s.Loc = s.loc(v.Loc)
	args := s.find(v.Args)
	if v.Op == Check {
		s.Check(args[0], v.Attr.(string), args[1:]...)
		return nil
	}
	for _, symbol := range v.Binds() {
		name, _ := symbol.Name()
		hint, _, _ := strings.Cut(name, "#")
		_, lo, hi := symbol.Atom()
		s.symbols[symbol] = s.NewSymbol(hint, lo.Substitute(s.symbols), hi.Substitute(s.symbols))
	}
	t := Type{v.DType, s.exprs(v.Shape)}
	if v.Op == Sizes {
		shape, _ := t.Shape.Ints()
		return s.Sizes(t.DType, s.exprs(v.Attr.([]dim.Expr)), shape...)
	}
	var blocks []*Block
	for _, inner := range v.Blocks {
		blocks = append(blocks, s.Block(s.types(TypesOf(inner.Params)), func(params []*Value) []*Value { return s.inline(inner, params) }))
	}
	return s.Insert(&Value{Op: v.Op, Type: t, Tuple: s.types(v.Tuple), Attr: s.attr(v), Args: args, Blocks: blocks})
}

func (s *splicer) attr(v *Value) any {
	switch attr := v.Attr.(type) {
	case dim.Expr:
		return attr.Substitute(s.symbols)
	case SliceAttr:
		return SliceAttr{s.exprs(attr.Start), s.exprs(attr.Step)}
	case PadAttr:
		return PadAttr{s.exprs(attr.Low), s.exprs(attr.Step)}
	case string:
		return s.prefix + attr
	case *Kernel:
		if attr.Body != nil {
			return s.kernel(attr)
		}
	}
	return v.Attr
}

func (s *splicer) kernel(k *Kernel) *Kernel {
	inner := &splicer{Builder: NewBuilder(k.Body.Name, nil), symbols: s.symbols, copies: make([]*Value, k.Body.values)}
	var params []*Value
	for _, t := range s.types(TypesOf(k.Body.Body.Params)) {
		params = append(params, inner.Param(t))
	}
	return &Kernel{Name: k.Name, Body: inner.Finish(inner.inline(k.Body.Body, params)...), Grid: s.exprs(k.Grid)}
}

func (s *splicer) exprs(originals []dim.Expr) []dim.Expr {
	exprs := slices.Clone(originals)
	for i, e := range exprs {
		exprs[i] = e.Substitute(s.symbols)
	}
	return exprs
}

func (s *splicer) types(originals []Type) []Type {
	types := slices.Clone(originals)
	for i, t := range types {
		types[i].Shape = s.exprs(t.Shape)
	}
	return types
}

// loc returns a place with the call of Splice as its outermost caller.
func (s *splicer) loc(original *Loc) *Loc {
	if s.call == nil {
		return original
	}
	if original == nil {
		return s.call
	}
	if s.locs[original] == nil {
		loc := *original
		loc.Caller = s.loc(original.Caller)
		s.locs[original] = &loc
	}
	return s.locs[original]
}
