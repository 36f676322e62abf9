package sim

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/when"
)

// slack covers the rounding of graces to seconds and a few round trips of a healthy API server.
const slack = 1500 * time.Millisecond

// history is what the checks need to know of the run so far.
type history struct {
	// healthyAPI is true if the API server answers every request, and soon.
	healthyAPI bool
	// operatorInterfered is true once an operator has lifted the cordon, run a restore or replaced the Node.
	operatorInterfered bool
	// These are true once such a cause has arisen, or the slot been taken.
	hadNotice, manual, tookSlot, powerCut bool
	noticeAt                              span
	// changedAt is when a shutdown or a notice last came or went.
	changedAt, crashedAt, bootedAt time.Time
	// reconnectedAt is when a kubelet that carries the way to the API server was last started.
	reconnectedAt                                 time.Time
	labelRemovedAt, uncordonedAt, conditionGoodAt time.Time
	soft, feedFailed, labelsWereForbidden         bool
	kubeletHung, notReady                         bool
	shutdowns                                     int
}

type span struct{ from, to time.Time }

// running lists the pods that a drain must stop in order, and that are still on the node.
func (w *world) running() []*pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool {
		return p.gone || p.exempt || p.replacement || p.late || p.inPlace() || w.keptForAMount(p) || w.leftRunning(p) || p.Finished || !p.runs() && w.kubelet.stopped
	})
}

// keptForAMount reports whether a volume that could not be unmounted may need the pod.
func (w *world) keptForAMount(p *pod) bool {
	return (p.tier >= model.NodeCritical || p.storage) && slices.ContainsFunc(w.pods, func(other *pod) bool { return other.unmountFailed })
}

// onlyShutdown is the shutdown, unless a notice may have changed the deadline.
func (w *world) onlyShutdown() *span {
	if s := w.host.shutdown; s != nil && !w.history.hadNotice {
		return &span{s.Since, s.Deadline}
	}
	return nil
}

// checkStop judges a request as it is sent.
func (w *world) checkStop(by *process, stop pass.Stop) {
	w.logf("%s sends %+v", by.name, stop)
	p, now := w.pod(stop.UID), time.Now()
	if p != nil {
		p.sentAt = now
		w.checkNothingDestroyed(by, p, stop)
	}
	// An eviction after a stop in place only moves the pod, and a question about room changes nothing.
	if stop.Confirm || p != nil && !p.exempt && (p.inPlace() && !p.bare && !stop.Delete || stop.DryRun && stop.AsksRoom) {
		return
	}
	if p != nil && p.clearable && w.options.ClearDeadPods && by.isAgent() && stop.Delete {
		return
	}
	if p == nil || p.exempt {
		w.fail(4, "%s must never be touched", stop.Name)
		return
	}
	hard := by.manual == nil && (w.host.shutdown != nil || w.history.hadNotice)
	own := max(p.Grace, time.Second)
	switch shutdown := w.onlyShutdown(); {
	case by.manual == nil && !hard && !w.history.tookSlot && w.history.noticeAt.from.IsZero():
		w.fail(4, "%s is stopped with no cause, or for a condition with no slot", p.Name)
	case p.PerNode() && !hard && (by.manual == nil || !by.manual.Daemons):
		w.fail(2, "%s is stopped although the node stays up", p.Name)
	case stop.Grace < time.Second || stop.Grace > own:
		w.fail(2, "%s has %s of grace and is sent %s", p.Name, p.Grace, stop.Grace)
	case !hard && stop.Grace != own:
		w.fail(2, "%s is cut to %s with no deadline", p.Name, stop.Grace)
	case hard && w.host.shutdown != nil && now.Add(stop.Grace).After(w.host.shutdown.Deadline):
		w.fail(2, "the grace of %s outlasts the deadline", p.Name)
	case hard && shutdown != nil && p.tier == model.Apps &&
		stop.Grace < min(own, shutdown.to.Sub(now)-shutdown.to.Sub(shutdown.from)/3-2*time.Second):
		w.fail(2, "%s gets only %s of grace", p.Name, stop.Grace)
	case w.history.healthyAPI && !w.history.operatorInterfered && !w.history.powerCut && !w.node.Marks.Cordoned && !w.cordonJustLifted(by):
		w.fail(2, "%s is stopped before the cordon", p.Name)
	}
	if w.history.healthyAPI {
		w.checkOrder(by, p, hard)
	}
	w.checkGates(by, p, hard)
	w.checkHooksAtStop(by, p, hard)
	if stop.Delete && p.refusal != pass.NamespaceTerminating || p.held {
		w.checkOverride(p, hard)
	}
}

// cordonJustLifted reports whether a command has lifted the cordon, and the watch has yet to show that.
func (w *world) cordonJustLifted(by *process) bool {
	return w.history.manual && by.sawCordon && time.Since(w.history.uncordonedAt) < inboxDelay
}

