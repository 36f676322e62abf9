package drain

import (
	"cmp"
	"time"

	"bowout/agent/plan"
	"bowout/internal/pass"
)

// budgetLag is how long a budget's controller gets to count a pod that was marked as not Ready.
const budgetLag = 200 * time.Millisecond

// permit is what a dry-run eviction has said of a pod that is never evicted.
type permit struct {
	// passed is true once its budget has let it go, or has been overridden.
	passed bool
	// takesRoom is true if the pod may count as healthy for a budget, which is named if it can be read.
	takesRoom bool
	budget    string
}

// uncounted reports whether a pod has been let go by a budget that does not show it yet. A dry run takes nothing from one.
func (pod *pod) uncounted(p *pass.Pass) bool {
	marked := pod.object.notReadyAt
	return pod.permit.takesRoom && pod.state != gone && (marked.IsZero() || !p.WaitUntil(marked.Add(budgetLag)))
}

// awaitsBudget reports whether a pod that is not to be evicted must still wait for its budget. One
// that had been refused when the agent cut its own connection waits for its last safe moment.
func (pod due) awaitsBudget(noAPI bool) bool {
	refused := noAPI && pod.requests.everRefused() && !pod.entry.Override.IsZero()
	return !pod.permit.passed && (pod.entry.AsksBudget || refused)
}

// askBudgets sends dry-run evictions. Only one is under way in a namespace, and the next
// waits until the budget shows the pod before it, or pods under one budget would all pass.
func (d *Drainer) askBudgets(p *pass.Pass, pods []due) {
	if len(pods) == 0 {
		return
	}
	asking, uncounted := map[string]bool{}, map[string]bool{}
	for _, pod := range d.pods.live {
		if pod.state == requested && pod.requests.asksRoom && !p.WaitUntil(pod.requests.sent.Add(answerTimeout)) {
			asking[pod.Namespace] = true
		}
		uncounted[pod.Namespace] = uncounted[pod.Namespace] || pod.uncounted(p)
	}
	t := &d.run.takeover
	var behindBudgets []due
	for _, pod := range pods {
		r, late := &pod.requests, pod.pastLastSafeMoment(p.Now)
		unanswered := pod.state == requested && p.WaitUntil(r.sent.Add(evictionPatience))
		// Where pods are not marked one by one, roomFor does the counting.
		markedInTurn := pod.entry.Method == plan.InPlace && !t.costs.API
		pod.rehearses = true
		switch {
		case late && (len(r.failures) > 0 || unanswered):
			pod.override(p, cmp.Or(pod.status.Blocker, "its budget has not answered"), "no longer waits for its budget")
			pod.pass(p)
		case pod.state == requested, t.offline:
		case !late && (asking[pod.Namespace] || markedInTurn && uncounted[pod.Namespace]):
		case r.budget != nil:
			behindBudgets = append(behindBudgets, pod)
		case r.retry.Due(p, pod.hard):
			asking[pod.Namespace] = true
			pod.send(p, pass.Eviction)
		}
	}
	d.run.budgets.probe(p, behindBudgets)
}

// roomFor turns a dry run that has passed into a refusal, if the pods that passed before it use up the budget.
func (d *Drainer) roomFor(p *pass.Pass, pod *pod, answer pass.Answer) pass.Answer {
	if answer.Kind == pass.NamespaceTerminating {
		return pass.Answer{Kind: pass.Accepted, Room: pass.NoBudget}
	}
	if answer.Kind != pass.Accepted || answer.Budget == "" || !pod.Ready {
		return answer
	}
	room := answer.Room
	for _, other := range d.pods.live {
		if other != pod && other.Namespace == pod.Namespace && other.permit.budget == answer.Budget && other.uncounted(p) {
			room--
		}
	}
	if room < answer.Room && room <= 0 {
		return pass.Answer{Kind: pass.BudgetClosed, Budget: answer.Budget}
	}
	return answer
}

// pass lets a pod go with no eviction. The planner has to hear of that.
func (pod *pod) pass(p *pass.Pass) {
	pod.permit.passed, pod.state, pod.status.Blocker = true, running, ""
	p.WakeAt(p.Now.Add(time.Millisecond))
}
