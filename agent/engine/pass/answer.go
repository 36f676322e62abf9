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

// Explain says why a request has not stopped a pod, which is ready or not.
func (a Answer) Explain(ready bool) string {
	switch a.Kind {
	case BudgetClosed:
		text := "a disruption budget allows no disruption"
		if a.Budget != "" {
			text = "disruption budget " + a.Budget + " allows no disruption"
		}
		if !ready {
			text += ", although the pod is not ready (unhealthyPodEvictionPolicy: AlwaysAllow would let it go)"
		}
		return text
	case Overloaded:
		return "the API server is overloaded (429): " + a.Detail
	case TwoBudgets:
		return "more than one disruption budget selects it, which forbids any eviction (500); make their selectors disjoint"
	case NamespaceTerminating:
		return "its namespace is terminating, which forbids an eviction (403), so it gets a graceful delete"
	case Forbidden:
		return "the request is forbidden: " + a.Detail
	case Deferred:
		return "an admission webhook puts its eviction off: " + a.Detail
	case NotStopping:
		return "its eviction was accepted, but it is not terminating; an admission webhook may have made that a dry run"
	case Unauthorized:
		return "the credentials do not work: " + a.Detail
	case NotFound:
		return "it is already gone (404)"
	case Replaced:
		return "it is gone, and another pod has its name (409)"
	case Unreachable:
		if a.Code != "" && a.Code != problem.APIUnreachable {
			return a.Detail // no request was sent
		}
		return "the API server is unreachable: " + a.Detail
	default:
		return "the API server failed: " + a.Detail
	}
}
