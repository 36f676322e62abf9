package drain

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/sorting"
	"bowout/agent/when"
)

const (
	// probeGap spaces the evictions that are sent on the mere chance that a
	// budget has opened, across all budgets.
	probeGap = 125 * time.Millisecond
	// mostWatched bounds the namespaces whose budgets are watched; others are probed.
	mostWatched = 16
)

// budgets paces the retries of pods that were refused for a lasting reason.
type budgets struct {
	byKey      map[string]*budget
	namespaces []string
	nextProbe  time.Time
}

// budget is one disruption budget, or whatever else refuses all the pods of one
// owner. Its pods are tried one at a time, since they would all get the same answer.
type budget struct {
	probing bool
	retry   pass.Retry
	// open is true if there is reason to think that a try would succeed.
	open bool
	// watched is true if a watch says when the budget opens.
	watched bool
	// closedAt is when it began to refuse, or zero if it has opened since. closedFor adds up those times.
	closedAt  time.Time
	closedFor time.Duration
	// pace is how long it has needed for each pod, or 0 until it has opened.
	pace time.Duration
}

func (b *budgets) named(key string) *budget {
	if b.byKey == nil {
		b.byKey = map[string]*budget{}
	}
	if b.byKey[key] == nil {
		b.byKey[key] = &budget{}
	}
	return b.byKey[key]
}

func (b *budgets) see(e pass.BudgetSeen, pods []*pod) {
	seen := b.named(e.Namespace + "/" + e.Name)
	seen.open, seen.watched = e.Open, true
	for _, pod := range pods {
		if r := &pod.requests; e.Deleted && r.budget == seen {
			r.budget = nil
			r.retry.SkipWait()
		}
	}
}

// answered takes in the answer to an eviction.
func (b *budgets) answered(p *pass.Pass, pod *pod, answer pass.Answer, hostWaits bool) {
	r := &pod.requests
	if r.probed != nil {
		r.probed.probeAnswered(p, answer, hostWaits)
		r.probed = nil
	}
	switch {
	case answer.Kind == pass.BudgetClosed && answer.Budget != "":
		r.budget = b.named(pod.Namespace + "/" + answer.Budget)
		b.watch(p, pod.Namespace)
	case answer.Kind == pass.BudgetClosed, answer.Kind == pass.TwoBudgets, answer.Kind == pass.Forbidden:
		r.budget = b.named(cmp.Or(pod.Owner.UID, pod.UID))
	default:
		r.budget = nil
	}
}

// timeBudget measures the pace of the budget that refuses a pod, or has.
func (ev *evictor) timeBudget(p *pass.Pass, pod *pod, answer pass.Answer) {
	switch r := &pod.requests; {
	case answer.Kind == pass.BudgetClosed:
		r.pacedBy = r.budget
		r.pacedBy.closedAt = cmp.Or(r.pacedBy.closedAt, p.Now)
		for _, other := range ev.pods.live { // one that waits for a pause has not been tried, and needs its time too
			if other.Owner == pod.Owner && !other.Unmanaged() && other.inDrain() && other.requests.sent.IsZero() {
				other.requests.pacedBy = r.budget
			}
		}
	case answer.Kind == pass.Accepted && r.pacedBy != nil && !r.pacedBy.closedAt.IsZero():
		b, evicted := r.pacedBy, 0
		for _, other := range slices.Concat(ev.pods.live, ev.pods.exited) {
			// An accepted eviction names no budget, so the first to go are known only by their owner.
			if other != pod && other.state.granted() && (other.requests.pacedBy == b || other.Owner == pod.Owner) {
				evicted++
			}
		}
		b.closedFor, b.closedAt = b.closedFor+p.Now.Sub(b.closedAt), time.Time{}
		b.pace = max(b.pace, b.closedFor/time.Duration(max(evicted, 1))) // a budget that reopened unasked would lower the mean
	}
}

func (b *budget) probeAnswered(p *pass.Pass, answer pass.Answer, hostWaits bool) {
	b.probing = false
	first, most := probeGap/2, time.Second
	if b.watched {
		first, most = time.Second, pass.MaxBackoff
	} else if hostWaits {
		most = 2 * probeGap // only a probe can tell that the budget has opened
	}
	b.retry.Fail(p, first, most)
	if answer.Kind == pass.Accepted {
		// The budget may have room for more than one.
		b.retry, b.open = pass.Retry{At: p.Now.Add(probeGap)}, b.open || !b.watched
	}
}

func (b *budgets) watch(p *pass.Pass, namespace string) {
	if !slices.Contains(b.namespaces, namespace) && len(b.namespaces) < mostWatched {
		b.namespaces = append(b.namespaces, namespace)
		p.Do(pass.WatchBudgets{Namespaces: slices.Clone(b.namespaces)})
	}
}

func (b *budgets) stopWatching(p *pass.Pass) {
	if len(b.namespaces) > 0 {
		p.Do(pass.WatchBudgets{})
	}
}

// probe retries the pods that wait behind budgets, those that have waited longest first.
func (b *budgets) probe(p *pass.Pass, pods []due) {
	sorting.By(pods, func(a, b due) int { return a.requests.sent.Compare(b.requests.sent) })
	for _, pod := range pods {
		budget := pod.requests.budget
		// A watch that shows the budget open overrules a Retry-After given while it was not.
		knownOpen := budget.open && budget.watched
		retryDue := pod.requests.retry.DueOrWake(p, pod.hard)
		if budget.probing || !knownOpen && !retryDue {
			continue
		}
		if !budget.open {
			if !p.DueOrWake(when.Later(budget.retry.At, b.nextProbe)) {
				continue
			}
			b.nextProbe = p.Now.Add(probeGap)
		}
		budget.probing, budget.open, pod.requests.probed = true, false, budget
		pod.send(p, model.Eviction)
	}
}

// surge has a pod's ReplicaSet start its replacement first, if the pod asks for that
// and a budget has refused its eviction. The budget then opens once the replacement is
// Ready, so nothing more is needed here. agent/engine/recovery sees to a surge that outlives its drain.
func (pod *pod) surge(p *pass.Pass) {
	if pod.WantsSurge() && !pod.Surging && !pod.requests.surgeAsked {
		pod.requests.surgeAsked = true
		p.Do(pass.Surge{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name})
	}
}

func (pod *pod) surged(p *pass.Pass, answer pass.Answer) {
	switch answer.Kind {
	case pass.Accepted:
		pod.tell(p, pass.NoteWaiting, "is taken from its ReplicaSet, so that its replacement starts before it is evicted")
	case pass.Forbidden:
		p.Warn(pass.NoteWaiting, problem.Warn(problem.SurgeFailed, pod.ID()+" asks for a surge, which cannot be done: "+answer.Detail, ""))
	default:
		pod.requests.surgeAsked = false // the next refusal tries again
	}
}
