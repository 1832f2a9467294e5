package dim

import "slices"

// A Group is a run of axes before a reshape and a run after it that hold the same elements.
type Group struct{ From, To []int }

// Groups cuts a reshape into as many independent ones as can be proved. Axes of size 1 are in no group.
func Groups(from, to Shape) []Group {
	source, target := from.NonUnit(), to.NonUnit()
	var groups []Group
	for len(source) > 0 || len(target) > 0 {
		i, j := shortestMatch(from.Pick(source), to.Pick(target))
		groups = append(groups, Group{source[:i], target[:j]})
		source, target = source[i:], target[j:]
	}
	return groups
}

// shortestMatch returns the lengths of the shortest prefixes with equal products, or else the whole lengths.
func shortestMatch(s, t Shape) (i, j int) {
	var products []Expr
	for j := range t {
		products = append(products, t[:j+1].Count())
	}
	for i := range s {
		if j := slices.Index(products, s[:i+1].Count()); j >= 0 {
			return i + 1, j + 1
		}
	}
	return len(s), len(t)
}

// NonUnit lists the axes whose size is not the constant 1.
func (s Shape) NonUnit() []int {
	var axes []int
	for axis, size := range s {
		if size != One {
			axes = append(axes, axis)
		}
	}
	return axes
}

// Reindex returns the index into shape to of the element that index names in shape from.
func Reindex(index []Expr, from, to Shape) []Expr {
	result := make([]Expr, len(to))
	for _, g := range Groups(from, to) {
		position := from.Pick(g.From).Flatten(Shape(index).Pick(g.From))
		for i, e := range to.Pick(g.To).Unflatten(position) {
			result[g.To[i]] = e
		}
	}
	return result
}
