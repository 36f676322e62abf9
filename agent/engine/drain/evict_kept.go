package drain

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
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
	// outOfTurn is why its dry run did not wait for those of other pods, if it did not.
	outOfTurn string
}

// uncounted reports whether a pod has been let go by a budget that does not show it yet. A dry run takes nothing from one.
func (pod *pod) uncounted(now time.Time) bool {
	marked := pod.object.notReadyAt
	return pod.permit.takesRoom && pod.state != gone && (marked.IsZero() || now.Before(marked.Add(budgetLag)))
}

// awaitsBudget reports whether a pod that is not to be evicted must still wait for its budget. One
// that had been refused when the agent cut its own connection waits for its last safe moment.
func (pod due) awaitsBudget(noAPI bool) bool {
	refused := noAPI && pod.requests.everRefused() && !pod.entry.Override.IsZero()
	return !pod.permit.passed && (pod.entry.AsksBudget || refused)
}

// askBudgets sends dry-run evictions. Only one is under way in a namespace, and the next
// waits until the budget shows the pod before it, or pods under one budget would all pass.
func (ev *evictor) askBudgets(p *pass.Pass, pods []due) {
	if len(pods) == 0 {
		return
	}
	asking, evicting, uncounted := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, pod := range ev.pods.live {
		overdue := pod.awaitAnswer(p, answerTimeout)
		if r := &pod.requests; pod.state == requested && !overdue {
			asking[pod.Namespace] = asking[pod.Namespace] || r.asksRoom
			evicting[pod.Namespace] = evicting[pod.Namespace] || !r.dryRun && !pass.NotHeard(pod.status.Answer) && !pod.PerNode()
		}
		if pod.uncounted(p.Now) {
			uncounted[pod.Namespace] = true
			p.WakeAt(pod.object.notReadyAt.Add(budgetLag))
		}
	}
	offline := ev.run.situation.NoAPI
	var behindBudgets []due
	for _, pod := range pods {
		r, late := &pod.requests, pod.pastLastSafeMoment(p.Now)
		unanswered := pod.awaitAnswer(p, evictionTimeout)
		pod.dryRun = true
		if late {
			pod.permit.outOfTurn = pod.entry.OverrideReason
		}
		switch {
		case late && (len(r.failures) > 0 || unanswered || offline):
			pod.override(p, cmp.Or(pod.status.Blocker, "its budget has not answered"), "no longer waits for its budget")
			pod.pass(p)
		case pod.state == requested, offline:
		case evicting[pod.Namespace]: // that may take the room which a dry run would find
		case !late && (asking[pod.Namespace] || pod.entry.Method == model.InPlace && uncounted[pod.Namespace]):
		case r.budget != nil:
			behindBudgets = append(behindBudgets, pod)
		case r.retry.DueOrWake(p, pod.hard):
			asking[pod.Namespace] = true
			pod.send(p, model.Eviction)
		}
	}
	ev.budgets.probe(p, behindBudgets)
}

// roomFor turns a dry run that has passed into a refusal, if the pods that passed before it use up the budget.
func (ev *evictor) roomFor(p *pass.Pass, pod *pod, answer pass.Answer) pass.Answer {
	if answer.Kind == pass.NamespaceTerminating {
		return pass.Answer{Kind: pass.Accepted, Room: pass.NoBudget}
	}
	if answer.Kind != pass.Accepted || answer.Budget == "" || !pod.Ready {
		return answer
	}
	room := answer.Room
	for _, other := range ev.pods.live {
		if other != pod && other.Namespace == pod.Namespace && other.permit.budget == answer.Budget && other.uncounted(p.Now) {
			room--
		}
	}
	if room < answer.Room && room <= 0 {
		return pass.Answer{Kind: pass.BudgetClosed, Budget: answer.Budget}
	}
	return answer
}

// admit takes in a dry run that has passed. Out of turn, with a budget that cannot be
// read, that says nothing of the pods which stop at the same time, so it is recorded as an override.
func (ev *evictor) admit(p *pass.Pass, pod *pod, answer pass.Answer) {
	permit := &pod.permit
	takesRoom := answer.Room != pass.NoBudget // one that is seen as not Ready may have turned Ready since
	if takesRoom && answer.Budget == "" && permit.outOfTurn != "" && ev.hasUncounted(p, pod.Namespace) {
		pod.status.Override = "any budget that it has cannot be read, and does not count the pods that stop with it; " + permit.outOfTurn
		pod.tell(p, pass.NoteOverridden, "does not wait for its turn: "+pod.status.Override)
	}
	permit.takesRoom, permit.budget = takesRoom, answer.Budget
	pod.pass(p)
}

func (ev *evictor) hasUncounted(p *pass.Pass, namespace string) bool {
	return slices.ContainsFunc(ev.pods.live, func(pod *pod) bool { return pod.Namespace == namespace && pod.uncounted(p.Now) })
}

// pass lets a pod go with no eviction. The planner has to hear of that.
func (pod *pod) pass(p *pass.Pass) {
	pod.permit.passed, pod.state, pod.status.Blocker = true, running, ""
	p.WakeAt(p.Now.Add(time.Millisecond))
}
