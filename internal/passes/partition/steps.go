package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// body turns a function's body into steps. Their regions are built last, when all that they load is known.
func (p *partitioner) body(b *hlo.Block) *Block {
	block := p.block(b, true)
	for _, finish := range p.unfinished {
		finish()
	}
	return block
}

// block visits b's values, users first. Results under a byte are packed if they leave the function.
func (p *partitioner) block(b *hlo.Block, packed bool) *Block {
	block := &Block{}
	block.Results = p.operands(block, b.Results, packed)
	for _, v := range slices.Backward(b.Values) {
		p.resolve(v)
		switch info := p.of(v); {
		case v.Op == hlo.Const || v.Op == hlo.Fold:
		case v.Op.Is(hlo.Tuple):
			p.control(block, v)
		case info.tensors == nil:
		case info.host:
			block.Steps = append(block.Steps, &Step{Value: v, Out: info.tensors, In: p.operands(block, v.Args, false)})
		default:
			p.dispatch(block, v)
		}
	}
	for _, param := range b.Params {
		p.resolve(param)
		block.Params = append(block.Params, p.tensor(param))
	}
	slices.Reverse(block.Steps)
	return block
}

func (p *partitioner) control(block *Block, v *hlo.Value) {
	step := &Step{Value: v, Out: p.results(v)}
	block.Steps = append(block.Steps, step)
	for _, inner := range v.Blocks {
		step.Blocks = append(step.Blocks, p.block(inner, false))
	}
	step.In = p.operands(block, v.Args, v.Op == hlo.Call || v.Op == hlo.Import)
	if v.Op == hlo.Custom {
		step.Region = formula.CustomRegion(v, step.In, step.Out)
	}
}

// operands returns the tensors that hold values, with a step to repack each that is not packed as wanted.
func (p *partitioner) operands(block *Block, values []*hlo.Value, packed bool) []*formula.Tensor {
	tensors := make([]*formula.Tensor, len(values))
	for i, v := range values {
		if tensors[i] = p.tensor(v); v.DType.PerByte() > 1 && tensors[i].BitPacked != packed {
			region := repack(tensors[i])
			tensors[i] = region.Output()
			block.Steps = append(block.Steps, &Step{Value: v, Out: tensors[i : i+1], Region: region})
		}
	}
	return tensors
}

// repack copies a row-major tensor of elements under a byte from either form to the other.
func repack(from *formula.Tensor) *formula.Region {
	var b formula.Builder
	to := &formula.Tensor{ID: from.ID, Type: from.Type, Order: from.Order, BitPacked: !from.BitPacked}
	count, per, bits := from.Shape.Count(), from.DType.PerByte(), from.DType.Bits()
	if from.BitPacked {
		i := b.Var(count)
		return &formula.Region{Loops: loopsOf([]dim.Expr{i}), Target: b.Load(to, i), Body: b.Element(from, i, dim.Zero)}
	}
	i, zero := b.Var(count.CeilDiv(dim.Const(per))), b.Int(dtype.U8, 0)
	packed := zero
	for k := range per {
		position := i.Times(int64(per)).Plus(int64(k))
		field := b.Convert(dtype.U8, b.Apply(hlo.Bitcast, dtype.Of(dtype.Unsigned, bits), b.Load(from, position)))
		field = b.Apply(hlo.ShiftLeft, dtype.U8, field, b.Int(dtype.U8, int64(k*bits)))
		packed = b.Apply(hlo.Or, dtype.U8, packed, b.Choose([]dim.Expr{count.Plus(-1).Sub(position)}, field, zero))
	}
	return &formula.Region{Loops: loopsOf([]dim.Expr{i}), Target: b.Load(to, i), Body: packed}
}

// dispatch adds the step that stores v.
func (p *partitioner) dispatch(block *Block, v *hlo.Value) {
	if e := p.of(v).epilogue; e != nil && isDerived(e.anchor) {
		build := p.transform(e)
		p.unfinished = append(p.unfinished, func() { p.tensor(v).Derived = build() })
		return
	} else if e != nil && e.band != nil {
		p.dispatchInBand(block, e)
		return
	}
	step := &Step{Value: v, Out: p.of(v).tensors, Base: p.of(v).base}
	block.Steps = append(block.Steps, step)
	if p.sharesBytes(v) {
		step.Base = p.tensor(v.Args[0])
		return
	} else if whole := p.joinInPlace(v); whole != nil {
		step.Base = whole
		return
	}
	r := &region{block: p.of(v).block}
	var build func() *formula.Region
	switch e := p.of(v).epilogue; {
	case e != nil && e.anchor.Op == hlo.Transform:
		step.Value, build = e.anchor, p.transform(e)
	case e != nil:
		step.Value, build = e.anchor, p.contraction(e)
	case v.Op == hlo.Update:
		step.Base, build = p.operands(block, v.Args[:1], false)[0], p.update(v, r)
	case v.Op == hlo.Scatter:
		step.Base, build = p.operands(block, v.Args[:1], false)[0], p.scatter(v, r)
	case v.Op == hlo.Prefix:
		build = p.prefix(v, r)
	case v.Op == hlo.Argsort:
		build = p.sort(v, v, r)
	case p.isSelection(v):
		build = p.sort(v, v.Args[0], r)
	default:
		build = p.elements(v, r)
	}
	p.unfinished = append(p.unfinished, func() {
		if step.Region = build(); step.Base == nil && copiesWhole(step.Region) {
			step.Base, step.Region = step.Region.Body.Tensor, nil
		}
	})
}

// sharesBytes reports whether v is a parameter or an updated tensor under another shape, as a cache may be. Unlike copiesWhole,
// it does not compare the counts of elements, which may be known to be equal only at run time.
func (p *partitioner) sharesBytes(v *hlo.Value) bool {
	if v.Op != hlo.Reshape || !p.of(v).rowMajor || v.DType.PerByte() > 1 {
		return false
	}
	x := v.Args[0]
	return x.Op == hlo.Update || x.Op == hlo.Param && !p.of(x).host
}

// copiesWhole reports whether r's output has the same bytes as its input.
func copiesWhole(r *formula.Region) bool {
	from, to := r.Body.Tensor, r.Output()
	return r.Kind == formula.Map && r.Body.Kind == formula.Load && r.Body.Exprs[0] == r.Target.Exprs[0] &&
		from.DType == to.DType && from.Shape.Count() == to.Shape.Count()
}
