package vm

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/format"
)

// A failure is an error with the source of the instruction that raised it, and then of each call around that.
type failure struct {
	err   error
	stack []string
	more  int // callers left out of stack
}

// at adds one instruction's source to an error that is on its way out.
func at(loc *format.Loc, err error) error {
	const shown = 20
	f, ok := err.(*failure) //nolint:errorlint // A failure that an import wrapped belongs to another call.
	if !ok {
		f = &failure{err: err}
	}
	for _, place := range loc.Stack() {
		if len(f.stack) < shown {
			f.stack = append(f.stack, place)
		} else {
			f.more++
		}
	}
	return f
}

func (f *failure) Unwrap() error { return f.err }

func (f *failure) Error() string {
	if len(f.stack) == 0 {
		return f.err.Error()
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %v", f.stack[0], f.err)
	for _, place := range f.stack[1:] {
		fmt.Fprintf(&b, "\n\tcalled from %s", place)
	}
	if f.more > 0 {
		fmt.Fprintf(&b, "\n\tand %d more", f.more)
	}
	return b.String()
}
