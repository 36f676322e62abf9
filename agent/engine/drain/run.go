package drain

import (
	"fmt"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
	"bowout/agent/when"
)

// run is one emptying of the node. It lasts while it has causes, and its
// deadline only tightens: where that would have to loosen, a new run begins.
type run struct {
	started time.Time
	causes  []model.Cause
	// signal is the start of the shutdown that has joined the run, if one has.
	signal time.Time
	// start is when deadline was set. Both are zero with no hard deadline.
	start, deadline time.Time
	opened          [model.TierCount]plan.Window
	// suspended is true while the causes only keep the cordon, so that a condition which flaps has one drain.
	suspended bool
	// resumed is true if an earlier process may have evicted pods.
	resumed bool
	// cordonedBefore is true if the node had been drained when this run began.
	cordonedBefore bool
	// cordonWaived is true once a working API server has been too slow with the cordon.
	cordonWaived bool
	count        nodeCount
	perNode      []model.Workload
	needsSeal    bool

	balancer balancer
	// proxyStopped is when the service proxy was seen to have stopped.
	proxyStopped time.Time

	// volumes names the volumes that the run did not see unmounted, once it has ended.
	volumes []string
	// volumesBusy is true while stopped pods have volumes in use, waited for or not.
	volumesBusy bool

	// situation and the rest are what the planner was told, and said, in this pass.
	// planned are the pods that are still to stop, and due those of them whose turn has come.
	situation      plan.Drain
	gates          plan.GateFacts
	planned, due   []due
	awaitsShutdown bool
	// waiting is what a gate holds a tier or the end for, and requestsWaiting what one holds a request for.
	waiting, requestsWaiting string

	outcome pass.Outcome
	// finished is true once an outcome has been told. It stays true while late pods are stopped.
	finished        bool
	ended, released time.Time
}

// nodeCount is what is known of whether the cluster has other nodes.
type nodeCount int

const (
	uncounted nodeCount = iota
	counting
	onlyNode
	// perhapsMoreNodes is also the answer to credentials that cannot see.
	perhapsMoreNodes
)

func (r *run) countNodes(p *pass.Pass) {
	if r.count == uncounted {
		r.count = counting
		p.Do(pass.CountNodes{})
	}
}

// balancerTimeout is how long from the question the end of a drain waits to hear of a load balancer.
const balancerTimeout = 2 * time.Second

// balancer is what is known of whether the cluster has a Service of type LoadBalancer.
type balancer struct {
	found bool
	// askedAt is when the last question was sent, and answerBy is zero once it has an answer.
	askedAt, answerBy time.Time
	failed            bool
}

// findBalancer asks once, and again after an outage that may have cost the answer.
func (r *run) findBalancer(p *pass.Pass, view pass.View) {
	b := &r.balancer
	if unanswered := b.failed || !b.answerBy.IsZero(); b.askedAt.IsZero() || unanswered && view.Regained.After(b.askedAt) {
		*b = balancer{askedAt: p.Now, answerBy: p.Now.Add(balancerTimeout)}
		p.Do(pass.FindBalancer{})
	}
}

func (r *run) foundBalancer(p *pass.Pass, e pass.BalancerFound) {
	r.balancer = balancer{found: e.Found, askedAt: r.balancer.askedAt, failed: e.Failure != ""}
	if e.Failure != "" {
		p.Tell(pass.NoteCause, "no load balancer is waited for: %s", e.Failure)
	}
}

func (r *run) hard() bool { return !r.deadline.IsZero() }

func (r *run) release() time.Time { return r.deadline.Add(-model.ReleaseMargin) }

// serves reports whether the run can go on for a demand.
func (r *run) serves(demand pass.Demand) bool {
	if !r.signal.IsZero() {
		// The same shutdown's start can move back, when an earlier process's record is read.
		return !demand.Signal.IsZero() && !demand.Signal.After(r.signal)
	}
	sameSort := r.hard() == !demand.Deadline.IsZero()
	return len(demand.Active)+len(demand.Passive) > 0 && sameSort && !demand.Deadline.After(r.deadline)
}

