// Package drain owns the pods on the node, and each one's way to a stop. It is
// told what is demanded, has the planner say what is due, and asks for the
// evictions, deletes and stops in place. It decides no cause, and writes nothing to the Node.
package drain

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
)

// Options are the settings of a Drainer.
type Options struct {
	Policy plan.Policy
	// Command is true for a command, whose drain never continues an earlier process's.
	Command bool
}

// Drainer empties the node whenever that is demanded. A pass calls Plan and then Stop.
//
// It owns the run, and what the planner says of each pod. Three mechanisms do the stopping, each with
// state of its own, in files that bear its name: the evictor, the handover and the takeover.
type Drainer struct {
	*shared
	evictor  *evictor
	handover *handover
	takeover *takeover
	// last is the drain before the present one, or nil.
	last *pass.DrainStatus
	// lastIsBlank is true if that has no pods, since an earlier process ran it and they were never listed.
	lastIsBlank bool
	// remembered are the graces that the host was last asked to keep.
	remembered []pass.Grant
	// lookUps holds the UIDs of the pods, present or gone, whose volumes are being looked up.
	lookUps map[string]bool
}

// shared is what every mechanism goes by.
type shared struct {
	options Options
	pods    podSet
	// run is nil unless there is a cause.
	run *run
}

// New returns a Drainer that knows no pods.
func New(options Options) *Drainer {
	s := &shared{options: options, pods: podSet{byUID: map[string]*pod{}, evicted: map[string]time.Time{}}}
	h := &handover{shared: s}
	return &Drainer{shared: s, evictor: &evictor{shared: s, handover: h}, handover: h, takeover: &takeover{shared: s, handover: h}, lookUps: map[string]bool{}}
}

// input is what the other parts say in one pass.
type input struct {
	demand pass.Demand
	view   pass.View
	marks  pass.Marks
	// hooks is set only for Plan.
	hooks pass.HookHolds
}

// Apply takes in an event.
func (d *Drainer) Apply(p *pass.Pass, event pass.Event) {
	switch e := event.(type) {
	case pass.PodsListed:
		d.pods.list(p, e.Pods)
		for _, seen := range e.Pods {
			d.pods.byUID[seen.UID].failInterruptedJob(p)
		}
	case pass.PodSeen:
		d.pods.see(p, e.Pod, false)
		d.pods.byUID[e.Pod.UID].failInterruptedJob(p)
	case pass.PodGone:
		if pod := d.pods.byUID[e.UID]; pod != nil {
			d.pods.remove(p, pod)
		}
	case pass.Answered:
		switch pod := d.pods.byUID[e.Stop.UID]; {
		case pod == nil:
		case pod.host.move == moveUnderWay && !e.Stop.Confirm:
			pod.moved(p, e.Answer)
		default:
			d.evictor.answered(p, pod, e)
		}
	case pass.PodWritten:
		if pod := d.pods.byUID[e.Write.UID]; pod != nil {
			d.takeover.podWritten(p, pod, e)
		}
	case pass.VolumesResolved:
		d.resolved(e)
	case pass.BudgetSeen:
		if d.run != nil {
			d.evictor.budgets.see(e, d.pods.live)
		}
	case pass.NodesCounted:
		if d.run != nil {
			d.run.count = map[bool]nodeCount{true: onlyNode, false: perhapsMoreNodes}[e.Only]
		}
	case pass.ServicesFound:
		d.handover.foundServices(p, e)
	case pass.EndpointsSeen:
		d.handover.seeEndpoints(p, e)
	case pass.BalancerFound:
		if d.run != nil {
			d.run.foundBalancer(p, e)
		}
	case pass.Surged:
		if pod := d.pods.byUID[e.Surge.UID]; pod != nil && !e.Surge.Undo {
			pod.surged(p, e.Answer)
		}
	default:
		d.applyFromHost(p, event)
	}
}

func (d *Drainer) applyFromHost(p *pass.Pass, event pass.Event) {
	switch e := event.(type) {
	case pass.GracesRecalled:
		d.pods.recall(e.Grants)
	case pass.PodsRecalled:
		d.pods.recallPods(e.Pods)
	case pass.TakeOverRecalled:
		d.takeover.recall(e)
	case pass.PodsStopped:
		d.pods.seeStopped(p, e.UIDs)
	case pass.TookOver:
		d.takeover.tookOver(p, e)
	case pass.KubeletPaused:
		d.handover.began(p, e)
	case pass.ContainerExited:
		d.handover.seeExit(e)
	case pass.KubeletResumed:
		d.handover.resumed(p, e)
	case pass.HandedBack:
		d.takeover.kubelet.handedBack(p, e)
		d.pods.doubtRecalled()
	case pass.StoppedInPlace:
		d.takeover.stoppedInPlace(p, e)
	case pass.Unmounted:
		if pod := d.pods.byUID[e.UID]; pod != nil {
			pod.unmounted(p, e)
		}
	}
}

// Plan begins, tightens or ends the drain as demanded, and works out which pods are due.
func (d *Drainer) Plan(p *pass.Pass, demand pass.Demand, hooks pass.HookHolds, view pass.View, marks pass.Marks) pass.Progress {
	in := input{demand, view, marks, hooks}
	d.pods.compact()
	fresh := d.follow(p, in)
	r := d.run
	d.takeover.handBack(p, demand)
	if r == nil || r.suspended {
		return pass.Progress{Pods: d.pods.facts}
	}
	if hooks.Listing {
		r.due, r.planned = nil, nil // The list takes less time than the cordon, which does not wait for it.
	} else {
		d.plan(p, in, fresh)
	}
	reported := d.reportedOutcome()
	if d.earlierReportStands() && view.Record != nil {
		reported = view.Record.Outcome
	}
	return pass.Progress{
		HasDrain: true, Fresh: fresh, Deadline: r.deadline, Outcome: r.outcome, Ended: r.ended, PerNode: r.perNode, NeedsSeal: r.needsSeal,
		Pods: d.pods.facts, AwaitsShutdown: r.awaitsShutdown, Hooks: d.hooksDue(p, in), Reported: reported,
		Offline: d.takeover.cutsConnection(), Waiting: d.turnWaitsFor(marks),
	}
}

// Stop sends the requests that the pods which are due need now, as far as the marks allow.
func (d *Drainer) Stop(p *pass.Pass, demand pass.Demand, view pass.View, marks pass.Marks) {
	in := input{demand: demand, view: view, marks: marks}
	d.handover.follow(p, demand, d.takeover.kubeletStopped())
	if d.run != nil && !d.run.suspended {
		d.stopDue(p, in)
	}
	d.rememberGraces(p)
	d.rememberPods(p)
	d.lookUpVolumes(p, in)
}

// Released records when the host was let go, if it has been.
func (d *Drainer) Released(at time.Time) {
	if d.run != nil {
		d.run.released = at
	}
}
