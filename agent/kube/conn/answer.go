package conn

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

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

// AnswerOf tells the outcomes of a request apart by cause, since one status code
// can have several.
func AnswerOf(err error) pass.Answer {
	if err == nil {
		return pass.Answer{Kind: pass.Accepted}
	}
	if problem.CodeOf(err) == problem.PluginFailed {
		return pass.Answer{Kind: pass.Unauthorized, Code: problem.PluginFailed, Detail: ErrorText(err)}
	}
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) {
		return pass.Answer{Kind: pass.Unreachable, Code: problem.CodeOf(err), Detail: ErrorText(err)}
	}
	status := refusal.Status()
	answer := pass.Answer{Kind: pass.ServerError, Detail: Clip(status.Message)}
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
		answer.Kind, answer.Budget = pass.BudgetClosed, budgetName(budget.Message)
		if answer.Budget == "" && details.Kind == "poddisruptionbudget" {
			answer.Budget = details.Name
		}
	case code == http.StatusTooManyRequests:
		answer.Kind = pass.Overloaded
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		answer.Kind = pass.NamespaceTerminating
	case code == http.StatusUnauthorized && !ByAdmission(status.Message):
		answer.Kind, answer.Code, answer.Detail = pass.Unauthorized, problem.APIUnauthorized, "the credentials are not accepted (401); they may have expired"
	case code == http.StatusNotFound && !fromProxy && details.Name != "" && details.Kind != "poddisruptionbudgets":
		answer.Kind = pass.NotFound
	case code == http.StatusConflict && strings.Contains(status.Message, "UID"):
		answer.Kind = pass.Replaced
	case code == http.StatusForbidden, code == http.StatusBadRequest, code == http.StatusUnprocessableEntity, code == http.StatusUnauthorized:
		answer.Kind, answer.Code = pass.Forbidden, refusalCode(status, fromProxy)
	case strings.Contains(status.Message, "more than one PodDisruptionBudget"):
		answer.Kind = pass.TwoBudgets
	case fromProxy && code >= http.StatusBadGateway:
		answer.Kind = pass.Unreachable
	}
	return answer
}

// refusalCode says who refused. Only the message shows it, since a webhook or a policy chooses its own status code.
func refusalCode(status metav1.Status, fromProxy bool) problem.Code {
	switch {
	case ByAdmission(status.Message):
		return problem.AdmissionDenied
	case status.Code != http.StatusForbidden:
		return problem.RequestInvalid
	case !fromProxy && strings.Contains(status.Message, " is forbidden: ") && !ByAuthorizer(status.Message):
		return problem.AdmissionDenied // a built-in plugin, such as NodeRestriction
	}
	return problem.APIForbidden
}

// ByAdmission recognizes the refusal of a webhook or an admission policy.
func ByAdmission(message string) bool {
	return ByWebhook(message) || strings.Contains(message, "ValidatingAdmissionPolicy '")
}

// ByWebhook recognizes the refusal of an admission webhook.
func ByWebhook(message string) bool { return strings.Contains(message, `admission webhook "`) }

// ByAuthorizer recognizes `pods "web" is forbidden: User "u" cannot delete resource ...`.
func ByAuthorizer(message string) bool {
	_, rest, _ := strings.Cut(message, `forbidden: User "`)
	return strings.Contains(rest, `" cannot `)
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

// ErrorText is an error's text without the request's URL, which only adds length.
func ErrorText(err error) string {
	var request *url.Error
	if errors.As(err, &request) {
		if address, parseErr := url.Parse(request.URL); parseErr == nil {
			return Clip(address.Host + ": " + request.Err.Error())
		}
	}
	return Clip(err.Error())
}

// oneLineError escapes line breaks, so that the server's text cannot look like a line of bowout's output.
type oneLineError struct{ cause error }

func (e oneLineError) Error() string { return strings.ReplaceAll(e.cause.Error(), "\n", `\n`) }

func (e oneLineError) Unwrap() error { return e.cause }

// Clip bounds a message, since a proxy may answer with a whole page.
func Clip(text string) string {
	const longest = 400
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}
