package drain

import (
	"fmt"
	"strings"
	"time"

	"bowout/internal/pass"
	"bowout/internal/when"
	"bowout/internal/words"
)

// conclude ends the run if it is done or can go no further, and reopens it for a late pod.
func (d *Drainer) conclude(p *pass.Pass, in input, empty bool) {
	r := d.run
	took := words.Brief(p.Now.Sub(r.started))
	switch {
	case empty && r.outcome == pass.OutcomeDrained:
	case empty && in.view.Listed && r.awaitCordon(p, in):
		text := fmt.Sprintf("drained in %s", took)
		if r.finished {
			text = "nothing late is left, so the node is empty again"
		}
		d.finish(p, pass.OutcomeDrained, text)
	case r.hard() && p.WaitUntil(r.release()):
		d.finish(p, pass.OutcomeDeadline, fmt.Sprintf("time is up after %s%s", took, d.leaveBehind(p, in.view)))
	case d.apiServerLost(p, in.view):
		d.finish(p, pass.OutcomeUnreachable, fmt.Sprintf("gave up after %s, since the API server does not answer%s", took, d.leaveBehind(p, in.view)))
	default:
		r.outcome, r.ended = "", time.Time{}
	}
}

// finish tells of an outcome. A run finishes once: any further outcome is that of its late pods.
func (d *Drainer) finish(p *pass.Pass, outcome pass.Outcome, text string) {
	r := d.run
	kind := pass.NoteFinished
	if r.finished {
		kind = pass.NoteLate
	}
	r.outcome, r.ended, r.finished, r.waiting = outcome, p.Now, true, ""
	warning := outcome == pass.OutcomeDeadline || outcome == pass.OutcomeUnreachable
	p.Add(pass.Note{Kind: kind, Text: text, Warning: warning, Drain: d.status()})
}

// apiServerLost reports whether the API server has been silent for too long in a
// shutdown, and every grace that it granted has run out.
func (d *Drainer) apiServerLost(p *pass.Pass, view pass.View) bool {
	if d.run.signal.IsZero() || view.SilentSince.IsZero() {
		return false
	}
	until := when.Later(view.SilentSince, d.run.signal).Add(pass.GiveUpAfter)
	for _, pod := range d.pods.live {
		if pod.awaited() {
			until = when.Later(until, pod.GraceEnds)
		}
	}
	return p.WaitUntil(until)
}

// leaveBehind marks the pods that are still stopping as unconfirmed, and names all that is left.
func (d *Drainer) leaveBehind(p *pass.Pass, view pass.View) string {
	var neverStopped, stillStopping []string
	for _, pod := range d.pods.live {
		switch {
		case pod.awaited():
			pod.toUnconfirmed(p)
			stillStopping = append(stillStopping, pod.ID())
		case pod.state < stopping && pod.inDrain():
			neverStopped = append(neverStopped, pod.ID())
		}
	}
	var text strings.Builder
	for _, part := range []struct {
		what  string
		names []string
	}{{"never stopped", neverStopped}, {"still stopping", stillStopping}, {"volumes still in use", d.busyVolumes(view)}} {
		if len(part.names) > 0 {
			fmt.Fprintf(&text, "; %s: %s", part.what, words.Few(part.names))
		}
	}
	return text.String()
}
