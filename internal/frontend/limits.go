package frontend

import (
	"errors"
	"fmt"
)

// The limits on a model's size, which docs/limits.md states. The largest real models have some 100,000 nodes, and
// nest ten deep.
const (
	MaxNodes   = 1 << 20 // with each call replaced by its callee
	MaxNesting = 200     // of calls, branches and loops together
)

var (
	errTooLarge = fmt.Errorf("the model has more than %d nodes once its calls are inlined", MaxNodes)
	errTooDeep  = fmt.Errorf("the model's calls, branches and loops nest more than %d deep", MaxNesting)
)

// Measure counts the nodes of a model as inlining would leave them, in time that is linear in its text. A body is a
// graph, a function or a region, and contents gives its own nodes and the bodies that they hold or call. A
// recursive call counts for nothing.
func Measure[Body comparable](root Body, contents func(Body) (nodes int, inner []Body)) (nodes int, err error) {
	type size struct{ nodes, nesting int }
	known := map[Body]size{}
	var measure func(body Body, depth int) size
	measure = func(body Body, depth int) size {
		s, seen := known[body]
		if depth+s.nesting > MaxNesting {
			err = errTooDeep
		}
		if seen || err != nil {
			return s
		}
		known[body] = size{}
		var inner []Body
		s.nodes, inner = contents(body)
		for _, b := range inner {
			part := measure(b, depth+1)
			s = size{min(s.nodes+part.nodes, MaxNodes+1), max(s.nesting, part.nesting+1)}
		}
		known[body] = s
		return s
	}
	if nodes = measure(root, 0).nodes; nodes > MaxNodes {
		err = errTooLarge
	}
	return nodes, err
}

// Effort bounds the importing of nodes. The body of a loop or a branch is imported again until its types settle, or
// for each step of a short loop, and that multiplies with each level of nesting.
type Effort struct{ left, depth int }

// NewEffort returns what a model of so many nodes may take.
func NewEffort(nodes int) *Effort {
	const spare, repeats = 1 << 16, 128
	return &Effort{left: min(spare+repeats*nodes, 4*MaxNodes)}
}

// Enter counts a body of so many nodes. Leave must follow, unless there is an error.
func (e *Effort) Enter(nodes int) error {
	if e.left -= nodes + 1; e.left < 0 {
		return errors.New("the model's branches and loops nest so deeply that working out their types takes too many passes")
	}
	if e.depth > MaxNesting {
		return errTooDeep
	}
	e.depth++
	return nil
}

// Leave ends the body that was entered last.
func (e *Effort) Leave() { e.depth-- }
