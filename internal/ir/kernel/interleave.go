package kernel

import "slices"

// Interleave builds n sequences of operations that do not depend on each other's effects, and then deals them out in
// turn. A core looks only so far ahead: this puts several long chains of arithmetic within its sight at once.
func (b *Builder) Interleave(n int, sequence func(i int)) {
	block := b.scopes[len(b.scopes)-1].block
	start := len(block.Values)
	queues, waiting := make([][]*Value, n), map[*Value]int{}
	for i := range queues {
		from := len(block.Values)
		sequence(i)
		queues[i] = slices.Clone(block.Values[from:])
		for _, v := range queues[i] {
			waiting[v] = i
		}
	}
	if slices.ContainsFunc(block.Values[start:], func(v *Value) bool { return len(v.Blocks) > 0 }) {
		return
	}
	block.Values = block.Values[:start]
	var deal func(i int)
	deal = func(i int) {
		v := queues[i][0]
		// An operation may have been merged with one of an earlier sequence.
		for _, arg := range v.Args {
			for owner, pending := waiting[arg]; pending; _, pending = waiting[arg] {
				deal(owner)
			}
		}
		delete(waiting, v)
		queues[i], block.Values = queues[i][1:], append(block.Values, v)
	}
	// Going by the length that is left lines up the ends, since the first sequence also has what all share.
	for len(waiting) > 0 {
		longest := 0
		for i := range queues {
			if len(queues[i]) > len(queues[longest]) {
				longest = i
			}
		}
		deal(longest)
	}
}
