package hlo

import (
	"fmt"

	"github.com/tenon/tenon/internal/ir/dim"
)

// Error says that a program is ill-formed, or asks for what the compiler cannot do.
type Error struct {
	Loc *Loc // may be nil
	Err error
}

func (e *Error) Error() string {
	if e.Loc == nil {
		return e.Err.Error()
	}
	return e.Loc.String() + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Failf abandons the construction of a function, up to the nearest Catch. It lets the decomposition of an
// operator read as its formula does.
func (b *Builder) Failf(format string, args ...any) {
	panic(&Error{b.Loc, fmt.Errorf(format, args...)})
}

func (v *Value) require(ok bool, format string, args ...any) {
	if !ok {
		panic(&Error{v.Loc, fmt.Errorf(v.Op.String()+": "+format, args...)})
	}
}

// Catch runs build and returns the *Error that ended it, if one did.
func Catch(build func()) (err error) {
	defer func() {
		r := recover()
		if failure, ok := r.(*Error); ok {
			err = failure
		} else if r == any(dim.ErrTooComplex) {
			err = &Error{Err: dim.ErrTooComplex}
		} else if r != nil {
			panic(r)
		}
	}()
	build()
	return nil
}
