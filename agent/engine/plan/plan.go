// Package plan decides what a drain does with each pod, and when. It is pure:
// it is handed the pods and the time, and reads no clock and no cluster.
//
// A drain calls Make again whenever a fact changes, and a dry run calls it once.
package plan

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
)

// unconfirmedAfter is how far past its grace a pod may be before it is given up on.
const unconfirmedAfter = 10 * time.Second

// Drain is the situation to plan for.
type Drain struct {
	Node string
	// Object is the Node as last seen, for the gates. It may be nil.
	Object       *model.Node
	ControlPlane bool
	// OnlyNode is true if no other node could take a pod.
	OnlyNode bool

	// Deadline is zero unless the drain has a hard one. Start is when it was set.
	Start, Deadline time.Time
	// DownSince is zero unless the node is going down. Settle and MinHold count from it.
	DownSince time.Time
	// Daemons is true if per-node pods are stopped too.
	Daemons bool
	// DaemonsLate keeps their tiers until only their reserve is left.
	DaemonsLate bool
	// KubeletShutdown is true if the kubelet is stopping the pods at the same time.
	KubeletShutdown bool
	// Shutdown is true once the OS is going down. Reboot is true in a reboot's turn, and Manual for a command.
	Shutdown, Reboot, Manual bool
	// InPlace is why every pod is stopped in place, even those that an eviction would spare, if that is so.
	InPlace string
	// NoWay is true if the host is known to have no way to stop pods in place. Costs are as far as known.
	NoWay bool
	Costs model.KubeletCosts
	// KubeletStopped is true once the agent has taken the kubelet's place. NoAPI is true if it can evict nothing then.
	KubeletStopped, NoAPI bool
	// PowerCut is true if no budget is waited for, whatever the settings and the pods say.
	PowerCut bool
	// KubeletAvailableAt is when bowout could first take the kubelet's place, or did, and ResumedAt the end of its latest pause.
	// Either may be zero. No pod's exit is overdue before then, but a pause does not renew the wait for one that was given up on.
	KubeletAvailableAt, ResumedAt time.Time
	// ChecksKubelet is as the Node's.
	ChecksKubelet bool
	// Balanced is true if the cluster is known to have a Service of type LoadBalancer. BalancerAnswerBy is zero unless that is being asked.
	Balanced         bool
	BalancerAnswerBy time.Time
	// ProxyStopped is when the service proxy was seen to have stopped, or zero.
	ProxyStopped time.Time
	// StillMounted names a volume that could not be unmounted after a stop in place.
	StillMounted string
	// Force evicts pods with no controller even with no hard deadline.
	Force bool
	// Blind is true if no kubelet is there to confirm that a pod has stopped.
	Blind bool
	// VolumesBusy is true while volumes of stopped pods are still in use.
	VolumesBusy bool

	// Hooks are those of the host's that the drain still waits for.
	Hooks pass.AwaitedHooks

	// Opened holds the window of each tier that has begun, as an earlier plan gave it.
	Opened [model.TierCount]Window
}

func (d Drain) hard() bool { return !d.Deadline.IsZero() }

// unconfirmedAt is when a terminating pod is given up on.
func (d Drain) unconfirmedAt(pod *model.Pod) time.Time {
	from := when.Later(pod.GraceEnds, d.KubeletAvailableAt)
	if !pod.GivenUp {
		from = when.Later(from, d.ResumedAt)
	}
	return from.Add(unconfirmedAfter)
}

// Release is when the host is let go, or zero with no hard deadline.
func (d Drain) Release() time.Time {
	if !d.hard() {
		return time.Time{}
	}
	return d.Deadline.Add(-model.ReleaseMargin)
}

// Entry is the plan for one pod.
type Entry struct {
	Pod     *model.Pod
	Tier    model.Tier
	Verdict model.Verdict
	Reason  string
	// Method is empty unless the pod is still to be asked to stop.
	Method model.Method
	// StopsKubelet is true if the kubelet must be stopped before that.
	StopsKubelet bool
	// AsksBudget is true if the pod is never evicted, and a dry-run eviction must pass in place of that.
	AsksBudget bool
	// Movable is true if an eviction would cost the pod nothing that the settings protect.
	Movable bool
	// Grace is what a request must carry if it is sent now, or at the start of a tier that is not open
	// yet. For a terminating pod it is what a new start would get. It is whole seconds, and at least one.
	Grace time.Duration
	// Override is the last safe moment, from which a budget or a Hold no longer
	// counts. It is zero if that moment never comes.
	Override time.Time
	// OverrideReason says why that moment is when it is.
	OverrideReason string

	// Remains is true if the pod is left running on purpose, so that what it needs must stay.
	Remains bool

	// LastSafe is when only the pod's grace is left of its tier's time, or zero with no hard deadline.
	LastSafe time.Time
	// LastFullGrace is the latest time at which the pod still gets all of its grace, or zero with no hard deadline.
	LastFullGrace time.Time
	// NoTimeToHandOver is true if its tier is too short for any pause.
	NoTimeToHandOver bool
	// RoutedBy is the latest time until which the agent, in the kubelet's place, waits for requests to stop coming to the pod, or zero with no hard deadline.
	RoutedBy time.Time
	// Queued is true if the pod must wait for others even once its tier is open.
	Queued bool

	rank    rank
	budgets model.BudgetMode
	lapses  time.Time // when a Hold ends by itself
	// kept is true if the pod keeps its object where others are evicted.
	kept bool
	// stopsUnasked is true if the pod remains, and the shutdown will end it whatever its budget says.
	stopsUnasked   bool
	tierOverridden bool
}