func (w *world) checkOrder(by *process, p *pod, hard bool) {
	now := time.Now()
	for _, earlier := range w.running() {
		switch {
		case earlier.tier >= p.tier, p.replacement:
		case !hard && earlier.bare && (by.manual == nil || !by.manual.Force):
		case !hard && by.isAgent() && w.kept(earlier):
		case !hard && earlier.servesVolumes() && w.volumeUserStays(by):
		case w.mayPrecede(p, earlier):
		case !hard && earlier.PerNode() && (by.manual == nil || !by.manual.Daemons):
		case !hard:
			w.fail(2, "%s is stopped while %s runs, with no deadline", p.Name, earlier.Name)
		case w.history.hadNotice && w.onlyShutdown() == nil && (w.host.shutdown != nil || w.cloud.notice == nil || w.history.feedFailed):
			// Whose deadline counts depends on when the agent heard of each.
		case !earlier.Terminating() && w.options.Policy.Budgets != model.Always && w.timeLeft() > 3*time.Second && earlier.tier == model.Apps:
			w.fail(2, "%s is stopped before %s has been asked", p.Name, earlier.Name)
		case earlier.Terminating() && earlier.asked.After(when.Later(w.history.changedAt, w.history.bootedAt).Add(slack)) && !w.history.manual &&
			earlier.tier == model.Apps && w.options.Policy.Budgets != model.Always && earlier.GraceEnds.After(now.Add(slack)):
			w.fail(2, "%s is stopped while %s is within its grace", p.Name, earlier.Name)
		}
	}
}

// mayPrecede reports whether a pod of app-support may go before a workload. One that is kept needs the kubelet
// stopped, and one on a local volume is away until the boot, so what they do not depend on is evicted first.
func (w *world) mayPrecede(support, workload *pod) bool {
	allInPlaceAtOnce := w.kubelet.forAll && w.history.healthyAPI && !w.history.hadNotice
	last := w.kept(workload) && (!support.storage || workload.volume == "") || workload.local && !support.storage
	return last && support.tier == model.AppSupport && !allInPlaceAtOnce
}

// volumeUserStays reports whether a drain with no deadline leaves a pod running that has a volume.
func (w *world) volumeUserStays(by *process) bool {
	return slices.ContainsFunc(w.pods, func(p *pod) bool {
		return !p.gone && p.volume != "" && (by.isAgent() && w.kept(p) || p.bare && (by.manual == nil || !by.manual.Force))
	})
}

// timeLeft is until the shutdown's or the notice's own time, or 0 if neither has one.
func (w *world) timeLeft() time.Duration {
	if s := w.host.shutdown; s != nil {
		return time.Until(s.Deadline)
	}
	return max(0, time.Until(w.history.noticeAt.to))
}

func (w *world) checkOverride(p *pod, hard bool) {
	w.seen["override"] = true
	policy := w.options.Policy.Budgets
	honoursBudget := policy == model.UntilDeadline && !w.kubelet.forAll && (!w.api.onlyNode || p.held)
	switch shutdown := w.onlyShutdown(); {
	case !hard || policy == model.Always && !w.kubelet.forAll:
		w.fail(3, "what holds %s is overridden, though it must always hold", p.Name)
	case !p.overridden:
		w.fail(3, "the override of %s is not recorded", p.Name)
	case honoursBudget && shutdown != nil && time.Until(shutdown.to) > max(p.Grace, time.Second)+shutdown.to.Sub(shutdown.from)/3+slack:
		w.fail(3, "what holds %s is overridden with %s still left", p.Name, time.Until(shutdown.to))
	case honoursBudget && shutdown != nil && p.tier == model.Apps && time.Since(shutdown.from) < (shutdown.to.Sub(shutdown.from)-time.Second)*2/9:
		w.fail(3, "what holds %s is overridden before a third of its tier's time", p.Name)
	}
}

func (w *world) checkRelease() {
	shutdown, now, e := w.host.shutdown, time.Now(), w.history
	deadline := shutdown.Deadline
	if at := e.noticeAt.to; e.hadNotice && w.cloud.notice != nil && !at.IsZero() && at.Before(deadline) && at.After(shutdown.Since.Add(2*time.Second)) &&
		e.healthyAPI && w.host.boots == 1 && !e.operatorInterfered && !e.feedFailed && e.crashedAt.IsZero() && now.After(at) {
		w.fail(1, "the shutdown is held past the time of the notice")
	}
	early := deadline.Sub(now) > time.Second && !e.hadNotice
	w.seen[map[bool]string{true: "release when drained", false: "release at the deadline"}[early]] = true
	for _, p := range w.running() {
		switch {
		case p.stoppedBy == w.agent && w.agent.heardAt.Before(p.asked) && !e.healthyAPI:
			// The API server has been silent since before it granted this grace, so the agent cannot know of it.
		case early && w.memory.granted(p) && p.GraceEnds.After(now.Add(slack)):
			w.fail(2, "the host is let go early, and cuts short the grace that %s was granted", p.Name)
		case early && e.healthyAPI && p.Terminating() && p.GraceEnds.After(now):
			w.fail(2, "the host is let go early, while %s is within its grace", p.Name)
		case p.Terminating() || !e.healthyAPI || e.hadNotice:
		case p.dryRun && !early && w.options.Policy.Settle > 0:
			// settle can leave no time to find out that an eviction had no effect.
		case early, w.options.Policy.Budgets != model.Always && e.crashedAt.Before(shutdown.Since) && w.options.Window > 5*time.Second:
			w.fail(2, "the host is let go, and %s was never asked to stop", p.Name)
		}
	}
}

