package pass

import (
	"math"
	"time"

	"bowout/agent/problem"
)

// Answer is what the API server said to an eviction or a delete.
type Answer struct {
	Kind AnswerKind
	// Code tells the causes of one kind of failure apart, where that could be seen.
	Code problem.Code
	// Budget names the budget that refused, if one did and the server said which.
	Budget string
	// Room answers AsksRoom: how many pods Budget would let go, NoBudget, or 0 if budgets cannot be read.
	Room int
	// Detail is the server's or the transport's own words.
	Detail string
	// RetryAfter is how long the server asked to be left alone.
	RetryAfter time.Duration
}

// NoBudget is the Room of a pod that no budget selects.
const NoBudget = math.MaxInt

// AnswerKind tells the answers to an eviction apart by cause.
type AnswerKind string

// The kinds of answer.
const (
	Accepted AnswerKind = "accepted"
	// BudgetClosed is a refusal by a disruption budget.
	BudgetClosed AnswerKind = "budget-closed"
	// Overloaded is a 429 that no budget or webhook caused.
	Overloaded AnswerKind = "overloaded"
	// TwoBudgets is the 500 for a pod that more than one budget selects.
	TwoBudgets AnswerKind = "two-budgets"
	// ServerError is any other failure of the server that may pass.
	ServerError AnswerKind = "server-error"
	// NamespaceTerminating is the 403 that allows a delete but no eviction.
	NamespaceTerminating AnswerKind = "namespace-terminating"
	// Forbidden is any other refusal.
	Forbidden AnswerKind = "forbidden"
	// NotFound is a 404: the pod is gone.
	NotFound AnswerKind = "not-found"
	// Replaced is a 409 on the UID: the pod is gone and another has its name.
	Replaced AnswerKind = "replaced"
	// Unreachable is no answer at all.
	Unreachable AnswerKind = "unreachable"
	// Unauthorized is credentials that are not accepted, or that a plugin did not deliver.
	Unauthorized AnswerKind = "unauthorized"
	// Deferred is an admission webhook's refusal of an eviction, whatever its status code. That is how an operator asks for time.
	Deferred AnswerKind = "deferred"
	// NotStopping answers a Stop with Confirm: the pod has no deletion timestamp.
	NotStopping AnswerKind = "not-stopping"
)

// IsFault reports whether an answer shows something to be wrong, beyond a budget doing its job.
func IsFault(k AnswerKind) bool {
	return k == Overloaded || k == TwoBudgets || k == ServerError || k == Forbidden || NotHeard(k)
}

// NotHeard reports whether a request is not known to have got past authentication.
func NotHeard(k AnswerKind) bool { return k == Unreachable || k == Unauthorized }
