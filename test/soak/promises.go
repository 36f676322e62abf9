package main

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// verdict judges a round that has ended.
type verdict struct {
	*round

	// seen is what the target's containers reported before its reboot.
	seen   lab.Records
	saved  []report
	broken []string
}

// brokenPromises leaves promise 5 to [round.awaitService], and promise 8 to [round.awaitKeptPods].
func (r *round) brokenPromises() []string {
	// A cancelled drain's report may still be on its way to the disk.
	r.await("promise 6: a report with an outcome", func() bool {
		saved := r.reports()
		return len(saved) > 0 && (r.wentDown() || saved[len(saved)-1].Outcome != "")
	})
	v := &verdict{round: r, saved: r.reports()}
	v.seen = r.Witnessed(r.start).On(r.target.Node).Where(func(seen record.Record) bool { return !r.wentDown() || seen.At.Before(r.down) })
	v.deadline()
	v.hooksAndGrace()
	v.order()
	v.budgets()
	v.ownNodeAndMarks()
	v.removedObjects()
	v.trueReports()
	v.turns()
	v.harmlessPauses()
	return v.broken
}

func (v *verdict) breaks(promise int, format string, args ...any) {
	v.broken = append(v.broken, fmt.Sprintf("promise %d: ", promise)+fmt.Sprintf(format, args...))
}

// first returns when a pod first reported an event, or zero.
func (v *verdict) first(pod *lab.Pod, event record.Event) time.Time {
	if found := v.seen.OfPod(pod).Of(pod.App, event); len(found) > 0 {
		return found[0].At
	}
	return time.Time{}
}

func (v *verdict) podsOf(apps ...string) lab.Pods {
	return v.pods.Where(func(pod *lab.Pod) bool { return slices.Contains(apps, pod.App) })
}

// inOrder is false if the earlier thing never happened.
func inOrder(earlier, later time.Time) bool { return !earlier.IsZero() && !earlier.After(later) }

func (v *verdict) deadline() {
	if held := v.released.Sub(v.announced); held > v.window() {
		v.breaks(1, "the host was held for %s of a window of %s", held, v.window())
	}
	// bowout's unit can hold the host too, as it stops.
	if took := v.down.Sub(v.announced); took > v.window()+lab.Patience {
		v.breaks(1, "the host took %s to go down, with a window of %s", took, v.window())
	}
}

func (v *verdict) hooksAndGrace() {
	for _, pod := range v.pods {
		signalled := v.first(pod, record.SIGTERM)
		switch {
		case signalled.IsZero() && !v.wentDown():
			continue
		case signalled.IsZero():
			v.breaks(2, "%s never had its SIGTERM", pod.Name)
			continue
		case v.wentDown() && signalled.After(v.released):
			v.breaks(2, "%s had its SIGTERM only after the host was released", pod.Name)
		case pod.App != stuck && v.first(pod, record.Exit).IsZero():
			v.breaks(2, "%s was killed before it had finished", pod.Name)
		}
		// A command that runs through the runtime ends with the runtime.
		if pod.App == hooked && v.fault != runtimeRestarted && !inOrder(v.first(pod, record.PreStopDone), signalled) {
			v.breaks(2, "%s had its SIGTERM before its preStop hook was done", pod.Name)
		}
	}
}

func (v *verdict) order() {
	tiers := []lab.Pods{v.podsOf(web, hooked, notebook), v.podsOf(logs), v.podsOf(network)}
	for i, tier := range tiers {
		for _, later := range tier {
			signalled := v.first(later, record.SIGTERM)
			for _, earlier := range slices.Concat(tiers[:i]...) {
				if !signalled.IsZero() && !inOrder(v.first(earlier, record.Exit), signalled) {
					v.breaks(2, "%s had its SIGTERM while %s still ran", later.Name, earlier.Name)
				}
			}
		}
	}
	shipped := v.seen.Of(logs, record.Shipped).String()
	for _, pod := range tiers[0] {
		// It is the runtime that writes a container's log.
		if v.wentDown() && v.fault != runtimeRestarted && !lab.HasLine(shipped, record.LastLine(pod.Name)) {
			v.breaks(2, "the last line of %s was not shipped", pod.Name)
		}
	}
}

// removedObjects checks that no pod's object went while the pod still ran, since its controller may then run it twice.
func (v *verdict) removedObjects() {
	for _, pod := range v.pods {
		if gone, exited := pod.History().Gone, v.first(pod, record.Exit); !gone.IsZero() && gone.Before(exited) {
			v.breaks(2, "the object of %s went %s before its exit", pod.Name, exited.Sub(gone))
		}
	}
}