// follow begins, tightens or ends the run as the causes change. It reports whether one began, or a shutdown joined it.
func (d *Drainer) follow(p *pass.Pass, in input) (fresh bool) {
	demand := in.demand
	if d.run != nil && !d.run.serves(demand) {
		d.end(p, in.view)
	}
	if d.run != nil {
		d.run.suspended = len(demand.Active) == 0
	}
	if len(demand.Active) == 0 {
		return false
	}
	if d.run == nil {
		d.begin(p, in)
		fresh = true
	}
	r := d.run
	// A notice may have begun the run long before its shutdown comes.
	fresh = fresh || r.signal.IsZero() && !demand.Signal.IsZero()
	r.signal = demand.Signal
	if demand.Deadline.Before(r.deadline) {
		// The shares of the old deadline mean nothing now.
		r.start, r.deadline, r.opened = p.Now, demand.Deadline, [model.TierCount]plan.Window{}
		p.Tell(pass.NoteCause, "the deadline is now %s away", text.Brief(r.deadline.Sub(p.Now)))
	}
	for _, cause := range demand.Active {
		if !model.HasCause(r.causes, cause) {
			r.causes = append(r.causes, cause)
		}
	}
	d.resume(in) // a shutdown can begin the run before the Node has been read
	return fresh
}

// mayResume reports whether the run could be one that an earlier process began.
func (d *Drainer) mayResume() bool { return d.last == nil && !d.options.Command }

func (d *Drainer) aroseSinceLastRun(cause model.Cause) bool {
	return d.last != nil && cause.Since.After(d.last.Started) && !model.HasCause(d.last.Causes, cause)
}

func (d *Drainer) begin(p *pass.Pass, in input) {
	demand := in.demand
	r := &run{started: p.Now, deadline: demand.Deadline, causes: slices.Clone(demand.Active), cordonedBefore: in.view.Record != nil}
	d.run = r
	for _, cause := range r.causes {
		// A run starts when its cause did, so that a process which takes over from a dead one finds the same report.
		setsDeadline := cause.Deadline.Equal(r.deadline)
		if setsDeadline && (d.mayResume() || d.aroseSinceLastRun(cause)) {
			r.started = when.Earlier(r.started, cause.Since)
		}
	}
	message := "draining for " + model.DescribeCauses(r.causes) + ", with no deadline"
	if r.hard() {
		r.start = r.started
		message = fmt.Sprintf("draining for %s, with %s until the deadline", model.DescribeCauses(r.causes), text.Brief(r.deadline.Sub(p.Now)))
	}
	d.resume(in)
	if record := in.view.Record; r.resumed && !r.hard() && record.Deadline.IsZero() && !record.Ended.IsZero() {
		// With no deadline, only a drained node ends a drain. The earlier process has told of the start and the finish,
		// and any pod that is here now is late.
		r.finished, r.outcome, r.ended = true, pass.OutcomeDrained, record.Ended
		p.Tell(pass.NoteCause, "the drain for %s had already finished", model.DescribeCauses(r.causes))
		return
	}
	p.Add(pass.Note{Kind: pass.NoteStarted, Text: message, Drain: d.status()})
	if demand.KubeletShutdown {
		p.Warn(pass.NoteCause, problem.Warn(problem.KubeletShutdown,
			"the kubelet's own graceful shutdown is on: workloads are evicted at once, and their order is not assured", ""))
	}
}

// resume recognises a record that this process did not write as that of the same drain.
func (d *Drainer) resume(in input) {
	r, record := d.run, in.view.Record
	if !d.mayResume() || in.marks.Tried || record == nil {
		return
	}
	causes := slices.Concat(in.demand.Active, in.demand.Passive)
	r.cordonedBefore = true
	for _, old := range record.Causes {
		cause, ok := model.FindCause(causes, old)
		if ok && cause.Since.Sub(old.Since).Abs() < time.Second && model.TakesHostDown(old) == r.hard() {
			r.resumed, r.started = true, when.Earlier(r.started, cause.Since)
		}
	}
}

func (d *Drainer) end(p *pass.Pass, view pass.View) {
	r := d.run
	if r.outcome == "" {
		d.finish(p, pass.OutcomeCancelled, fmt.Sprintf("the drain for %s stopped after %s", model.DescribeCauses(r.causes), text.Brief(p.Now.Sub(r.started))), view)
	}
	d.lastIsBlank = d.earlierReportStands()
	d.last, d.run = d.status(), nil
	d.evictor.endRun(p)
	d.handover.endRun()
	d.takeover.endRun(p)
	d.pods.forgetDrain()
}