// Unasked reports whether the pod is still to be asked to stop.
func (e *Entry) Unasked() bool { return e.Verdict == model.Evict || e.Verdict == model.Hold }

func (e *Entry) leave(reason string) { e.Verdict, e.Reason = model.Leave, reason }

func (e *Entry) remain(reason string) {
	e.leave(reason)
	e.Remains = true
}

func (e *Entry) pending() bool { return e.Unasked() || e.Verdict == model.Wait }

// Window is the time that a tier may use. End is zero with no hard deadline.
type Window struct{ Start, End time.Time }

// Stage is the plan for one tier.
type Stage struct {
	// Window is a forecast until the tier is open, on the assumption that
	// earlier pods use all their grace. It is zero for a tier that never had pods.
	Window
	// Open is true once the tier's pods may be asked to stop.
	Open bool
	// Pending counts the pods that the tier still waits for.
	Pending int

	longest   time.Duration // how long the pods not yet asked may take
	graceEnds time.Time     // the latest among those that have been
}

// Plan is a verdict for each pod and a window for each tier.
type Plan struct {
	// Entries are in the order of the pods given.
	Entries []Entry
	Stages  [model.TierCount]Stage
	// Gates is what the gates were told.
	Gates GateFacts
	// Waiting says what holds the drain up, if that is not a pod.
	Waiting string
	// Drained is true if nothing is left to wait for.
	Drained bool
	// AwaitsShutdown is true under a notice if all that is left waits for a pod that runs until the shutdown.
	AwaitsShutdown bool
	// AwaitsExits is true if the kubelet is needed only until the terminating pods have exited.
	AwaitsExits bool
	// Next is when time alone changes the plan, or zero if it never does.
	Next time.Time
}

// Make plans a drain of the given pods as of now.
func Make(pods []*model.Pod, policy Policy, drain Drain, now time.Time) Plan {
	p := planner{policy: policy, drain: drain, now: now}
	p.Entries = make([]Entry, len(pods))
	hostCNI := slices.ContainsFunc(pods, providesNetwork)
	for i, pod := range pods {
		p.Entries[i] = judge(pod, policy, drain, hostCNI, now)
	}
	if drain.InPlace != "" {
		p.orderInPlace()
	} else {
		keepDependencies(p.Entries, drain, p.stays)
	}
	p.keepForMounted()
	p.askBudgets()
	p.chooseMethods()
	p.count()
	p.supportFirst = p.supportGoesFirst()
	p.Gates = p.gateFacts()
	p.schedule()
	p.queueRanks()
	for i := range p.Entries {
		p.setTimes(&p.Entries[i])
	}
	p.overridePrimariesLast()
	p.queueLate()
	p.AwaitsExits = p.awaitsExits()
	return p.Plan
}

type planner struct {
	Plan
	policy Policy
	drain  Drain
	now    time.Time
	// supportFirst is true if app-support does not wait for the pods that are left in apps.
	supportFirst bool
	// needs is the longest grace in each rank of each tier, among pods not yet asked.
	needs [model.TierCount][rankEtcd - rankSpared + 1]time.Duration
}

// stays reports whether a pod goes on running by the operator's choice: it is
// skipped, or its tier's time ran out under budgets that always hold.
func (p *planner) stays(e *Entry) bool {
	end := p.drain.Opened[e.Tier].End
	return e.Remains || e.Unasked() && e.budgets == model.Always && !end.IsZero() && !p.now.Before(end)
}

func (p *planner) count() {
	for i := range p.Entries {
		entry := &p.Entries[i]
		stage := &p.Stages[entry.Tier]
		switch entry.Verdict {
		case model.Evict, model.Hold:
			stage.Pending++
			need := &p.rankNeeds(entry.Tier, entry.rank)[0]
			*need = max(*need, ownGrace(entry.Pod))
			p.changesAt(entry.lapses)
		case model.Wait:
			stage.Pending++
			stage.graceEnds = when.Later(stage.graceEnds, entry.Pod.GraceEnds)
			p.changesAt(p.drain.unconfirmedAt(entry.Pod))
			p.changesAt(p.policy.Command.waitEnds(entry.Pod))
		case model.Unconfirmed:
			p.changesAt(p.policy.Command.waitEnds(entry.Pod))
			// With time to spare, a pod that may still be running is worth waiting for, unless the reboot is what will end it.
			if !p.drain.hard() && !p.drain.Blind && !p.drain.Reboot && !entry.Remains {
				stage.Pending++
			}
		case model.Leave:
		}
	}
	// The ranks of a tier go one after another.
	for tier := range model.TierCount {
		p.Stages[tier].longest = sum(p.needs[tier][:])
	}
}

func (p *planner) changesAt(t time.Time) {
	if t.After(p.now) {
		p.Next = when.Soonest(p.Next, t)
	}
}