// checkMarkRequest judges a write as it is sent, by what the agent has been told.
func (w *world) checkMarkRequest(by *process, mark pass.Mark) {
	w.checkHooksAtMark(by, mark)
	if by.isAgent() && w.host.shutdown != nil && mark.From.Marks.Excluded && !mark.To.Excluded {
		w.fail(2, "the load-balancer label is removed while the node is going down")
	}
	if by.manual != nil || !mark.From.Marks.Cordoned || mark.To.Cordoned {
		return
	}
	record, _ := model.ParseRecord(mark.From.Marks.Record)
	recorded := func(kind model.CauseKind) bool {
		return record != nil && slices.ContainsFunc(record.Causes, func(c model.Cause) bool { return c.Kind == kind })
	}
	firstBoot := w.host.boots == 1
	if by.restore {
		if firstBoot && w.firstShutdown() != nil && recorded(model.Shutdown) {
			w.fail(5, "bowout restore uncordons a node that is going down")
		}
		return
	}
	// The first heartbeat after a soft reboot is needed only if the agent can know that there was one.
	rebootDetectable := !w.history.soft || record != nil && record.After == model.Shutdown && !record.Ended.IsZero() &&
		record.Ended.Truncate(time.Second).After(mark.From.Condition("Ready").Heartbeat) && w.history.bootedAt.After(w.history.changedAt)
	switch {
	case w.host.shutdown != nil:
		w.fail(5, "the node is uncordoned while it is going down")
	case firstBoot && w.cloud.notice != nil && w.history.hadNotice && !w.history.operatorInterfered && w.cloud.delivered == w.agent:
		w.fail(5, "the node is uncordoned while a notice stands")
	case w.conditionInDoubt(by, mark, record):
		w.fail(5, "the node is uncordoned on a condition that is Unknown")
	case !w.host.kubeletReported && rebootDetectable:
		w.fail(5, "the node is uncordoned on a Ready status from before the boot")
	}
}

// conditionInDoubt reports whether a write lets go of a condition that was bad, and has not been good since.
func (w *world) conditionInDoubt(by *process, mark pass.Mark, record *model.Record) bool {
	raised := record != nil && slices.ContainsFunc(record.Causes, func(c model.Cause) bool {
		// An uncordon that failed while the condition was good is rightly sent again.
		return c.Kind == model.Condition && (w.history.healthyAPI || when.Later(w.history.conditionGoodAt, by.sawGoodAt).Before(c.Since))
	})
	// A dead agent's write can land after the next one has read the Node, which then takes over nothing.
	return raised && !w.hooks.undoDrain() && !w.history.operatorInterfered && w.history.crashedAt.IsZero() && mark.From.Condition("KernelDeadlock").Status == "Unknown"
}

// checkMarks judges a write as it takes effect.
func (w *world) checkMarks(to model.Marks) {
	if w.node.racedCordon && !to.Cordoned {
		w.node.foreignCordon = false
	}
	switch n := w.node; {
	case n.foreignCordon && !to.Cordoned:
		w.fail(4, "someone else's cordon is lifted")
	case !to.Excluded && to.OtherExclude != n.foreignValue:
		w.fail(4, "the load-balancer label does not get its value back")
	case n.foreignLabel && !to.Excluded:
		w.fail(4, "someone else's load-balancer label is removed")
	case n.Held && n.Marks.Cordoned && !to.Cordoned:
		w.fail(4, "a held node is uncordoned")
	}
}

func (w *world) checkBackInService() {
	n := w.node
	if want := (model.Marks{Cordoned: n.foreignCordon, Excluded: n.foreignLabel, OtherExclude: n.foreignValue}); n.Marks != want {
		w.fail(5, "the node is left with %+v", n.Marks)
	}
	if w.kubelet.stopped || w.kubelet.pause != nil {
		w.fail(5, "the kubelet is left stopped or paused")
	}
	w.see("kubelet handed back with no boot", w.seen["kubelet handed back"] && w.host.boots == 1)
	if n.Turn.HasSlot() {
		w.fail(5, "the node still holds its slot")
	}
	for _, p := range w.pods {
		if p.clearable && w.options.ClearDeadPods && !p.gone {
			w.fail(5, "the dead pod %s was never cleared", p.Name)
		}
		if p.PerNode() && p.gone && !p.replaced {
			w.fail(5, "%s has not come back", p.Name)
		}
	}
}
