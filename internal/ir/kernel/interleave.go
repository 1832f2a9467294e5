package kernel

import "slices"

// Interleave builds n sequences of operations that do not depend on each other's effects, and then deals them out in
// turn. A core looks only so far ahead: this puts several long chains of arithmetic within its sight at once.
func (b *Builder) Interleave(n int, sequence func(i int)) {
	b.interleave(n, sequence, func(int, *Value) {})
}

// Lockstep is Interleave that also keeps the sequences' multiply-adds Abreast. Where registers are short, LLVM's scheduler would
// otherwise finish one polynomial before it starts the next.
func (b *Builder) Lockstep(n int, sequence func(i int)) {
	latest := make([]*Value, n)
	b.interleave(n, sequence, func(i int, v *Value) {
		if latest[i] = v; n > 1 && !slices.ContainsFunc(latest, func(v *Value) bool { return v == nil || v.Op != MulAdd }) {
			b.append(&Value{Op: Abreast, Args: latest})
			latest = make([]*Value, n)
		}
	})
}

// interleave calls dealt after each operation that only the i'th sequence needs.
func (b *Builder) interleave(n int, sequence func(i int), dealt func(i int, v *Value)) {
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
	// What the sequences share, such as constants, is in the first that needed it, and does not count towards its length.
	shared, left := map[*Value]bool{}, make([]int, n)
	for i := n - 1; i >= 0; i-- {
		for _, v := range slices.Backward(queues[i]) {
			for _, arg := range v.Args {
				shared[arg] = shared[arg] || shared[v] || waiting[arg] != i
			}
			if !shared[v] {
				left[i]++
			}
		}
	}
	var deal func(i int)
	deal = func(i int) {
		v := queues[i][0]
		// An operation may have been merged with one of an earlier sequence.
		for _, arg := range v.Args {
			for owner, pending := waiting[arg]; pending; _, pending = waiting[arg] {
				deal(owner)
			}
		}
		queues[i], block.Values = queues[i][1:], append(block.Values, v)
		if delete(waiting, v); !shared[v] {
			left[i]--
			dealt(i, v)
		}
	}
	// Going by the length that is left lines up the ends.
	for len(waiting) > 0 {
		deal(slices.Index(left, slices.Max(left)))
	}
}
