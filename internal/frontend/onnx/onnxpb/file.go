package onnxpb

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/literal"
)

// The elem_type of a Sequence or an Optional.
const (
	holdsTensors  = 1
	holdsSequence = 3
)

// Value is the content of a .pb file: a tensor, a sequence of tensors, or an optional of either.
type Value struct {
	Tensors []*literal.Tensor // one, unless it is a sequence or absent
	Absent  bool
}

// ReadValue decodes a .pb file. Its bytes do not say which kind of value they hold, so p.Sequence and
// p.Optional do; the zero Param reads a plain tensor.
func ReadValue(data []byte, p format.Param) (Value, error) {
	tensors, absent, err := unmarshalValue(data, p)
	if err != nil {
		return Value{}, fmt.Errorf("not an ONNX value of the expected kind: %w", err)
	}
	v := Value{Absent: absent}
	for _, t := range tensors {
		x, err := t.Literal()
		if err != nil {
			return Value{}, err
		}
		v.Tensors = append(v.Tensors, x)
	}
	return v, nil
}

func unmarshalValue(data []byte, p format.Param) (tensors []*Tensor, absent bool, err error) {
	switch {
	case p.Optional:
		var o Optional
		if err := proto.Unmarshal(data, &o); err != nil {
			return nil, false, err
		}
		if o.TensorValue != nil {
			return []*Tensor{o.TensorValue}, false, nil
		}
		return o.SequenceValue.GetTensorValues(), o.SequenceValue == nil, nil
	case p.Sequence:
		var s Sequence
		if err := proto.Unmarshal(data, &s); err != nil {
			return nil, false, err
		}
		if s.GetElemType() > holdsTensors || s.ElemType == nil && len(s.ProtoReflect().GetUnknown()) > 0 {
			return nil, false, errors.New("the sequence does not hold tensors")
		}
		return s.TensorValues, false, nil
	}
	var t Tensor
	return []*Tensor{&t}, false, proto.Unmarshal(data, &t)
}

// WriteValue encodes a .pb file of the kind that p.Sequence and p.Optional give, under p.Name.
func WriteValue(v Value, p format.Param) ([]byte, error) {
	if !p.Sequence && !v.Absent && len(v.Tensors) != 1 || v.Absent && !p.Optional {
		return nil, fmt.Errorf("%q cannot hold %d tensors", p.Name, len(v.Tensors))
	}
	sequence := &Sequence{Name: &p.Name, ElemType: new(int32(holdsTensors))}
	for _, x := range v.Tensors {
		t, err := NewTensor(p.Name, x)
		if err != nil {
			return nil, err
		}
		sequence.TensorValues = append(sequence.TensorValues, t)
	}
	switch {
	case v.Absent:
		return proto.Marshal(&Optional{Name: &p.Name})
	case p.Optional && p.Sequence:
		return proto.Marshal(&Optional{Name: &p.Name, ElemType: new(int32(holdsSequence)), SequenceValue: sequence})
	case p.Optional:
		return proto.Marshal(&Optional{Name: &p.Name, ElemType: new(int32(holdsTensors)), TensorValue: sequence.TensorValues[0]})
	case p.Sequence:
		return proto.Marshal(sequence)
	}
	return proto.Marshal(sequence.TensorValues[0])
}
