package kube

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/machine"
)

// answerOf tells the outcomes of a request apart by cause, since one status code
// can have several.
func answerOf(err error) machine.Answer {
	if err == nil {
		return machine.Answer{Kind: machine.Accepted}
	}
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) {
		return machine.Answer{Kind: machine.Unreachable, Detail: errorText(err)}
	}
	status := refusal.Status()
	answer := machine.Answer{Kind: machine.ServerError, Detail: clip(status.Message)}
	var details metav1.StatusDetails
	if status.Details != nil {
		details = *status.Details
	}
	answer.RetryAfter = time.Duration(details.RetryAfterSeconds) * time.Second

	budget, byBudget := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	// An answer that is not a Status comes from a proxy, so its 404 does not mean that the pod is gone.
	fromProxy := apierrors.IsUnexpectedServerError(err)
	switch code := int(status.Code); {
	case byBudget:
		answer.Kind, answer.Budget = machine.BudgetClosed, budgetName(budget.Message)
		if answer.Budget == "" && details.Kind == "poddisruptionbudget" {
			answer.Budget = details.Name
		}
	case code == http.StatusTooManyRequests:
		answer.Kind = machine.Overloaded
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		answer.Kind = machine.NamespaceTerminating
	case code == http.StatusUnauthorized:
		answer.Kind, answer.Detail = machine.Unreachable, "the credentials are not accepted; they may have expired"
	case code == http.StatusNotFound && !fromProxy && details.Name != "" && details.Kind != "poddisruptionbudgets":
		answer.Kind = machine.NotFound
	case code == http.StatusConflict && strings.Contains(status.Message, "UID"):
		answer.Kind = machine.Replaced
	case code == http.StatusForbidden, code == http.StatusBadRequest, code == http.StatusUnprocessableEntity:
		answer.Kind = machine.Forbidden
	case strings.Contains(status.Message, "more than one PodDisruptionBudget"):
		answer.Kind = machine.TwoBudgets
	case fromProxy && code >= http.StatusBadGateway:
		answer.Kind = machine.Unreachable
	}
	return answer
}

// budgetName reads "The disruption budget NAME needs ...". It is all that
// credentials which cannot read budgets ever learn of one.
func budgetName(message string) string {
	rest, ok := strings.CutPrefix(message, "The disruption budget ")
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(rest, " ")
	return name
}

// errorText is an error's text without the request's URL, which only adds length.
func errorText(err error) string {
	var request *url.Error
	if errors.As(err, &request) {
		if address, parseErr := url.Parse(request.URL); parseErr == nil {
			return clip(address.Host + ": " + request.Err.Error())
		}
	}
	return clip(err.Error())
}

// oneLineError escapes line breaks, so that the server's text cannot look like a line of bowout's output.
type oneLineError struct{ cause error }

func (e oneLineError) Error() string { return strings.ReplaceAll(e.cause.Error(), "\n", `\n`) }

func (e oneLineError) Unwrap() error { return e.cause }

// clip bounds a message, since a proxy may answer with a whole page.
func clip(text string) string {
	const longest = 400
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}