// budgets looks at each pod that was stopped while its budget was closed.
func (v *verdict) budgets() {
	var against lab.Pods
	if v.obstructed {
		against = v.podsOf(hooked)
	}
	replicas := v.podsOf(web).Where(func(pod *lab.Pod) bool { return !v.first(pod, record.SIGTERM).IsZero() })
	slices.SortFunc(replicas, func(a, b *lab.Pod) int { return v.first(a, record.SIGTERM).Compare(v.first(b, record.SIGTERM)) })
	replaced := v.Witnessed(v.start).Of(web, record.Ready)
	if len(replicas) == 2 && (len(replaced) == 0 || replaced[0].At.After(v.first(replicas[1], record.SIGTERM))) {
		// Two that stop together may report in either order, and one of them was within the budget.
		if !v.excused(replicas[0]) {
			against = append(against, replicas[1])
		}
	}
	for _, pod := range against {
		if !v.first(pod, record.SIGTERM).IsZero() && !v.excused(pod) {
			v.breaks(3, "%s was stopped against its budget, before its last safe moment or with no record of that", pod.Name)
		}
	}
}

// excused reports whether a pod is on record as stopped in place, or as overridden no sooner than it had to be.
func (v *verdict) excused(pod *lab.Pod) bool {
	// The host is released 1 s early, later tiers keep at most a third of the time, and graces are whole seconds.
	lastSafe := (v.window()-time.Second)*2/3 - grace - time.Second
	return slices.ContainsFunc(v.saved, func(saved report) bool {
		got := saved.of(pod)
		mayStopInPlace := v.mode == inPlace || v.fault == apiCutOff
		return got.Method == "in-place" && mayStopInPlace || got.Override != "" && v.first(pod, record.SIGTERM).Sub(v.start) >= lastSafe
	})
}

func (v *verdict) ownNodeAndMarks() {
	for _, seen := range v.Witnessed(v.start).On(v.other.Node) {
		if seen.Event == record.SIGTERM {
			v.breaks(4, "%s, on the other node, had a SIGTERM", seen.Pod)
		}
	}
	state := v.target.Node.State()
	if !slices.ContainsFunc(state.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == theirTaint }) {
		v.breaks(4, "someone else's taint is gone")
	}
	if v.theirLabel && state.Labels[lab.BalancerLabel] != "theirs" {
		v.breaks(4, "someone else's load-balancer label is now %q", state.Labels[lab.BalancerLabel])
	}
}

func (v *verdict) trueReports() {
	for _, saved := range v.saved {
		inDoubt := v.fault == apiCutOff || v.fault == runtimeRestarted
		if saved.Outcome == "" || saved.Outcome == "cancelled" && v.fault != cancelled || saved.Outcome == "unconfirmed" && !inDoubt {
			v.breaks(6, "the drain of %s has the outcome %q", saved.Started.Format(time.StampMilli), saved.Outcome)
		}
		for _, pod := range v.pods {
			got, signalled, exited := saved.of(pod), v.first(pod, record.SIGTERM), v.first(pod, record.Exit)
			// A report's times are cut to the millisecond.
			ranAfter := func(t time.Time) bool {
				return !t.IsZero() && (signalled.After(t.Add(time.Millisecond)) || exited.After(t.Add(time.Millisecond)))
			}
			// A turn's own drain leaves the pods that cannot move to the shutdown, which goes on with the same report.
			cannotMove := pod.App == logs || pod.App == network || pod.App == notebook
			spared := v.turn && cannotMove && got.Result == "left"
			switch {
			case saved.Outcome == "drained" && !spared && (got.Result != "exited" || ranAfter(saved.Ended)):
				v.breaks(6, "the node is reported as drained, with %s %q, whose exit came at %s", pod.Name, got.Result, exited.Format(time.StampMilli))
			case got.Result != "exited":
			case signalled.IsZero() || ranAfter(got.Exited):
				v.breaks(6, "%s is reported as exited while it still ran", pod.Name)
			case exited.IsZero() && got.ExitCode != nil && *got.ExitCode == 0:
				v.breaks(6, "%s was killed, and is reported with the exit code 0", pod.Name)
			case !exited.IsZero() && got.Killed:
				v.breaks(6, "%s exited by itself, and is reported as killed", pod.Name)
			}
		}
	}
}

func (v *verdict) harmlessPauses() {
	if v.strike != nil && lab.HasLine(v.strike.Output(), stillPaused) {
		v.breaks(8, "the kubelet stayed paused although a container had crashed")
	}
	for _, s := range v.states(v.target) {
		// A kubelet that cannot reach its runtime, or the API server, is not Ready whatever bowout does.
		excused := v.fault == runtimeRestarted || v.fault == apiCutOff || v.wentDown() && s.At.After(v.released)
		if ready := s.Condition("Ready"); ready.Status == "False" && !excused {
			v.breaks(8, "the Node turned NotReady at %s: %s", s.At.Format(time.StampMilli), ready.Message)
			return
		}
	}
}

func (v *verdict) turns() {
	for _, s := range v.states(v.target) {
		claimed := s.Labels[turnLabel] != ""
		away := s.At.After(v.announced) && s.At.Before(v.down)
		if claimed && !v.turn || !claimed && v.turn && away && v.fault != cancelled {
			v.breaks(7, "at %s the node's claim was %q", s.At.Format(time.StampMilli), s.Labels[turnLabel])
			return
		}
	}
}
