package drain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/text"
	"bowout/agent/when"
)

// due is a pod that is still to stop, with its plan.
type due struct {
	*pod
	entry *plan.Entry
	// hard is true under a hard deadline.
	hard bool
	// dryRun is true if its eviction may only be a dry run, since the real one belongs in a pause.
	dryRun bool
}

// byAPI reports whether the pod is to be evicted or deleted.
func (pod due) byAPI() bool {
	return !pod.objectless && (pod.entry.Method == model.Eviction || pod.entry.Method == model.Deletion)
}

// plan runs the planner, takes in what it says, and notes the pods whose turn has come.
func (d *Drainer) plan(p *pass.Pass, in input, fresh bool) {
	r := d.run
	r.due, r.planned, r.awaitsShutdown = nil, nil, false
	if r.outcome == pass.OutcomeDeadline || r.outcome == pass.OutcomeUnreachable || !in.demand.Released.IsZero() {
		return
	}
	if d.options.Policy.AutoMinHold && !in.demand.DownSince.IsZero() && !in.demand.PowerCut {
		r.findBalancer(p, in.view)
	}
	if d.takeover.takeOverIfNeeded(p, in, fresh) {
		d.conclude(p, in, false)
		return
	}
	d.pods.showHost(in.view.Name, d.takeover.kubeletStopped())
	d.takeover.giveUpOnVolumes(in.view)
	d.markReplacements(in)
	d.evictor.markUndeletable(p, d.takeover.kubeletStopped())
	d.noteProxyStop(p)
	r.situation = d.situation(p, in)
	made := plan.Make(d.pods.facts, d.options.Policy, r.situation, p.Now)
	p.WakeAt(made.Next)
	r.gates = made.Gates
	planned := d.takeVerdicts(p, made)
	d.conclude(p, in, made.Drained)
	if r.outcome != "" {
		return
	}
	r.planned, r.awaitsShutdown = planned, made.AwaitsShutdown
	for _, pod := range planned {
		if pod.entry.Unasked() && made.Stages[pod.entry.Tier].Open && !pod.entry.Queued {
			r.due = append(r.due, pod)
		}
	}
	r.openTiers(p, made)
	d.listPerNode(made)
	d.takeover.follow(p, in)
	if made.AwaitsExits {
		d.takeover.takeOverOnExit(p, in)
	}
	if made.Waiting != r.waiting && made.Waiting != "" {
		p.Tell(pass.NoteWaiting, "waiting for %s", made.Waiting)
	}
	r.waiting = made.Waiting
}

func (d *Drainer) noteProxyStop(p *pass.Pass) {
	stopped := func(pod *pod) bool {
		return pod.ServiceProxy() && pod.inDrain() && (pod.state == unconfirmed || pod.state.ended())
	}
	if r := d.run; r.gates.ProxyGoesFirst && (slices.ContainsFunc(d.pods.live, stopped) || slices.ContainsFunc(d.pods.exited, stopped)) {
		r.proxyStopped = cmp.Or(r.proxyStopped, p.Now)
	}
	// A unit that holds the runtime, as k3s's does, holds the service proxy too unless that is a pod.
	if t := d.takeover; t.kubeletStopped() && t.costs.Hooks && d.run.proxyStopped.IsZero() && !slices.ContainsFunc(d.pods.live, (*pod).ServiceProxy) {
		d.run.proxyStopped = t.since
	}
}

// situation is what the planner must know of the run.
func (d *Drainer) situation(p *pass.Pass, in input) plan.Drain {
	r, t, demand := d.run, d.takeover, in.demand
	situation := plan.Drain{
		Node: in.view.Name, Object: in.view.Node, ControlPlane: in.view.ControlPlane, OnlyNode: r.count == onlyNode,
		Start: r.start, Deadline: r.deadline, DownSince: demand.DownSince, Opened: r.opened, ProxyStopped: r.proxyStopped,
		Balanced: r.balancer.found, BalancerAnswerBy: r.balancer.answerBy, ChecksKubelet: in.view.Node.ChecksKubelet(),
		Daemons: demand.Daemons, DaemonsLate: demand.DaemonsLate, KubeletShutdown: demand.KubeletShutdown,
		Force: demand.Force, Blind: demand.Blind, PowerCut: demand.PowerCut, Hooks: in.hooks.AwaitedHooks,
		KubeletAvailableAt: t.since, ResumedAt: d.handover.endsAt(),
		VolumesBusy: d.awaitVolumes(p, in),
		Shutdown:    !r.signal.IsZero(), Reboot: slices.ContainsFunc(demand.Active, model.EndsInReboot), Manual: d.options.Command,
		InPlace: t.inPlace(), NoWay: t.rest == takeoverFailed, Costs: t.costs, KubeletStopped: t.kubeletStopped(), NoAPI: t.offline,
	}
	if silentSince := in.view.SilentSince; situation.InPlace != "" && !silentSince.IsZero() {
		tooSlow := p.DueOrWake(when.Later(silentSince, r.signal).Add(answerTimeout))
		situation.NoAPI = t.offline || tooSlow
	}
	if situation.MayStopKubelet(d.options.Policy) {
		// A pod that was overdue before the run may be running under a kubelet that hangs.
		situation.KubeletAvailableAt = when.Later(situation.KubeletAvailableAt, r.start)
	}
	if stuck := d.pods.withMounts(mountsStuck); len(stuck) > 0 {
		situation.StillMounted = stuck[0]
	}
	if demand.PowerCut || situation.InPlace != "" && !in.marks.Cordoned && (t.why == plan.WhyLost || in.view.Lost.Code != "") {
		situation.DownSince = time.Time{} // no load balancer has been told, so there is none to wait for
	}
	return situation
}

