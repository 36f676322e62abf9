package drain

import (
	"cmp"
	"slices"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/sorting"
)

// Describe adds the drain to a status, and the phase that it implies.
func (d *Drainer) Describe(status *pass.Status, marks pass.Marks) {
	status.Settled = status.Settled && d.handover.state == unpaused // a command must not exit before that
	r := d.run
	if r == nil {
		if !d.lastIsBlank {
			status.Drain = d.last
		}
		return
	}
	status.Drain, status.Refused = d.status(), status.Refused || d.evictor.forbidden
	if d.earlierReportStands() {
		status.Drain = nil
	}
	if r.suspended {
		return
	}
	status.Phase, status.Waiting = pass.PhaseDraining, cmp.Or(r.waiting, r.requestsWaiting)
	if r.outcome != "" {
		status.Phase = pass.PhaseDrained
	} else if !marks.Cordoned && marks.Problem.Code != "" {
		status.Waiting = "the cordon: " + marks.Problem.String()
	}
}

// turnWaitsFor completes "waiting for ..." in a turn's drain, for those who see only the Node. It names one pod.
func (d *Drainer) turnWaitsFor(marks pass.Marks) string {
	r := d.run
	blocked := slices.IndexFunc(r.planned, func(pod due) bool { return pod.status.Blocker != "" })
	stopping := slices.IndexFunc(r.planned, func(pod due) bool { return pod.entry.Verdict == model.Wait })
	switch {
	case !r.situation.Reboot || r.outcome != "":
		return ""
	case !marks.Cordoned && marks.Problem.Code != "":
		return "the cordon: " + marks.Problem.String()
	case blocked >= 0:
		return "the pod " + r.planned[blocked].ID() + ": " + r.planned[blocked].status.Blocker
	case r.waiting != "" || len(r.planned) == 0:
		return r.waiting
	case stopping >= 0:
		return "the pod " + r.planned[stopping].ID() + " to exit"
	}
	return "the pod " + r.planned[0].ID() + " to be evicted"
}

// earlierReportStands reports whether an earlier process finished this drain, and this one does not yet know which pods remain.
func (d *Drainer) earlierReportStands() bool {
	r := d.run
	return r.resumed && r.outcome != "" && !r.hard() && d.pods.changedAt.IsZero()
}

// reportedOutcome is the run's outcome as reports and the record have it.
func (d *Drainer) reportedOutcome() pass.Outcome {
	if d.run.outcome == pass.OutcomeDrained && (d.hasUnconfirmed() || len(d.run.volumes) > 0) {
		return pass.OutcomeUnconfirmed
	}
	return d.run.outcome
}

// status describes the run, and shares nothing that later changes.
func (d *Drainer) status() *pass.DrainStatus {
	r := d.run
	status := &pass.DrainStatus{
		Started: r.started, Resumed: r.resumed, Causes: slices.Clone(r.causes), Deadline: r.deadline,
		Ended: r.ended, Outcome: d.reportedOutcome(), Released: r.released, InPlace: d.takeover.inPlace(), Volumes: r.volumes,
		Pods: make([]pass.PodStatus, 0, len(d.pods.live)+len(d.pods.exited)),
	}
	for _, pod := range d.pods.live {
		// A static pod that is stopped in place is listed as itself, and not as its mirror.
		mirror := pod.Mirror() && (status.InPlace != "" || pod.ServiceProxy() && !r.proxyStopped.IsZero())
		if pod.status.Verdict != "" && pod.state != gone && !mirror {
			status.Pods = append(status.Pods, pod.status)
		}
	}
	for _, pod := range d.pods.exited {
		status.Pods = append(status.Pods, pod.status)
	}
	sorting.By(status.Pods, func(a, b pass.PodStatus) int {
		return cmp.Or(cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	return status
}
