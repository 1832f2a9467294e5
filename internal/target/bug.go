package target

import (
	"fmt"
	"runtime/debug"
)

// ReportBug is deferred to turn a panic into an error that says what the compiler was doing.
func ReportBug(err *error, doing string) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("compiler bug while %s: %v\n%s", doing, r, debug.Stack())
	}
}
