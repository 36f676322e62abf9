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
type Drainer struct {
	options Options
	pods    podSet
	kubelet kubelet
	pause   pause
	// run is nil unless there is a cause.
	run *run
	// last is the drain before that, or nil.
	last *pass.DrainStatus
	// remembered are the graces that the host was last asked to keep.
	remembered []pass.Grant
	// lookUps holds the UIDs of the pods, present or gone, whose volumes are being looked up.
	lookUps map[string]bool
}

// New returns a Drainer that knows no pods.
func New(options Options) *Drainer {
	return &Drainer{options: options, lookUps: map[string]bool{}, pods: podSet{byUID: map[string]*pod{}, evicted: map[string]time.Time{}}}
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
		if pod := d.pods.byUID[e.Stop.UID]; pod != nil {
			d.answered(p, pod, e)
		}
	case pass.PodWritten:
		if pod := d.pods.byUID[e.Write.UID]; pod != nil {
			d.podWritten(p, pod, e)
		}
	case pass.VolumesResolved:
		d.resolved(e)
	case pass.BudgetSeen:
		if d.run != nil {
			d.run.budgets.see(e, d.pods.live)
		}
	case pass.NodesCounted:
		if d.run != nil {
			d.run.count = map[bool]nodeCount{true: onlyNode, false: perhapsMoreNodes}[e.Only]
		}
	case pass.ServicesFound:
		d.foundServices(p, e)
	case pass.EndpointReady:
		d.pause.endpointReady(p, e)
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
		d.kubelet.held, d.kubelet.recalledAll = true, e.All
	case pass.TookOver:
		d.tookOver(p, e)
	case pass.KubeletPaused:
		d.pause.began(p, e)
	case pass.KubeletResumed:
		d.pause.resumed(p, e)
	case pass.HandedBack:
		d.kubelet.handedBack(p, e)
	case pass.StoppedInPlace:
		delete(d.kubelet.reruns, e.UID)
		if pod := d.pods.byUID[e.UID]; pod != nil {
			d.stoppedInPlace(p, pod, e)
		}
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
	d.kubelet.handBack(p, r, demand)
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
		HasDrain: true, Fresh: fresh, Deadline: r.deadline, Outcome: r.outcome, Ended: r.ended, PerNode: r.perNode, Pods: d.pods.facts,
		AwaitsShutdown: r.awaitsShutdown, Hooks: d.hooksDue(p, in), Reported: reported,
		Offline: d.kubelet.held && r.takeover.offline || d.kubelet.asking && r.takeover.costs.API,
	}
}

// Stop sends the requests that the pods which are due need now, as far as the marks allow.
func (d *Drainer) Stop(p *pass.Pass, demand pass.Demand, view pass.View, marks pass.Marks) {
	in := input{demand: demand, view: view, marks: marks}
	r := d.run
	if r != nil {
		// A power cut has no time for it, and from the unit's stop systemd would start nothing to end a pause.
		r.noHandover = r.noHandover || demand.PowerCut || demand.Bypass || d.pause.leftToSystemd(p)
	}
	d.pause.follow(p, r, d.pods.live)
	if r != nil && !r.suspended {
		d.stopDue(p, in)
	}
	d.rememberGraces(p)
	d.rememberPods(p)
	d.lookUpVolumes(p, in)
}

// Released records when the host was let go, if it has been.
func (d *Drainer) Released(demand pass.Demand) {
	if d.run != nil {
		d.run.released = demand.Released
	}
}
