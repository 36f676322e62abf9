package kube

import (
	"cmp"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"bowout/agent/machine"
	"bowout/internal/problem"
)

// CodeOf is the code of an error that a Client returned, or "" if its kind cannot be told.
func CodeOf(err error) problem.Code {
	if code := problem.CodeOf(err); code != "" {
		return code
	}
	var networkError interface{ Timeout() bool }
	switch kind := answerOf(err).Kind; {
	case err == nil:
		return ""
	case errors.Is(err, ErrNoNode):
		return problem.NodeNameUnknown
	case apierrors.IsUnauthorized(err):
		return problem.APIUnauthorized
	case kind == machine.Forbidden:
		return problem.APIForbidden
	case kind == machine.Overloaded:
		return problem.APIOverloaded
	case kind != machine.Unreachable:
		return problem.APIFailing
	case errors.As(err, &networkError), errors.As(err, new(apierrors.APIStatus)):
		return problem.APIUnreachable
	}
	return ""
}

func clusterLost(err error) machine.ClusterLost {
	fault := describe(err)
	return machine.ClusterLost{Problem: fault.String(), Fault: fault, Busy: fault.Code == problem.APIOverloaded}
}

func describe(err error) problem.Problem {
	if coded, ok := errors.AsType[*problem.Error](err); ok {
		return problem.Fail(coded.Problem.Code, clip(coded.Problem.Text), coded.Problem.Fix)
	}
	switch code, detail := CodeOf(err), answerOf(err).Detail; code {
	case problem.APIForbidden:
		return problem.Fail(code, "the credentials may not "+clip(err.Error()), "`bowout check` lists what they need")
	case problem.APIOverloaded:
		return problem.Fail(code, "the API server is overloaded: "+detail, "")
	case problem.APIFailing:
		return problem.Fail(code, "the API server fails: "+detail, "")
	case problem.APIUnreachable, problem.APIUnauthorized:
		return problem.Fail(code, "the API server is unreachable: "+detail, "")
	default:
		return problem.Fail(cmp.Or(code, problem.ClusterLost), clip(err.Error()), "")
	}
}
