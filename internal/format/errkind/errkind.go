// Package errkind holds the kinds of error that a program can tell apart with errors.Is. The public packages export
// them, and every layer below marks its errors with them.
package errkind

import (
	"errors"
	"fmt"
)

// The kinds of error. Package tenon and package compiler say what each means.
var (
	ErrInvalidInput        = errors.New("invalid input")
	ErrOutOfMemory         = errors.New("out of memory")
	ErrCacheFull           = errors.New("the cache is full")
	ErrDamaged             = errors.New("damaged module")
	ErrDeviceLost          = errors.New("the device was lost")
	ErrUnsupportedOperator = errors.New("unsupported operator")
)

// Mark returns an error that reads as err, and that is both err and kind to errors.Is. It leaves nil as it is.
func Mark(kind, err error) error {
	if err == nil {
		return nil
	}
	return &marked{err, kind}
}

// Errorf is fmt.Errorf for an error of some kind.
func Errorf(kind error, format string, args ...any) error {
	return Mark(kind, fmt.Errorf(format, args...))
}

type marked struct {
	error
	kind error
}

func (m *marked) Unwrap() error { return m.error }

func (m *marked) Is(target error) bool { return target == m.kind }
