package compat

import "testing"

// The api_*_test.go files use every exported name of the first release (commit
// 302511f), so a rename or a changed type fails to compile. Fix the product,
// not these files. A struct may gain fields, and a type may become an alias.
//
// (*U)(new(T)) compiles only if T's underlying type is exactly U. For an
// interface, that means that it has neither gained nor lost a method.

// is compiles if its argument is assignable to T.
func is[T any](value T) T { return value }

// at compiles if the field or variable has exactly the type T.
func at[T any](pointer *T) T { return *pointer }

// isComparable compiles if callers can still use == on T, or T as a map key.
func isComparable[T comparable]() {}

// Only an untyped constant is assignable to these.
type untypedString string

func equal[T comparable](t *testing.T, got, released T) {
	t.Helper()
	if got != released {
		t.Errorf("the constant is %#v, and was released as %#v", got, released)
	}
}
