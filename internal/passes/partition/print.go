package partition

import (
	"fmt"
	"iter"
	"strings"
)

// All yields b's steps and those of the blocks inside it.
func (b *Block) All() iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for _, step := range b.Steps {
			if !yield(step) {
				return
			}
			for _, inner := range step.Blocks {
				for nested := range inner.All() {
					if !yield(nested) {
						return
					}
				}
			}
		}
	}
}

func (f *Func) String() string { return fmt.Sprintf("func %q %s\n", f.Source.Name, f.Body) }

func (b *Block) String() string {
	var text strings.Builder
	for _, step := range b.Steps {
		fmt.Fprintf(&text, "\n%v", step)
	}
	fmt.Fprintf(&text, "\nreturn %v", b.Results)
	return fmt.Sprintf("%v {%s\n}", b.Params, strings.ReplaceAll(text.String(), "\n", "\n  "))
}

func (s *Step) String() string {
	var text strings.Builder
	if s.Value.Loc != nil {
		fmt.Fprintf(&text, "// %v\n", s.Value.Loc)
	}
	for _, t := range s.Out {
		fmt.Fprintf(&text, "%v %v order %v = ", t, t.Type, t.Order)
	}
	switch {
	case s.Base != nil && s.Region != nil:
		fmt.Fprintf(&text, "%v changed by %v", s.Base, s.Region)
	case s.Base != nil:
		fmt.Fprint(&text, s.Base)
	case s.Region != nil:
		fmt.Fprint(&text, s.Region)
	default:
		fmt.Fprint(&text, s.Value.Op, " ", s.In)
	}
	for _, inner := range s.Blocks {
		fmt.Fprint(&text, " ", inner)
	}
	return text.String()
}
