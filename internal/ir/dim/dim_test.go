package dim

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestCanonicalForms(t *testing.T) {
	h, w, two := Size("h"), Size("w"), Const(2)
	i, j, lane := Index("i", h), Index("j", w.Add(h)), Index("lane", Const(8))
	half := func(e Expr) Expr { return e.Plus(-1).Div(two).Plus(1) }
	for _, c := range []struct{ got, want Expr }{
		{h.Mul(w).Times(384).Div(w.Mul(h).Times(32)), Const(12)},
		{half(half(h)), h.Plus(3).Div(Const(4))},
		{i.Mul(w.Add(h)).Add(j).Div(w.Add(h)), i},
		{Shape{h, w, two}.Flatten(Shape{h, w, two}.Unflatten(j)), j},
		{i.Times(8).Add(lane).Div(Const(24)), i.Div(Const(3))},
		{SimplifyPredicate(i.Times(8).Add(lane).Plus(-24)), i.Plus(-3)},
		{SimplifyPredicate(Const(23).Sub(i.Times(8).Add(lane))), two.Sub(i)},
		{Min(h.Mul(w), Const(int64(math.MaxInt64))), h.Mul(w)},
		{Max(h, Const(int64(math.MinInt64+1))), h},
		{Min(Min(h, Const(512)), h), Min(h, Const(512))},
		{Equal(h.Times(2), One), Zero},
		{Equal(h, Const(-1)), Zero},
		{Less(h, half(h)), Zero},
	} {
		if c.got != c.want {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
}

// Simplification may change an expression's form but never its value.
func TestExpressionsKeepTheirValue(t *testing.T) {
	type sample struct {
		e Expr
		n int64
	}
	rapid.Check(t, func(t *rapid.T) {
		draw := func(lo, hi int64) int64 { return rapid.Int64Range(lo, hi).Draw(t, "n") }
		a, b := sample{Size("a"), draw(1, 9)}, sample{Size("b"), draw(0, 9)}
		pool := []sample{a, b, {Int("c"), draw(-9, 9)}, {Index("i", a.e), draw(0, a.n-1)}, {Index("j", Const(4)), draw(0, 3)}}
		values := Bindings{}
		for _, s := range pool {
			values[s.e] = Const(s.n)
		}
		pick := func() sample {
			if n := draw(-8, 24); n < 9 {
				return sample{Const(n), n}
			}
			return pool[len(pool)-1-int(draw(0, int64(len(pool)-1)))]
		}
		truth := map[bool]int64{true: 1}
		for range 10 {
			x, y := pick(), pick()
			var s sample
			switch op := draw(0, 8); {
			case op == 0 && max(x.n, -x.n, y.n, -y.n) < 100:
				s = sample{x.e.Mul(y.e), x.n * y.n}
			case op == 1 && y.n > 0 && y.e.NonNegative():
				s = sample{x.e.Div(y.e), floorDiv(x.n, y.n)}
			case op == 2 && y.n > 0 && y.e.NonNegative():
				s = sample{x.e.Mod(y.e), x.n - y.n*floorDiv(x.n, y.n)}
			case op == 3:
				s = sample{Min(x.e, y.e), min(x.n, y.n)}
			case op == 4:
				s = sample{Max(x.e, y.e), max(x.n, y.n)}
			case op == 5:
				s = sample{Equal(x.e, y.e), truth[x.n == y.n]}
			case op == 6:
				s = sample{Less(SimplifyPredicate(x.e), Zero), truth[x.n < 0]}
			case op == 7:
				s = sample{x.e.Sub(y.e), x.n - y.n}
			default:
				s = sample{x.e.Times(4).Add(y.e), 4*x.n + y.n}
			}
			if got := s.e.Substitute(values); got != Const(s.n) {
				t.Fatalf("%v, from %v and %v, is %v at %v; want %d", s.e, x.e, y.e, got, values, s.n)
			}
			pool = append(pool, s)
		}
	})
}
