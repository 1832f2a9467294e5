package mlir

import (
	"strconv"
	"strings"
)

// genericNames gives, for each op, the generic names of the attributes that its pretty form spells otherwise.
// One that is written without a name goes by its position among such.
var genericNames = map[string]map[string]string{
	"broadcast":                    {"sizes": "broadcast_sizes"},
	"broadcast_in_dim":             {"dims": "broadcast_dimensions"},
	"compare":                      {"0": "comparison_direction", "1": "compare_type"},
	"composite":                    {"0": "name"},
	"concatenate":                  {"dim": "dimension"},
	"constant":                     {"0": "value"},
	"custom_call":                  {"0": "call_target_name"},
	"dynamic_broadcast_in_dim":     {"dims": "broadcast_dimensions"},
	"dynamic_iota":                 {"dim": "iota_dimension"},
	"dynamic_slice":                {"sizes": "slice_sizes"},
	"fft":                          {"type": "fft_type", "length": "fft_length"},
	"get_dimension_size":           {"dim": "dimension"},
	"iota":                         {"dim": "iota_dimension"},
	"pad":                          {"low": "edge_padding_low", "high": "edge_padding_high", "interior": "interior_padding"},
	"reverse":                      {"dims": "dimensions"},
	"rng":                          {"distribution": "rng_distribution"},
	"rng_bit_generator":            {"algorithm": "rng_algorithm"},
	"set_dimension_size":           {"dim": "dimension"},
	"transpose":                    {"dims": "permutation"},
	"arith.constant":               {"0": "value"},
	"check.expect_almost_eq_const": {"0": "value"},
	"check.expect_eq_const":        {"0": "value"},
	"chlo.constant":                {"0": "value"},
	"func.call":                    {"0": "callee"},
}

// windowNames is genericNames for the window of a convolution.
var windowNames = map[string]string{
	"stride": "window_strides", "pad": "padding", "lhs_dilate": "lhs_dilation", "rhs_dilate": "rhs_dilation", "reverse": "window_reversal",
}

// prettyOp reads what follows the name of an op that has the given number of results, and returns their types.
func (p *parser) prettyOp(op *Op, results int) []Type {
	switch op.Canonical() {
	case "while":
		return p.while(op)
	case "reduce":
		return p.reduce(op)
	}
	// Every other form is a run of operands and attributes, with punctuation that says nothing, and then the types.
	unnamed := 0
	set := func(name string, value any) {
		if name == "" {
			name, unnamed = strconv.Itoa(unnamed), unnamed+1
		}
		if generic, ok := genericNames[op.Canonical()][name]; ok {
			name = generic
		}
		op.Attrs[name] = value
	}
	for !p.sees(":") {
		switch word := p.nextWord(); {
		case p.done() || p.sees("}") || word == "loc" || op.Canonical() == "optimization_barrier" && p.accept("()"):
			return nil
		case p.accept(",") || p.accept("(") || p.accept(")"):
		case p.sees("%"):
			op.Operands = append(op.Operands, p.operand())
		case p.sees("{"):
			p.dict(op.Attrs)
		case p.sees("[") && op.Canonical() == "slice":
			p.ranges(op.Attrs)
		case op.Canonical() == "get_tuple_element" && p.accept("["):
			set("index", p.integer())
			p.expect("]")
		case strings.HasPrefix(word, "dense"):
			constant := p.dense()
			if set("", constant); p.sees("{") {
				p.dict(op.Attrs)
			}
			return []Type{constant.Type}[:min(results, 1)]
		case word == "":
			set("", p.bareAttribute())
		case p.accept(word) && p.accept("="):
			p.clause(op, word, set)
		default:
			set("", word)
		}
	}
	return p.resultTypes(results)
}

// resultTypes reads a function type, or a list whose last types are those of the results.
func (p *parser) resultTypes(results int) []Type {
	p.expect(":")
	types := p.typeList()
	switch {
	case types[0].Kind == Function:
		return types[0].Results
	case p.accept("->"):
		return p.typeGroup()
	}
	return types[max(len(types)-results, 0):]
}

