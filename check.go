package tenon

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/runtime/engine"
)

// A checker holds the values that enter a program to their part of its signature. Kernels rely on it.
type checker struct {
	noun   string // what the values are to the user
	params []format.Param
	groups [][]axis // the axes that share a name, for each name that has several
}

type axis struct{ param, index int }

func newChecker(noun string, params []format.Param) *checker {
	c := &checker{noun: noun, params: params}
	named := map[string][]axis{}
	var names []string
	for i, p := range params {
		for index, d := range p.Dims {
			if d.Size == format.Dynamic && d.Name != "" && !p.Sequence {
				if named[d.Name] = append(named[d.Name], axis{i, index}); len(named[d.Name]) == 2 {
					names = append(names, d.Name)
				}
			}
		}
	}
	c.groups = convert(names, func(name string) []axis { return named[name] })
	return c
}

// String lists the names and types.
func (c *checker) String() string {
	if len(c.params) == 0 {
		return "none"
	}
	return strings.Join(convert(c.params, func(p format.Param) string {
		return strings.TrimPrefix(format.Printable(p.Name)+" "+p.Type(), " ")
	}), ", ")
}

func (c *checker) name(i int) string {
	if c.params[i].Name == "" {
		return fmt.Sprintf("%s %d", c.noun, i)
	}
	return fmt.Sprintf("%s %q", c.noun, c.params[i].Name)
}

func (c *checker) check(values []*Tensor) error {
	if len(values) > len(c.params) {
		return fmt.Errorf("too many %ss: %d were given, and the signature has %s", c.noun, len(values), c)
	}
	for i := range c.params {
		p := &c.params[i]
		if i >= len(values) || values[i] == nil && !p.Optional {
			return fmt.Errorf("%s is missing: the %ss are %s", c.name(i), c.noun, c)
		}
		t := values[i]
		switch {
		case t == nil:
			continue
		case t.IsSequence() != p.Sequence, t.array.DType != p.DType, !p.Sequence && !engine.Fits(&t.array, p):
			return fmt.Errorf("%s is %v, and must be %s", c.name(i), t, p.Type())
		}
		for n, item := range t.sequence {
			if !engine.Fits(&item.array, p) {
				return fmt.Errorf("%s holds %v as item %d, and must be %s", c.name(i), item, n, p.Type())
			}
		}
	}
	for _, group := range c.groups {
		if err := c.agree(group, values); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) agree(group []axis, values []*Tensor) error {
	size := func(a axis) int { return values[a.param].array.Shape[a.index] }
	var first *axis
	for i, a := range group {
		switch {
		case values[a.param] == nil:
		case first == nil:
			first = &group[i]
		case size(a) != size(*first):
			name := c.params[a.param].Dims[a.index].Name
			return fmt.Errorf("size %q is %d on axis %d of %s but %d on axis %d of %s: they must be equal, unless an ONNX model is compiled with --untie %s",
				name, size(*first), first.index, c.name(first.param), size(a), a.index, c.name(a.param), format.Printable(name))
		}
	}
	return nil
}
