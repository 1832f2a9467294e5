package mlir

import (
	"maps"
	"strings"
)

// attribute reads an attribute, with the type that may follow it.
func (p *parser) attribute() any {
	value := p.bareAttribute()
	if p.accept(":") {
		p.typ()
	}
	return value
}

// bareAttribute reads an attribute where a colon after it would begin the op's own types.
func (p *parser) bareAttribute() any {
	defer p.nest()()
	switch c := p.peek(); {
	case c == '"':
		return p.quoted()
	case c == '@':
		return Symbol(p.sigilName("@"))
	case c == '#':
		return p.dialectAttribute()
	case c == '{':
		return p.dict(Dict{})
	case c == '(' || c == '!':
		return p.typ()
	case c == '<':
		p.skipGroup()
		return nil
	case p.accept("["):
		return p.attributes("]")
	case c == '-' || c == '+' || isDigit(c):
		start := p.at
		if n, ok := parseInteger(p.numeral()); ok {
			return n
		}
		p.at = start
		return p.float()
	case !isLetter(c):
		p.unexpected("an attribute")
	}
	return p.keywordAttribute()
}

func (p *parser) attributes(closing string) []any {
	items := []any{}
	p.list(closing, func() { items = append(items, p.attribute()) })
	return items
}

func (p *parser) keywordAttribute() any {
	switch p.nextWord() {
	case "tensor", "tuple":
		return p.typ()
	case "dense", "dense_resource":
		return p.dense()
	case "loc":
		return location(p.location())
	}
	switch word := p.word(); {
	case word == "true" || word == "false":
		return word == "true"
	case word == "array" && p.accept("<"):
		p.typ()
		p.accept(":")
		return p.attributes(">")
	case p.adjoins('<'):
		p.skipGroup()
		return nil
	default:
		return word
	}
}

// dict reads attributes in braces into d.
func (p *parser) dict(d Dict) Dict {
	p.expect("{")
	return p.fields(d, "}")
}

func (p *parser) fields(d Dict, closing string) Dict {
	p.list(closing, func() {
		name := p.name()
		if d[name] = true; p.accept("=") {
			d[name] = p.attribute()
		}
	})
	return d
}

// optionalDict reads attributes in braces, if there are any.
func (p *parser) optionalDict() Dict {
	if p.sees("{") {
		return p.dict(Dict{})
	}
	return nil
}

// dialectAttribute reads an alias such as #loc3, an enumerator such as #stablehlo<precision DEFAULT>, or a
// structure such as #stablehlo.gather<offset_dims = [1]>.
func (p *parser) dialectAttribute() any {
	name := p.sigilName("#")
	if !p.adjoins('<') {
		return p.expand("#" + name)
	}
	dialect, kind, _ := strings.Cut(name, ".")
	if dialect == "stablehlo" || dialect == "mhlo" || dialect == "chlo" {
		switch kind {
		case "":
			p.expect("<")
			p.word() // the enumeration
			enumerator := p.word()
			p.expect(">")
			return enumerator
		case "conv":
			if p.expect("<"); p.acceptWord("raw") {
				return p.fields(Dict{}, ">")
			}
			layouts := p.convolutionLayouts()
			p.expect(">")
			return layouts
		case "dot", "gather", "scatter":
			p.expect("<")
			return p.fields(Dict{}, ">")
		}
	}
	p.skipGroup()
	return nil
}

// convolutionLayouts reads, for example, [b, 0, f]x[0, i, o]->[b, 0, f].
func (p *parser) convolutionLayouts() Dict {
	d := p.layout("input", map[string]string{"b": "batch", "f": "feature"})
	p.expect("x")
	maps.Copy(d, p.layout("kernel", map[string]string{"i": "input_feature", "o": "output_feature"}))
	p.expect("->")
	maps.Copy(d, p.layout("output", map[string]string{"b": "batch", "f": "feature"}))
	return d
}

func (p *parser) layout(tensor string, roles map[string]string) Dict {
	pos := p.pos()
	p.expect("[")
	items := p.attributes("]")
	d, spatial := Dict{}, make([]any, max(len(items)-len(roles), 0))
	for axis, item := range items {
		letter, _ := item.(string)
		if n, ok := item.(int64); ok && 0 <= n && n < int64(len(spatial)) {
			spatial[n] = int64(axis)
		} else if role, ok := roles[letter]; ok {
			d[tensor+"_"+role+"_dimension"] = int64(axis)
		} else {
			p.failAt(pos, "%v is no axis of a convolution's %s", item, tensor)
		}
	}
	d[tensor+"_spatial_dimensions"] = spatial
	return d
}

// A location is the attribute loc(...), reduced to the name that it holds.
type location string

// location reads loc(...), if it is there, and returns the name that it holds, if that is all that it holds.
func (p *parser) location() string {
	if !p.acceptWord("loc") {
		return ""
	}
	start, name := p.at, ""
	if p.expect("("); p.sees(`"`) {
		name = p.quoted()
	} else if p.sees("#") {
		alias := "#" + p.sigilName("#")
		known, _ := p.aliases[alias].value.(location)
		name, p.locationUses[alias] = string(known), p.at-len(alias)
	}
	if p.accept(")") {
		return name
	}
	p.at = start
	p.skipGroup()
	return ""
}
