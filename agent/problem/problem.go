// Package problem is how every part of bowout says that something is wrong. A
// program goes by a problem's code. Its words are for people, and may change.
package problem

import (
	"errors"
	"slices"
	"strings"
)

// Code names a kind of problem. Codes appear in JSON output, so they never change.
type Code string

// Severity is how much a problem matters.
type Severity string

// The severities.
const (
	// Warning weakens protection without ending it.
	Warning Severity = "warning"
	// Failed means that the node is not protected.
	Failed Severity = "failed"
)

// Problem is one thing that is wrong. The zero value is no problem.
type Problem struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	// Text may quote the cluster, so it is not safe for a terminal.
	Text string `json:"text"`
	// Fix says what to do, if an operator can do anything.
	Fix string `json:"fix,omitempty"`
}

// Warn returns a problem that weakens protection.
func Warn(code Code, text, fix string) Problem { return Problem{code, Warning, text, fix} }

// Fail returns a problem that leaves the node unprotected.
func Fail(code Code, text, fix string) Problem { return Problem{code, Failed, text, fix} }

// String is the text and the fix as one line.
func (p Problem) String() string {
	if p.Fix == "" {
		return p.Text
	}
	return p.Text + "; " + p.Fix
}

// Lines is each problem as one line.
func Lines(problems []Problem) []string {
	var lines []string
	for _, p := range problems {
		lines = append(lines, p.String())
	}
	return lines
}

// Join is the problems as one line.
func Join(problems []Problem) string { return strings.Join(Lines(problems), "; ") }

// WithSeverity returns the problems of one severity.
func WithSeverity(problems []Problem, severity Severity) []Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool { return p.Severity != severity })
}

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
