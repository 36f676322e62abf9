package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/task"
	"bowout/agent/text"
)

// ask writes the requests and follows them. A node that is known not to reboot gets
// none, since it would act on it on whatever day its reboots are turned on.
func (r *rebootRun) ask(ctx context.Context, nodes []*model.Node) error {
	var follower Follower
	var able []*model.Node
	nodes, parked := r.withoutParked(nodes, time.Now())
	if len(parked) > 0 {
		r.say("Not asked, since they are parked: " + text.Few(parked))
	}
	for _, n := range nodes {
		if why := Unable(n); why != "" && !HasRequest(n) {
			follower.Skip(n.Name, why)
		} else {
			able = append(able, n)
		}
	}
	if r.Confirm != nil && len(able) > 0 {
		if err := r.Confirm(ctx, len(able)); err != nil {
			return err
		}
	}
	edits := r.requests(able, time.Now())
	if err := r.write(ctx, edits); err != nil {
		return err
	}
	for _, edit := range edits {
		if written, ok := r.mirror[edit.Node.Name]; ok && HasRequest(written.Node) {
			follower.Add(written.Node)
		} else {
			follower.Add(edit.Node) // it was deleted, or has rebooted, since the list
		}
	}
	if len(able) > 0 {
		r.say("Asked " + text.Count(len(able), "node") + " to reboot. Leaving this command does not stop that; " + r.command(ActionCancel) + " does.")
	}
	return r.follow(ctx, &follower)
}

// withoutParked keeps a parked node only if it is asked for by name. A rollout could not end while it waited for one.
func (o RebootOrder) withoutParked(nodes []*model.Node, now time.Time) (rest []*model.Node, parked []string) {
	for _, n := range nodes {
		if len(o.Names) == 0 && n.Turn.Parking.Holds(now) {
			parked = append(parked, n.Name)
		} else {
			rest = append(rest, n)
		}
	}
	return rest, parked
}

func (o RebootOrder) requests(nodes []*model.Node, now time.Time) []Edit {
	return Ask(nodes, model.RebootRequest{Since: now, Now: o.Now, Named: len(o.Names) > 0}, len(o.Names) > 0)
}

func (r *rebootRun) watch(ctx context.Context, nodes []*model.Node) error {
	var follower Follower
	for _, n := range WorkersFirst(nodes) {
		if NeedOf(n, time.Now()).IsDue() {
			follower.Add(n)
		}
	}
	if len(follower.Results()) == 0 {
		r.say("No reboot is due.")
		return nil
	}
	return r.follow(ctx, &follower)
}

// restPerNode makes a second for 5,000 Nodes.
const restPerNode = 200 * time.Microsecond

// follow shows the nodes' progress until none is pending, or there is a halt.
func (r *rebootRun) follow(ctx context.Context, follower *Follower) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var timeout <-chan time.Time
	if r.Timeout > 0 {
		timeout = time.After(r.Timeout)
	}
	// Halts, and requests that go unanswered, come of time alone.
	tick := time.NewTicker(time.Second)
	defer tick.Stop()

	var changes <-chan model.NodeChange
	for link := (apiLink{}); ; {
		// While the Nodes cannot be seen, a node that seems late may well be back.
		if !link.lost {
			if over, err := r.observe(follower); over {
				return err
			}
		}
		if changes == nil {
			changes = r.watchFleet(ctx)
		}
		// Some Node of a large fleet has always just changed, so without a rest the looks would take a whole core.
		task.Sleep(ctx, time.Duration(len(r.mirror))*restPerNode)
		select {
		case change := <-changes:
			// A look at the fleet costs the same however many Nodes have changed.
			r.apply(&link, change)
			for range len(changes) {
				r.apply(&link, <-changes)
			}
		case <-tick.C:
		case <-timeout:
			return r.leftEarly("stopped waiting after "+r.Timeout.String(), follower)
		case <-ctx.Done():
			return r.leftEarly("interrupted", follower)
		}
	}
}

func (r *rebootRun) watchFleet(ctx context.Context) <-chan model.NodeChange {
	changes := make(chan model.NodeChange, 1024)
	go r.client.WatchFleet(ctx, r.version, func(change model.NodeChange) {
		select {
		case changes <- change:
		case <-ctx.Done():
		}
	})
	return changes
}

// apiLink is whether the Nodes can be seen.
type apiLink struct {
	lost bool
	// told is true from the line about a loss until a watch works again.
	told bool
}

func (r *rebootRun) apply(link *apiLink, change model.NodeChange) {
	r.mirror.Apply(change)
	link.lost = change.Lost != nil
	switch {
	case link.lost && !link.told:
		link.told = true
		r.sayNow("cannot follow the Nodes, and will keep trying: " + change.Lost.Error())
	case !link.lost && link.told && change.List == nil:
		link.told = false
		r.sayNow("following the Nodes again")
	}
}

func (r *rebootRun) sayNow(line string) { r.say(time.Now().Format(time.TimeOnly) + " " + line) }

// observe prints what has changed, and reports whether the command is over.
func (r *rebootRun) observe(follower *Follower) (over bool, err error) {
	for _, changed := range follower.Observe(r.mirror.Nodes(), time.Now()) {
		r.sayNow(changed.Node + ": " + changed.Text)
	}
	r.result.Nodes, r.result.Halts = follower.Results(), follower.Halts()
	pending := follower.With(Pending)
	switch {
	case len(pending) > 0 && len(r.result.Halts) > 0:
		return true, haltError(r.result.Halts, pending)
	case len(pending) > 0 && !r.NoWait:
		return false, nil
	case len(pending) > 0:
		r.say("bowout reboot --watch follows the rollout.")
	default:
		r.say(fmt.Sprintf("%d of %s rebooted.", len(follower.With(Rebooted)), text.Count(len(r.result.Nodes), "node")))
	}
	return true, shortfall(follower)
}

func haltError(halts []Halt, pending []string) error {
	var lines, names []string
	for _, halt := range halts {
		lines, names = append(lines, text.Clean("the rollout has halted at "+halt.Node+": "+halt.Why)), append(names, halt.Node)
	}
	lines = append(lines,
		"No other node begins a turn until that one ends. Mend the node, and if the halt stays run: bowout reboot --release "+strings.Join(names, " "),
		"The rollout then goes on by itself, and bowout reboot --watch follows it. Not finished: "+text.Few(pending))
	return problem.Wrap(problem.RebootHalted, errors.New(strings.Join(lines, "\n")), "")
}

func (r *rebootRun) leftEarly(why string, follower *Follower) error {
	return problem.Wrap(problem.RolloutLeft, fmt.Errorf("%s, and the rollout goes on. Not finished: %s\n"+
		"To follow it: %s\nTo end it: %s", why, text.Few(follower.With(Pending)), r.command(ActionWatch), r.command(ActionCancel)), "")
}

// shortfall is the error for the nodes that will not reboot, if there are any.
func shortfall(follower *Follower) error {
	const shown = 5
	var names, lines []string
	for _, result := range follower.Results() {
		if result.Outcome != Rebooted && result.Outcome != Pending {
			names, lines = append(names, result.Node), append(lines, text.Clean(result.Node+": "+result.Text))
		}
	}
	if len(names) == 0 {
		return nil
	}
	text := "the rollout falls short at " + text.Few(names) + "\n" + strings.Join(lines[:min(len(lines), shown)], "\n")
	return problem.Wrap(problem.RolloutIncomplete, errors.New(text), "")
}