// takeVerdicts copies the plan into each pod's status, and returns the pods that are still to stop.
func (d *Drainer) takeVerdicts(p *pass.Pass, made plan.Plan) []due {
	var pods []due
	for i := range made.Entries {
		entry, pod := &made.Entries[i], d.pods.live[i]
		late := d.run.finished && !pod.inDrain() && entry.Unasked() && !entry.Remains
		pod.takeVerdict(entry)
		if !entry.Movable {
			pod.dropMove() // the runtime's account of it was a guess
		}
		if late {
			pod.status.Late = true
			pod.tell(p, pass.NoteLate, "is late: the drain had finished without it, and it is stopped now")
		}
		switch entry.Verdict {
		case model.Unconfirmed:
			if d.run.situation.Reboot && pod.state == stopping {
				p.WakeAt(p.Now.Add(time.Millisecond)) // its volumes are no longer waited for
			}
			pod.toUnconfirmed(p)
		case model.Leave:
			pod.status.Blocker = ""
		default:
			pods = append(pods, due{pod: pod, entry: entry, hard: d.run.hard()})
		}
	}
	return pods
}

// takeVerdict keeps the verdict from when the pod was last still to be asked.
func (pod *pod) takeVerdict(entry *plan.Entry) {
	status := &pod.status
	first := status.Verdict == ""
	if first && pod.Terminating() {
		status.Asked, status.Grace = pod.GraceEnds.Add(-pod.Granted), pod.Granted
	}
	pod.takeExit()
	if !pod.inDrain() || status.Asked.IsZero() {
		status.UID, status.Namespace, status.Name = pod.UID, pod.Namespace, pod.Name
		status.Tier, status.Verdict, status.Reason = entry.Tier, entry.Verdict, entry.Reason
		status.Remains = entry.Remains || pod.Replacement && !pod.PerNode()
	}
}

func (r *run) openTiers(p *pass.Pass, made plan.Plan) {
	for tier := range model.TierCount {
		stage := made.Stages[tier]
		if !stage.Open || !r.opened[tier].Start.IsZero() {
			continue
		}
		r.opened[tier] = stage.Window
		message := fmt.Sprintf("stopping tier %s: %s", tier, text.Count(stage.Pending, "pod"))
		if r.hard() {
			message += fmt.Sprintf(", within %s", text.Brief(stage.End.Sub(p.Now)))
		}
		p.Tell(pass.NoteTier, "%s", message)
	}
}

// listPerNode names the per-node workloads once the first of their pods is due to be evicted.
//
// A stopped kubelet needs no seal, which would leave the replacements in the scheduler's back-off for seconds after the boot.
func (d *Drainer) listPerNode(made plan.Plan) {
	r := d.run
	evicted := func(pod due) bool { return pod.PerNode() && pod.byAPI() }
	underKubelet := func(pod due) bool { return evicted(pod) && !pod.entry.StopsKubelet && !r.situation.KubeletStopped }
	r.needsSeal = r.needsSeal || slices.ContainsFunc(r.due, underKubelet)
	if r.perNode != nil || !slices.ContainsFunc(r.due, evicted) {
		return
	}
	for _, entry := range made.Entries {
		if entry.Pod.PerNode() && entry.Verdict != model.Leave {
			workload := model.ControllerOf(entry.Pod)
			workload.Critical = entry.Tier >= model.NodeCritical && workload.Kind == "DaemonSet"
			r.perNode = append(r.perNode, workload)
		}
	}
}

// hooksDue says which points for hooks the run has reached, going by the last plan.
func (d *Drainer) hooksDue(p *pass.Pass, in input) pass.HooksDue {
	r, holds := d.run, in.hooks
	times := r.gates.HookTimes
	planned := !holds.Listing && (!r.hard() || !times.BeforeBy.IsZero())
	if !planned || holds.Before == "" && holds.Drained == "" {
		return pass.HooksDue{}
	}
	inPlace := d.takeover.needsNoAPI()
	// Hooks need no API server, so a shutdown does not spend their time on a cordon that may never come.
	cordonOverdue := p.DueOrWake(r.start.Add(r.cordonTimeout()))
	return pass.HooksDue{
		Before:   in.marks.Cordoned || inPlace || r.hard() && cordonOverdue,
		Drained:  times.WorkloadsOver && (inPlace || in.view.Listed && d.awaitCordon(p, in)),
		BeforeBy: times.BeforeBy, DrainedBy: times.DrainedBy,
	}
}
