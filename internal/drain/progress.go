package drain

import (
	"fmt"
	"slices"

	"bowout/agent/plan"
	"bowout/internal/pass"
	"bowout/internal/words"
)

// due is a pod whose turn has come, with its plan.
type due struct {
	*pod
	entry *plan.Entry
	// hard is true under a hard deadline.
	hard bool
}

// plan runs the planner, takes in what it says, and notes the pods whose turn has come.
func (d *Drainer) plan(p *pass.Pass, in input) {
	r := d.run
	r.due = nil
	if r.outcome == pass.OutcomeDeadline || r.outcome == pass.OutcomeUnreachable || !in.demand.Released.IsZero() {
		return
	}
	d.markReplacements(in)
	r.situation = d.situation(in)
	made := plan.Make(d.pods.facts, d.options.Policy, r.situation, p.Now)
	p.WakeAt(made.Next)
	pods := d.takeVerdicts(p, made)
	d.conclude(p, in, made.Drained)
	if r.outcome != "" {
		return
	}
	r.due = pods
	r.openTiers(p, made)
	r.listPerNode(made)
	if made.Waiting != r.waiting && made.Waiting != "" {
		p.Tell(pass.NoteWaiting, "waiting for %s", made.Waiting)
	}
	r.waiting = made.Waiting
}

// situation is what the planner must know of the run.
func (d *Drainer) situation(in input) plan.Drain {
	r, demand := d.run, in.demand
	return plan.Drain{
		Node: in.view.Name, Object: in.view.Node, ControlPlane: in.view.ControlPlane, OnlyNode: r.onlyNode,
		Start: r.start, Deadline: r.deadline, DownSince: demand.DownSince, Opened: r.opened,
		Daemons: demand.Daemons, DaemonsLate: demand.DaemonsLate, KubeletShutdown: demand.KubeletShutdown,
		Force: demand.Force, Blind: demand.Blind,
		VolumesBusy: !demand.Blind && len(d.busyVolumes(in.view)) > 0,
	}
}

// takeVerdicts copies the plan into each pod's status, and returns the pods whose turn has come.
func (d *Drainer) takeVerdicts(p *pass.Pass, made plan.Plan) []due {
	var pods []due
	for i := range made.Entries {
		entry, pod := &made.Entries[i], d.pods.live[i]
		late := d.run.finished && !pod.inDrain() && entry.Unasked()
		pod.takeVerdict(entry)
		if late {
			pod.status.Late = true
			pod.tell(p, pass.NoteLate, "is late: the drain had finished without it, and it is stopped now")
		}
		switch {
		case entry.Verdict == plan.Unconfirmed:
			pod.toUnconfirmed(p)
		case entry.Verdict == plan.Leave:
			pod.status.Blocker = ""
		case entry.Unasked() && made.Stages[entry.Tier].Open:
			pods = append(pods, due{pod, entry, d.run.hard()})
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
	if first || status.Asked.IsZero() {
		status.UID, status.Namespace, status.Name = pod.UID, pod.Namespace, pod.Name
		status.Tier, status.Verdict, status.Reason = entry.Tier, entry.Verdict, entry.Reason
		status.Remains = entry.Kept || pod.Replacement && !pod.PerNode()
	}
}

func (r *run) openTiers(p *pass.Pass, made plan.Plan) {
	for tier := range plan.TierCount {
		stage := made.Stages[tier]
		if !stage.Open || !r.opened[tier].Start.IsZero() {
			continue
		}
		r.opened[tier] = stage.Window
		text := fmt.Sprintf("stopping tier %s: %s", tier, words.Count(stage.Pending, "pod"))
		if r.hard() {
			text += fmt.Sprintf(", within %s", words.Brief(stage.End.Sub(p.Now)))
		}
		p.Tell(pass.NoteTier, "%s", text)
	}
}

// listPerNode names the per-node workloads once the first of their pods is due. That is what asks for the seal.
func (r *run) listPerNode(made plan.Plan) {
	if r.perNode != nil || !slices.ContainsFunc(r.due, func(pod due) bool { return pod.PerNode() }) {
		return
	}
	for _, entry := range made.Entries {
		if entry.Pod.PerNode() && entry.Verdict != plan.Leave {
			r.perNode = append(r.perNode, pass.WorkloadOf(entry.Pod))
		}
	}
}
