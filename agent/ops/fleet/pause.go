package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"bowout/agent/model"
	"bowout/agent/ops"
	"bowout/agent/text"
)

// markIn returns the mark that the order is about. That of the fleet goes on every Node, so that it outlasts the deletion of any one.
func (o RebootOrder) markIn(marks *model.TurnMarks) *model.Pause {
	switch {
	case o.Action == ActionPark || o.Action == ActionUnpark:
		return &marks.Parking
	case o.wholeFleet():
		return &marks.FleetPaused
	}
	return &marks.Paused
}

// setMarks gives each node the pause that change returns for its present one.
func (r *rebootRun) setMarks(ctx context.Context, nodes []*model.Node, change func(model.Pause) model.Pause) error {
	apply := func(marks model.TurnMarks) model.TurnMarks {
		mark := r.markIn(&marks)
		*mark = change(*mark)
		return marks
	}
	// An agent undoes its drain only for a mark on its own Node, so those in their turn come first.
	var inTurn, others []Edit
	for _, n := range nodes {
		if n.Turn.Turn != "" {
			inTurn = append(inTurn, Edit{n, apply})
		} else {
			others = append(others, Edit{n, apply})
		}
	}
	return r.write(ctx, append(inTurn, others...))
}

// impose sets the order's mark, and tells of any that it replaces, which may be a colleague's. A reason stands until another is given.
func (r *rebootRun) impose(ctx context.Context, nodes []*model.Node) error {
	terms, now := r.Terms, time.Now()
	terms.By, terms.Since = ops.Operator(ctx, r.client), now
	var replaced model.Pause
	err := r.setMarks(ctx, nodes, func(old model.Pause) model.Pause {
		if !old.Holds(now) {
			return terms.Encode()
		}
		was, next := old.Terms(), terms
		if next.Reason = cmp.Or(next.Reason, was.Reason); next.Reason == was.Reason && next.Until.Equal(was.Until) {
			return old
		}
		replaced = old
		return next.Encode()
	})
	if replaced != "" && err == nil {
		r.say("This replaces what was set" + cmp.Or(replaced.Terms().String(), " by hand") + ".")
	}
	return err
}

func lift(model.Pause) model.Pause { return "" }

// until completes a sentence with what ends the order's mark.
func (r *rebootRun) until(command string) string {
	if r.Terms.Until.IsZero() {
		return "until " + command
	}
	return "until " + text.Clock(r.Terms.Until) + ", or " + command
}

func (r *rebootRun) pause(ctx context.Context, nodes []*model.Node) error {
	if err := r.impose(ctx, nodes); err != nil {
		return err
	}
	if r.wholeFleet() {
		r.say("The fleet is paused. No node reboots " + r.until(r.command(ActionResume)) + ".")
	} else {
		r.sayChanged("Paused the reboots of ", "They were paused already.")
		r.say("That lasts " + r.until(r.command(ActionResume)))
	}
	r.sayIfTooLate(nodes)
	return nil
}

func (r *rebootRun) resume(ctx context.Context, nodes []*model.Node) error {
	if err := r.setMarks(ctx, nodes, lift); err != nil {
		return err
	}
	switch {
	case !r.wholeFleet():
		r.sayChanged("Resumed the reboots of ", "They were not paused.")
	case len(r.result.Changed) == 0:
		r.say("The fleet was not paused.")
	default:
		r.say("The fleet is resumed.")
	}
	r.sayStillStopped(nodes)
	return nil
}

func (r *rebootRun) sayStillStopped(nodes []*model.Node) {
	now := time.Now()
	r.sayOf(nodes, "Still paused by name, until bowout reboot --resume NODE: ", func(n *model.Node) bool { return n.Turn.Paused.Holds(now) })
	r.sayOf(nodes, "Still parked, until bowout unpark NODE: ", func(n *model.Node) bool { return n.Turn.Parking.Holds(now) })
	if slices.ContainsFunc(r.mirror.Nodes(), func(n model.LabelledNode) bool { return n.Turn.FleetPaused.Holds(now) }) {
		r.say("The fleet is still paused, until bowout reboot --resume.")
	}
}

func (r *rebootRun) park(ctx context.Context, nodes []*model.Node) error {
	if err := r.impose(ctx, nodes); err != nil {
		return err
	}
	r.sayChanged("Parked ", "They were parked already.")
	r.say("A parked node does not reboot, and does not count against max-unavailable, " + r.until(r.spell("unpark")))
	r.sayOf(nodes, "These still take pods, until bowout drain NODE: ", func(n *model.Node) bool { return n.Peer.Ready && !n.Peer.Cordoned })
	r.sayOf(nodes, "These still halt the fleet, until bowout reboot --release NODE: ", func(n *model.Node) bool {
		return model.NewPeer(n.Peer, n.Turn).Halts(time.Now())
	})
	r.sayIfTooLate(nodes)
	return nil
}

func (r *rebootRun) unpark(ctx context.Context, nodes []*model.Node) error {
	if err := r.setMarks(ctx, nodes, lift); err != nil {
		return err
	}
	r.sayChanged("Unparked ", "They were not parked by bowout park.")
	r.sayOf(nodes, "These are NotReady or cordoned, and so count against max-unavailable: ", countsAsOut)
	r.sayStillStopped(nodes)
	return nil
}

// countsAsOut reports whether a node with no turn holds others up.
func countsAsOut(n *model.Node) bool {
	return (!n.Peer.Ready || n.Peer.Cordoned) && !n.Turn.Parking.Holds(time.Now())
}
