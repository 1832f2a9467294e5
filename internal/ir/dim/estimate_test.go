package dim

import "testing"

func TestEstimates(t *testing.T) {
	batch, tokens, other := Size("batch"), Size("tokens"), Size("other")
	s := Estimates{batch: 1, tokens: 20}
	for size, want := range map[Expr][2]int{
		Const(1): {1, 1}, batch: {1, TypicalSize}, batch.Mul(tokens).Plus(1): {21, 21}, tokens.Div(Const(8)): {2, 2},
		other: {TypicalSize, TypicalSize}, Min(other, Const(7)): {7, 7}, Bounded("few", Zero, Const(3)): {3, 3},
	} {
		if got := [2]int{s.Of(size), s.IfSeveral(size)}; got != want {
			t.Errorf("%v: Of and IfSeveral give %v, want %v", size, got, want)
		}
	}
}
