package frontend

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// An Output is a value of a model that callers get, whole or in part.
type Output struct {
	Name   string
	Ranges []Range // of its first axes
}

// A Range is the positions from Start up to Stop. As in NumPy, a negative bound counts from the end, and both are clamped.
type Range struct{ Start, Stop int64 }

// Outputs returns what KeepOutputs picks, in its order, given the outputs that a model declares. An entry is the name of one of
// those or of an inner value, or else a glob over the declared names. Ranges may follow it, as in "logits[:,-1:]".
func (o Options) Outputs(declared, inner []string) (kept []Output, err error) {
	if len(o.KeepOutputs) == 0 {
		for _, name := range declared {
			kept = append(kept, Output{Name: name})
		}
		return kept, nil
	}
	isName := func(s string) bool { return s != "" && (slices.Contains(declared, s) || slices.Contains(inner, s)) }
	for _, pattern := range o.KeepOutputs {
		var ranges []Range
		if !isName(pattern) {
			pattern, ranges = cutRanges(pattern)
		}
		names := []string{pattern}
		if !isName(pattern) {
			names = slices.DeleteFunc(slices.Clone(declared), func(name string) bool {
				matches, _ := path.Match(pattern, name) // A malformed glob matches nothing.
				return !matches
			})
		}
		if len(names) == 0 {
			return nil, noOutput(pattern, declared)
		}
		for _, name := range names {
			// The first entry that names an output decides, so that a last "*" stands for all the others.
			if !slices.ContainsFunc(kept, func(o Output) bool { return o.Name == name }) {
				kept = append(kept, Output{name, ranges})
			}
		}
	}
	return kept, nil
}

func noOutput(pattern string, declared []string) error {
	err := fmt.Errorf("the model has no output named %q to keep; its outputs are %q", pattern, declared)
	if strings.Contains(pattern, "[") {
		return fmt.Errorf("%w. To keep part of one, give START:STOP for each of its first axes, as in logits[:,-1:]", err)
	}
	return err
}

var rangeSyntax = regexp.MustCompile(`^ *(-?\d{1,12})?:(-?\d{1,12})? *$`)

// cutRanges splits "logits[:,-1:]" into a name and ranges. It returns any other text whole.
func cutRanges(text string) (name string, ranges []Range) {
	open := strings.LastIndex(text, "[")
	if open < 0 || !strings.HasSuffix(text, "]") {
		return text, nil
	}
	for item := range strings.SplitSeq(text[open+1:len(text)-1], ",") {
		bounds := rangeSyntax.FindStringSubmatch(item)
		if bounds == nil {
			return text, nil
		}
		r := Range{Stop: toTheEnd}
		r.Start, _ = strconv.ParseInt(bounds[1], 10, 64) // With no digits, that is 0.
		if bounds[2] != "" {
			r.Stop, _ = strconv.ParseInt(bounds[2], 10, 64)
		}
		ranges = append(ranges, r)
	}
	return text[:open], ranges
}

// toTheEnd is the Stop of a range that has none.
const toTheEnd = 1 << 62

// Cut returns the part of x that the output keeps.
func (o Output) Cut(b *hlo.Builder, x *hlo.Value) *hlo.Value {
	if len(o.Ranges) > x.Rank() {
		b.Failf("%d ranges are too many for the output %q, which is %v", len(o.Ranges), o.Name, x.Type)
	}
	for axis, r := range o.Ranges {
		size := x.Shape[axis]
		position := func(bound int64) dim.Expr {
			switch {
			case bound == toTheEnd:
				return size
			case bound < 0:
				return size.Sub(dim.Min(dim.Const(-bound), size))
			}
			return dim.Min(dim.Const(bound), size)
		}
		start := position(r.Start)
		x = b.SliceAxis(x, axis, start, dim.Max(position(r.Stop).Sub(start), dim.Zero))
	}
	return x
}
