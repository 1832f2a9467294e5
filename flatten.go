package tenon

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/engine"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// flatten appends the plain tensors that carry values, as format.Param.Tensors lays them out.
func flatten(flat []engine.Tensor, params []format.Param, values []*Tensor) []engine.Tensor {
	for i, t := range values {
		p := &params[i]
		if p.Optional {
			flat = append(flat, engine.Tensor{DType: dtype.Bool, Data: mem.Bytes([]bool{t != nil})})
		}
		if t == nil {
			t = placeholder(p)
		}
		if p.Sequence {
			elements, shapes := join(p, t.sequence)
			flat = append(flat, canonical(elements), shapes)
		} else {
			flat = append(flat, canonical(t.array))
		}
	}
	return flat
}

// placeholder returns the content of an optional that is absent.
func placeholder(p *format.Param) *Tensor {
	if p.Sequence {
		return new(Tensor)
	}
	shape := convert(p.Dims, func(d format.Dim) int { return int(max(d.Size, 0)) })
	return &Tensor{array: engine.Tensor{DType: p.DType, Shape: shape, Data: make([]byte, p.DType.Bytes(count(shape)))}}
}

// canonical returns x, or a copy if a Bool in it is neither 0 nor 1: kernels may use one as an index.
func canonical(x engine.Tensor) engine.Tensor {
	if x.DType == dtype.Bool && len(x.Data) > 0 && slices.Max(x.Data) > 1 {
		x.Data = convert(x.Data, func(b byte) byte { return min(b, 1) })
	}
	return x
}

func count(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

func join(p *format.Param, items []*Tensor) (elements, shapes engine.Tensor) {
	var sizes []int64
	total := 0
	for _, item := range items {
		total += count(item.array.Shape)
		for _, size := range item.array.Shape {
			sizes = append(sizes, int64(size))
		}
	}
	data, at := make([]byte, p.DType.Bytes(total)), 0
	for _, item := range items {
		n := count(item.array.Shape)
		copyElements(p.DType, data, at, item.array.Data, 0, n)
		at += n
	}
	return engine.Tensor{DType: p.DType, Shape: []int{total}, Data: data},
		engine.Tensor{DType: dtype.I64, Shape: []int{len(items), len(p.Dims)}, Data: mem.Bytes(sizes)}
}

// copyElements copies n elements from position from in src to position to in dst, which holds zeros.
func copyElements(t dtype.Type, dst []byte, to int, src []byte, from, n int) {
	per, bits := t.PerByte(), t.Bits()
	if per == 1 {
		copy(dst[t.Bytes(to):], src[t.Bytes(from):t.Bytes(from+n)])
		return
	}
	for i := range n {
		element := src[(from+i)/per] >> ((from + i) % per * bits) & (1<<bits - 1)
		dst[(to+i)/per] |= element << ((to + i) % per * bits)
	}
}

// unflatten is the inverse of flatten.
func unflatten(params []format.Param, flat []engine.Tensor) ([]*Tensor, error) {
	values, tensors := make([]*Tensor, len(params)), make([]Tensor, len(params))
	for i := range params {
		p, t, present := &params[i], &tensors[i], true
		if p.Optional {
			present, flat = flat[0].Data[0] != 0, flat[1:]
		}
		t.array, flat = flat[0], flat[1:]
		t.array.Stay = false
		if p.Sequence {
			items, ok := split(t.array, flat[0])
			if !ok {
				return nil, fmt.Errorf("compiler bug: the shapes in sequence %q do not fit its elements", p.Name)
			}
			*t, flat = Tensor{array: engine.Tensor{DType: p.DType}, sequence: items}, flat[1:]
		}
		if present {
			values[i] = t
		} else {
			t.Release()
		}
	}
	return values, nil
}

func split(elements, shapes engine.Tensor) ([]*Tensor, bool) {
	t, sizes, rank := elements.DType, mem.Values[int64](shapes.Data), shapes.Shape[1]
	items, at := make([]*Tensor, shapes.Shape[0]), 0
	for i := range items {
		shape := convert(sizes[i*rank:][:rank], func(size int64) int { return int(size) })
		size, ok := engine.ByteSize(t, shape)
		n := count(shape)
		if !ok || n > elements.Shape[0]-at {
			return nil, false
		}
		items[i] = &Tensor{array: engine.Tensor{DType: t, Shape: shape, Data: mem.Uncleared(size)}}
		clear(items[i].array.Data)
		copyElements(t, items[i].array.Data, 0, elements.Data, at, n)
		at += n
	}
	return items, true
}
