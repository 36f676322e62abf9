package drain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/agent/text"
	"bowout/agent/when"
)

// conclude ends the run if it is done or can go no further, and reopens it for a late pod.
func (d *Drainer) conclude(p *pass.Pass, in input, empty bool) {
	r := d.run
	took := text.Brief(p.Now.Sub(r.started))
	p.WakeAt(r.release())
	switch {
	case empty && r.outcome == pass.OutcomeDrained:
	case empty && d.knowsAllPods(p, in) && !d.mayYetStop(p):
		text := fmt.Sprintf("drained in %s", took)
		if d.hasUnconfirmed() || len(d.unconfirmedVolumes(in.view)) > 0 {
			text = fmt.Sprintf("stopped waiting after %s", took)
		} else if r.finished {
			text = "nothing late is left, so the node is empty again"
		}
		d.finish(p, pass.OutcomeDrained, text, in.view)
	case r.hard() && !p.Now.Before(r.release()):
		d.finish(p, pass.OutcomeDeadline, fmt.Sprintf("time is up after %s", took), in.view)
	case d.apiServerLost(p, in.view):
		why := "the API server does not answer"
		if lost := in.view.Lost; lost.Code != "" && lost.Code != problem.APIUnreachable && lost.Code != problem.ClusterLost {
			why = lost.Text
		}
		d.finish(p, pass.OutcomeUnreachable, fmt.Sprintf("gave up after %s, since %s", took, why), in.view)
	default:
		r.outcome, r.ended, r.volumes = "", time.Time{}, nil
	}
}

// knowsAllPods reports whether no pod can have escaped the run, or can arrive after it.
func (d *Drainer) knowsAllPods(p *pass.Pass, in input) bool {
	// With no kubelet to start more, the runtime's list or the last one is complete.
	complete := d.takeover.needsNoAPI() || in.view.Listed && d.awaitCordon(p, in)
	return complete && !d.takeover.awaitWrites(p, in.view)
}

// mayYetStop reports whether a pod that is now to be left running had a request that may still take effect.
func (d *Drainer) mayYetStop(p *pass.Pass) bool {
	var until time.Time
	for _, pod := range d.pods.live {
		if pod.status.Remains && !pod.state.begun() && pod.mayHaveBeenAsked() {
			until = when.Later(until, pod.requests.sent.Add(busyWatchTimeout))
		}
	}
	return !p.DueOrWake(until)
}

// finish tells of an outcome. A run finishes once: any further outcome is that of its late pods.
func (d *Drainer) finish(p *pass.Pass, outcome pass.Outcome, text string, view pass.View) {
	r := d.run
	kind := pass.NoteFinished
	if r.finished {
		kind = pass.NoteLate
	}
	r.outcome, r.ended, r.finished, r.waiting = outcome, p.Now, true, ""
	note := pass.Note{Kind: kind, Text: text}
	if outcome != pass.OutcomeCancelled {
		d.giveUpOnStopping(p)
		r.volumes = d.unconfirmedVolumes(view)
		flaws, serious := d.flaws()
		note.Text, note.Warning = text+flaws, serious || outcome != pass.OutcomeDrained
	}
	note.Drain = d.status()
	p.Add(note)
}

// apiServerLost reports whether the API server has been silent for too long in a
// shutdown, and every grace that it granted has run out.
func (d *Drainer) apiServerLost(p *pass.Pass, view pass.View) bool {
	needsNone := d.takeover.underWay() || d.takeover.needsNoAPI()
	if d.run.signal.IsZero() || view.SilentSince.IsZero() || needsNone {
		return false
	}
	until := when.Later(view.SilentSince, d.run.signal).Add(pass.GiveUpAfter)
	for _, grant := range d.pods.grants(p.Now) {
		until = when.Later(until, grant.Ends)
	}
	return p.DueOrWake(until)
}

// hasUnconfirmed reports whether a run that waits no longer has a pod whose exit it did not see.
func (d *Drainer) hasUnconfirmed() bool {
	return slices.ContainsFunc(d.pods.live, (*pod).stillStopping)
}

// giveUpOnStopping marks the pods that are still stopping, or probably are, as unconfirmed.
func (d *Drainer) giveUpOnStopping(p *pass.Pass) {
	for _, pod := range d.pods.live {
		switch {
		case pod.probablyStopping():
			pod.giveUpOnProof(p)
		case pod.awaited():
			pod.toUnconfirmed(p)
		}
	}
}

// flaws names all that keeps a drain from being clean, and reports whether it deserves a warning.
func (d *Drainer) flaws() (message string, serious bool) {
	var neverStopped, stillStopping, killed, terminating, replacements []string
	for _, pod := range slices.Concat(d.pods.live, d.pods.exited) {
		switch {
		case pod.status.Killed && pod.inDrain():
			killed = append(killed, pod.ID()+" ("+pod.graces()+")")
		case pod.stillStopping():
			stillStopping = append(stillStopping, pod.ID())
		case pod.removable():
			terminating = append(terminating, pod.ID())
		case !pod.state.begun() && pod.inDrain():
			neverStopped = append(neverStopped, pod.ID())
		case !pod.state.begun() && pod.Replacement && !pod.Stopped:
			replacements, serious = append(replacements, pod.ID()), serious || !pod.PerNode()
		}
	}
	var all strings.Builder
	for _, part := range []struct {
		what  string
		names []string
	}{
		{"never stopped", neverStopped}, {"still stopping", stillStopping}, {"killed", killed}, {"volumes still in use", d.run.volumes},
		{"exited, but Terminating until the boot", terminating}, {"left running, since they would only be replaced again", replacements},
	} {
		if len(part.names) > 0 {
			fmt.Fprintf(&all, "; %s: %s", part.what, text.Few(part.names))
		}
	}
	return all.String(), serious || len(stillStopping)+len(killed)+len(d.run.volumes) > 0
}
