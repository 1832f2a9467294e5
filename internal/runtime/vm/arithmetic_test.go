package vm

import (
	"math"
	"math/big"
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
)

func TestArithmetic(t *testing.T) {
	for _, c := range []struct {
		op         format.Opcode
		t          dtype.Type
		x, y, want int64
	}{
		{format.OpAdd, dtype.I8, 127, 1, -128},
		{format.OpAdd, dtype.Bool, 1, 1, 1},
		{format.OpSub, dtype.U4, 0, 1, 15},
		{format.OpMul, dtype.I32, 1 << 16, 1 << 15, math.MinInt32},
		{format.OpDiv, dtype.I32, -7, 2, -3},
		{format.OpDiv, dtype.I32, 5, 0, -1},
		{format.OpDiv, dtype.U8, 5, 0, 255},
		{format.OpDiv, dtype.I8, -128, -1, -128},
		{format.OpDiv, dtype.I64, math.MinInt64, -1, math.MinInt64},
		{format.OpDiv, dtype.U64, -2, 2, math.MaxInt64},
		{format.OpRem, dtype.I32, -7, 2, -1},
		{format.OpRem, dtype.I32, 5, 0, 5},
		{format.OpRem, dtype.U64, -1, 10, 5},
		{format.OpMin, dtype.I64, -1, 1, -1},
		{format.OpMin, dtype.U64, -1, 1, 1},
		{format.OpMax, dtype.U64, -1, 1, -1},
		{format.OpAnd, dtype.I8, -2, 7, 6},
		{format.OpOr, dtype.I8, 4, 6, 6},
		{format.OpXor, dtype.I8, -1, 1, -2},
		{format.OpEq, dtype.I8, 3, 3, 1},
		{format.OpLt, dtype.I64, -1, 1, 1},
		{format.OpLt, dtype.U64, -1, 1, 0},
	} {
		if got := arithmetic(c.op, c.t, c.x, c.y); got != c.want {
			t.Errorf("%v %v %d %d = %d, want %d", c.op, c.t, c.x, c.y, got, c.want)
		}
	}
}

func TestSizesAreExact(t *testing.T) {
	edges := []int64{math.MinInt64, -1 << 32, -7, -1, 0, 1, 2, 1 << 31, 1 << 32, math.MaxInt64}
	for _, x := range edges {
		for _, y := range edges {
			check := func(name string, want *big.Int, got int64, err error) {
				if (err == nil) != want.IsInt64() || err == nil && got != want.Int64() {
					t.Errorf("%s(%d, %d) = %d, %v; want %v", name, x, y, got, err, want)
				}
			}
			sum, err := addSize(x, y)
			check("addSize", new(big.Int).Add(big.NewInt(x), big.NewInt(y)), sum, err)
			product, err := mulSize(x, y)
			check("mulSize", new(big.Int).Mul(big.NewInt(x), big.NewInt(y)), product, err)
			check("divSize", new(big.Int).Div(big.NewInt(x), big.NewInt(max(y, 1))), divSize(x, y), nil)
		}
	}
}
