package kube

import (
	"cmp"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/problem"
)

// CodeOf is the code of an error that a Client returned, or "" if its kind cannot be told.
func CodeOf(err error) problem.Code {
	if code := problem.CodeOf(err); code != "" {
		return code
	}
	var networkError interface{ Timeout() bool }
	answer := conn.AnswerOf(err)
	switch kind := answer.Kind; {
	case err == nil:
		return ""
	case answer.Code != "":
		return answer.Code
	case kind == pass.Overloaded:
		return problem.APIOverloaded
	case kind != pass.Unreachable:
		return problem.APIFailing
	case errors.As(err, &networkError), errors.As(err, new(apierrors.APIStatus)):
		return problem.APIUnreachable
	}
	return ""
}

func clusterLost(err error) pass.ClusterLost {
	fault := describe(err)
	return pass.ClusterLost{Problem: fault, Busy: fault.Code == problem.APIOverloaded}
}

func describe(err error) problem.Problem {
	if coded, ok := errors.AsType[*problem.Error](err); ok {
		return problem.Fail(coded.Problem.Code, conn.Clip(coded.Problem.Text), coded.Problem.Fix)
	}
	switch code, detail := CodeOf(err), conn.AnswerOf(err).Detail; code {
	case problem.APIForbidden:
		if !conn.ByAuthorizer(detail) {
			return problem.Fail(code, "a request is refused with 403: "+conn.Clip(err.Error()), "`bowout check` tests what the credentials may do")
		}
		return problem.Fail(code, "the credentials may not "+conn.Clip(err.Error()), "`bowout check` lists what they need")
	case problem.AdmissionDenied:
		return problem.Fail(code, "admission control refuses a request: "+conn.Clip(err.Error()), "")
	case problem.RequestInvalid:
		return problem.Fail(code, "a request is refused as invalid: "+conn.Clip(err.Error()), "")
	case problem.APIUnauthorized:
		return problem.Fail(code, detail, "renew them, or check the kubeconfig and this host's clock")
	case problem.APIOverloaded:
		return problem.Fail(code, "the API server is overloaded: "+detail, "")
	case problem.APIFailing:
		return problem.Fail(code, "the API server fails: "+detail, "")
	case problem.APIUnreachable:
		return problem.Fail(code, "the API server is unreachable: "+detail, "")
	default:
		return problem.Fail(cmp.Or(code, problem.ClusterLost), conn.Clip(err.Error()), "")
	}
}
