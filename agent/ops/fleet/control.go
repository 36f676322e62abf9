package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// cancel takes the control plane first, which would otherwise find that it no longer has workers to wait for.
// A node in its turn comes last, since the next in the queue would take its place.
func (r *rebootRun) cancel(ctx context.Context, nodes []*model.Node) error {
	var waiting, inTurn []Edit
	for _, n := range slices.Backward(WorkersFirst(nodes)) {
		if n.Turn.Turn == "" {
			waiting = append(waiting, Cancel(n))
		} else {
			inTurn = append(inTurn, Cancel(n))
		}
	}
	if err := r.write(ctx, append(waiting, inTurn...)); err != nil {
		return err
	}
	r.sayChanged("Cancelled the request on ", "There was no request to cancel.")
	r.sayIfTooLate(nodes)
	r.sayOf(nodes, "These still need a reboot for a sentinel file, which only --pause holds back: ", func(n *model.Node) bool {
		state := stateOf(n.Turn.State)
		return state.Step != "" && state.Step != model.StepFailed && state.Need != string(Requested) && !pastUndoing(n)
	})
	return nil
}

func (r *rebootRun) release(ctx context.Context, nodes []*model.Node) error {
	var edits []Edit
	var released []*model.Node
	var healthy []string
	for _, n := range nodes {
		switch need := NeedOf(n, time.Now()); {
		case need == nil || !need.HasTurn:
		case need.Halt != "" || r.Force:
			edits, released = append(edits, Release(n)), append(released, n)
		case len(r.Names) > 0:
			healthy = append(healthy, n.Name+" ("+need.Progress()+")")
		}
	}
	if len(healthy) > 0 {
		return problem.Wrap(problem.NotHalted, errors.New("nothing was released, since this turn is not a halt: "+text.Few(healthy)),
			"--cancel or --pause undoes a drain, and --release --force ends the turn as it is")
	}
	if err := r.write(ctx, edits); err != nil {
		return err
	}
	r.sayChanged("Released ", "There was no halt to release.")
	r.sayOf(released, "These are NotReady or cordoned, and so still count against max-unavailable until they are back, deleted, or parked with bowout park: ",
		countsAsOut)
	return nil
}

// pastUndoing reports whether a node's turn has come as far as its reboot.
func pastUndoing(n *model.Node) bool {
	step := stateOf(n.Turn.State).Step
	return n.Turn.Turn != "" && (step == model.StepRebooting || step == model.StepReturning)
}

func (r *rebootRun) sayIfTooLate(nodes []*model.Node) {
	r.sayOf(nodes, "Too late for those that are rebooting already, whose turns go on: ", pastUndoing)
}

func (r *rebootRun) sayChanged(lead, none string) {
	if len(r.result.Changed) == 0 {
		r.say(none)
	} else {
		r.say(lead + text.Few(slices.Sorted(slices.Values(r.result.Changed))) + ".")
	}
}

// sayOf names those of the nodes of which something holds after the writes, if there are any.
func (r *rebootRun) sayOf(nodes []*model.Node, lead string, holds func(*model.Node) bool) {
	var names []string
	for _, n := range nodes {
		if current, ok := r.mirror[n.Name]; ok && holds(current.Node) {
			names = append(names, n.Name)
		}
	}
	if len(names) > 0 {
		r.say(lead + text.Few(names))
	}
}
