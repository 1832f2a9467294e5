package hlo

import (
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
)

func TestOpTableIsComplete(t *testing.T) {
	names := map[string]bool{}
	for _, op := range Ops() {
		info := ops[op]
		if info.name == "" || info.check == nil || info.kinds == 0 || names[info.name] {
			t.Errorf("op %d has the row %+v", op, info)
		}
		if names[info.name] = true; op.Is(Commutative) && info.arity != 2 {
			t.Errorf("%v is commutative, with %d arguments", op, info.arity)
		}
	}
}

func TestBuilderMergesChecksAndPrunes(t *testing.T) {
	b := NewBuilder("f", nil)
	x, y := b.Param(Type{dtype.F32, dim.Shape{dim.Size("n")}}), b.Param(Type{dtype.F32, dim.Static(3)})
	b.Map(Exp, x)
	f := b.Finish(b.Add(x, y), b.Add(x, y))
	const want = `func "f"(%0 f32[n], %1 f32[3]) {
  %3 = sizes() [n] : i64[]
  %4 = const() {3} : i64[]
  %5 = sizes() [-min(max(n-3,0),1)-min(max(-n+3,0),1)+1] : bool[]
  %6 = check(%5, %3, %4) "the shapes [{}] and [{}] differ"
  %7 = slice(%0) {[0] [1]} : f32[3]
  %8 = add(%7, %1) : f32[3]
  return %8, %8
}
`
	if got := f.String(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if err := (&Module{Funcs: []*Func{f}}).Verify(); err != nil {
		t.Error(err)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for want, build := range map[string]func(b *Builder, x *Value){
		`Op "node": add: cannot mix f32 and i32`:                      func(b *Builder, x *Value) { b.Add(x, b.Int(dtype.I32, 1)) },
		`Op "node": cannot reshape [2, 3] to [7]`:                     func(b *Builder, x *Value) { b.Reshape(x, dim.Static(7)) },
		`Op "node": cannot multiply [2, 3] by [2, 3]`:                 func(b *Builder, x *Value) { b.Dot(x.DType, 2, x, []int{0, 2}, x, []int{2, 1}) },
		`Op "node": a slice from 2 to 3 is outside an axis of size 3`: func(b *Builder, x *Value) { b.SliceAxis(x, 1, dim.Const(2), dim.Const(2)) },
		`Op "node": not: is not defined on f32`:                       func(b *Builder, x *Value) { b.Map(Not, x) },
	} {
		b := NewBuilder("f", nil)
		b.Loc = &Loc{Op: "Op", Name: "node"}
		if err := Catch(func() { build(b, b.Param(Type{dtype.F32, dim.Static(2, 3)})) }); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestVerifierFindsWhatIsOutOfScope(t *testing.T) {
	for want, build := range map[string]func(b *Builder) *Value{
		"function f: iota: %0 i32[n] uses the size n where that is not bound": func(b *Builder) *Value {
			return b.Iota(dtype.I32, dim.Shape{dim.Size("n")}, 0)
		},
		"function f: neg: %1 f32[] uses %0 f32[] where that is not defined": func(b *Builder) *Value {
			return b.Map(Neg, b.Block([]Type{Scalar(dtype.F32)}, func(p []*Value) []*Value { return p }).Results[0])
		},
	} {
		b := NewBuilder("f", nil)
		if err := (&Module{Funcs: []*Func{b.Finish(build(b))}}).Verify(); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
