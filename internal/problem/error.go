package problem

import "errors"

// Error is a problem that travels as an error.
type Error struct {
	Problem Problem
	cause   error
}

// Wrap gives an error a code and a fix, which may be empty.
func Wrap(code Code, err error, fix string) error { return &Error{Fail(code, err.Error(), fix), err} }

func (e *Error) Error() string { return e.Problem.String() }

func (e *Error) Unwrap() error { return e.cause }

// CodeOf is the outermost code in an error's chain, or "" if there is none.
func CodeOf(err error) Code {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Problem.Code
	}
	return ""
}