// clause reads the value in "name = value".
func (p *parser) clause(op *Op, name string, set func(string, any)) {
	switch name {
	case "batching_dims", "contracting_dims":
		numbers, ok := op.Attrs["dot_dimension_numbers"].(Dict)
		if !ok {
			numbers = Dict{}
			set("dot_dimension_numbers", numbers)
		}
		role := strings.TrimSuffix(name, "dims") + "dimensions"
		numbers["lhs_"+role] = p.bareAttribute()
		p.expect("x")
		numbers["rhs_"+role] = p.bareAttribute()
	case "dim_numbers":
		set("dimension_numbers", p.convolutionLayouts())
	case "window":
		pos := p.pos()
		for key, value := range p.dict(Dict{}) {
			if windowNames[key] == "" {
				p.failAt(pos, "a window has only stride, pad, lhs_dilate, rhs_dilate and reverse")
			}
			set(windowNames[key], value)
		}
	case "format":
		p.expect("e")
		set("exponent_bits", p.digits())
		p.expect("m")
		set("mantissa_bits", p.digits())
	default:
		set(name, p.bareAttribute())
	}
}

func (p *parser) digits() int64 {
	n, err := strconv.ParseInt(p.run(isDigit), 10, 64)
	if err != nil {
		p.unexpected("a number")
	}
	return n
}

// ranges reads a slice's [start:limit, start:limit:stride].
func (p *parser) ranges(d Dict) {
	var starts, limits, strides []any
	p.expect("[")
	p.list("]", func() {
		starts = append(starts, p.integer())
		p.expect(":")
		limits, strides = append(limits, p.integer()), append(strides, int64(1))
		if p.accept(":") {
			strides[len(strides)-1] = p.integer()
		}
	})
	d["start_indices"], d["limit_indices"], d["strides"] = starts, limits, strides
}

// while reads (%i = %start, ...) : types cond {...} do {...}.
func (p *parser) while(op *Op) (types []Type) {
	var names []string
	p.expect("(")
	p.list(")", func() {
		names = append(names, p.sigilName("%"))
		p.expect("=")
		op.Operands = append(op.Operands, p.operand())
	})
	if p.accept(":") {
		types = p.typeList()
	}
	if len(types) != len(names) {
		p.failAt(op.Pos, "the loop carries %d values, but has types for %d", len(names), len(types))
	}
	if p.acceptWord("attributes") {
		p.dict(op.Attrs)
	}
	for _, keyword := range []string{"cond", "do"} {
		params := make([]binding, len(names))
		for i, name := range names {
			params[i] = binding{name: name, value: &Value{Type: types[i]}}
		}
		p.expectWord(keyword)
		p.region(op, params)
	}
	return types
}

// reduce reads (%x init: %zero), ... across dimensions = [...] : type, with either "applies op" before "across",
// or "reducer(%a: T, %b: T) ... {...}" at the end.
func (p *parser) reduce(op *Op) []Type {
	var initial []*Value
	for len(initial) == 0 || p.accept(",") {
		p.expect("(")
		op.Operands = append(op.Operands, p.operand())
		p.expectWord("init")
		p.expect(":")
		initial = append(initial, p.operand())
		p.expect(")")
	}
	op.Operands = append(op.Operands, initial...)
	if p.acceptWord("applies") {
		t := initial[0].Type
		step := &Op{Pos: p.pos(), Name: p.word(), Operands: []*Value{{Type: t}, {Type: t}}}
		step.Results = []*Value{{Type: t, Def: step}}
		op.Blocks = []*Block{{Params: step.Operands, Ops: []*Op{step}, Results: step.Results}}
	}
	p.expectWord("across")
	p.expectWord("dimensions")
	p.expect("=")
	if op.Attrs["dimensions"] = p.bareAttribute(); p.sees("{") {
		p.dict(op.Attrs)
	}
	types := p.resultTypes(len(initial))
	if op.Blocks == nil {
		var accumulated, elements []binding
		for p.expectWord("reducer"); p.accept("("); p.expect(")") {
			accumulated = append(accumulated, p.parameter())
			p.expect(",")
			elements = append(elements, p.parameter())
		}
		p.region(op, append(accumulated, elements...))
	}
	return types
}
