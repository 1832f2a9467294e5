package hlo

import (
	"testing"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/literal"
)

func TestLooseLiteralIsConstant(t *testing.T) {
	x := &Value{Op: Const, Type: Scalar(dtype.I64), Attr: literal.New(dtype.I64)}
	if negated := (&Value{Op: Neg, Type: x.Type, Args: []*Value{x}}); !negated.IsConstant() {
		t.Error("an op on a literal that no builder has seen is not constant")
	}
}
