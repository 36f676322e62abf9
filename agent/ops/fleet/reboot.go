package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/sorting"
	"bowout/agent/text"
)

// RebootAction is what one run of `bowout reboot`, `park` or `unpark` does.
type RebootAction string

// The actions.
const (
	ActionAsk     RebootAction = "ask"
	ActionWatch   RebootAction = "watch"
	ActionCancel  RebootAction = "cancel"
	ActionPause   RebootAction = "pause"
	ActionResume  RebootAction = "resume"
	ActionRelease RebootAction = "release"
	ActionPark    RebootAction = "park"
	ActionUnpark  RebootAction = "unpark"
)

// RebootOrder is the command line.
type RebootOrder struct {
	Action RebootAction
	// Names and Selector are both empty if the order is about all nodes.
	Names              []string
	Selector           labels.Selector
	Now, NoWait, Force bool
	Timeout            time.Duration
	// Terms has the reason and the end, for ActionPause and ActionPark.
	Terms model.PauseTerms
	// Confirm, if set, is asked before any request is written.
	Confirm func(ctx context.Context, nodes int) error
}

func (o RebootOrder) wholeFleet() bool { return len(o.Names) == 0 && o.Selector == nil }

// command spells out `bowout reboot` with another action, for the same nodes.
func (o RebootOrder) command(action RebootAction) string {
	return o.spell("reboot --" + string(action))
}

func (o RebootOrder) spell(command string) string {
	words := append([]string{"bowout", command}, o.Names...)
	if o.Selector != nil {
		words = append(words, "-l", "'"+o.Selector.String()+"'") // no selector has a quote in it
	}
	return strings.Join(words, " ")
}

// rebootRun is one run of `bowout reboot`.
type rebootRun struct {
	RebootOrder
	client *kube.Client
	out    io.Writer

	mirror Mirror
	// version is that of the list that filled the mirror.
	version string
	result  RebootResult
}

// RebootResult is the JSON output.
type RebootResult struct {
	Action RebootAction `json:"action"`
	// Changed names the Nodes that were written to.
	Changed []string `json:"changed"`
	// Nodes are those that were asked or watched.
	Nodes []Result     `json:"nodes,omitempty"`
	Halts []Halt       `json:"halts,omitempty"`
	Error string       `json:"error,omitempty"`
	Code  problem.Code `json:"code,omitempty"`
}

// Reboot carries an order out, and prints its progress. The result also tells of a failure.
func Reboot(ctx context.Context, client *kube.Client, order RebootOrder, out io.Writer) (RebootResult, error) {
	r := &rebootRun{RebootOrder: order, client: client, out: out, mirror: Mirror{}}
	r.result = RebootResult{Action: order.Action, Changed: []string{}}
	err := r.carryOut(ctx)
	if err != nil {
		r.result.Error, r.result.Code = err.Error(), kube.CodeOf(err)
	}
	return r.result, err
}

// list fills the mirror, and returns the nodes that the order is about.
func (r *rebootRun) list(ctx context.Context) ([]*model.Node, error) {
	all, version, err := r.client.ListFleet(ctx)
	if err != nil {
		return nil, err
	}
	r.mirror.Apply(model.NodeChange{List: all})
	r.version = version
	return r.pick()
}

func (r *rebootRun) carryOut(ctx context.Context) error {
	nodes, err := r.list(ctx)
	if err != nil {
		return err
	}
	switch r.Action {
	case ActionAsk:
		return r.ask(ctx, nodes)
	case ActionWatch:
		return r.watch(ctx, nodes)
	case ActionCancel:
		return r.cancel(ctx, nodes)
	case ActionRelease:
		return r.release(ctx, nodes)
	case ActionPause:
		return r.pause(ctx, nodes)
	case ActionResume:
		return r.resume(ctx, nodes)
	case ActionPark:
		return r.park(ctx, nodes)
	default:
		return r.unpark(ctx, nodes)
	}
}

// pick returns the nodes that the order is about. One wrong name stops it before anything is written.
func (r *rebootRun) pick() (nodes []*model.Node, err error) {
	var unknown []string
	for _, name := range r.Names {
		if n, ok := r.mirror[name]; ok {
			nodes = append(nodes, n.Node)
		} else {
			unknown = append(unknown, name)
		}
	}
	for _, n := range r.mirror.Nodes() {
		if r.wholeFleet() || r.Selector != nil && r.Selector.Matches(labels.Set(n.Labels)) {
			nodes = append(nodes, n.Node)
		}
	}
	switch {
	case len(unknown) > 0:
		err = errors.New("the cluster has no Node named " + text.Few(unknown))
		if r.Action == ActionAsk && slices.Contains([]RebootAction{ActionWatch, ActionCancel, ActionPause, ActionResume, ActionRelease}, RebootAction(unknown[0])) {
			err = fmt.Errorf("%w (did you mean --%s?)", err, unknown[0])
		}
	case len(nodes) > 0:
		return nodes, nil
	case r.Selector != nil:
		err = errors.New("no Node matches " + r.Selector.String())
	default:
		err = errors.New("the cluster has no Nodes")
	}
	return nil, problem.Wrap(problem.NodeMissing, err, "nothing was changed")
}

// write makes the edits in order, a batch at a time, and stops after a batch in which one fails.
func (r *rebootRun) write(ctx context.Context, edits []Edit) error {
	for done := 0; done < len(edits); {
		batch := edits[done : done+r.batchSize(edits[done:], done)]
		done += len(batch)
		var failure error
		for i, sent := range r.send(ctx, batch) {
			switch edit, err := batch[i], r.settle(ctx, batch[i], sent); {
			case problem.CodeOf(err) == problem.NodeMissing:
				r.mirror.Apply(model.NodeChange{Gone: edit.Node.Name})
			case err != nil && ctx.Err() != nil:
				err = problem.Wrap(problem.RolloutLeft, errors.New("interrupted while writing to Node "+edit.Node.Name), "")
				fallthrough
			case err != nil:
				failure = cmp.Or(failure, err)
			}
		}
		if failure != nil {
			return fmt.Errorf("%w\n%s", failure, r.writtenSoFar())
		}
	}
	return nil
}

// batchSize is how many of the next edits may be under way together. It grows slowly, so that a refusal meets few of them.
// The order matters for nodes that are named, of the control plane or in their turn, so each of those goes alone.
func (r *rebootRun) batchSize(next []Edit, done int) int {
	const most, growEvery = 16, 8
	size := min(1+done/growEvery, most, len(next))
	if i := slices.IndexFunc(next[:size], func(e Edit) bool { return len(r.Names) > 0 || e.Node.Peer.ControlPlane || e.Node.Turn.Turn != "" }); i >= 0 {
		return max(i, 1)
	}
	return size
}

// attempt is one try at an edit. It is not needed if the Node has the marks already.
type attempt struct {
	needed  bool
	current model.LabelledNode
	err     error
}

func (r *rebootRun) send(ctx context.Context, edits []Edit) []attempt {
	attempts := make([]attempt, len(edits))
	var writes sync.WaitGroup
	for i, edit := range edits {
		if to := edit.Apply(edit.Node.Turn); to != edit.Node.Turn {
			writes.Go(func() {
				current, err := r.client.WriteOrders(ctx, edit.Node, to)
				attempts[i] = attempt{true, current, err}
			})
		}
	}
	writes.Wait()
	return attempts
}

func (r *rebootRun) writtenSoFar() string {
	switch {
	case len(r.result.Changed) == 0:
		return "No other node was changed"
	case r.Action == ActionAsk:
		return "These were asked, and will reboot unless you run " + r.command(ActionCancel) + ": " + text.Few(r.result.Changed)
	}
	return "Run the command again for the rest. Changed so far: " + text.Few(r.result.Changed)
}

// settle takes in an attempt, and makes another if the Node had changed.
func (r *rebootRun) settle(ctx context.Context, edit Edit, sent attempt) error {
	const tries = 5
	for try := 1; sent.needed; try++ {
		r.mirror.Apply(model.NodeChange{Seen: sent.current})
		if sent.err == nil {
			r.result.Changed = append(r.result.Changed, edit.Node.Name)
		}
		if !errors.Is(sent.err, kube.ErrNodeChanged) || try == tries {
			return sent.err
		}
		sent = r.send(ctx, []Edit{{sent.current.Node, edit.Apply}})[0]
	}
	return nil
}

func (r *rebootRun) say(line string) {
	_, _ = fmt.Fprintln(r.out, text.Clean(line)) // a reader that has gone away changes nothing
}

// Mirror is the cluster's Nodes as last seen, by name.
type Mirror map[string]model.LabelledNode

// Apply takes a change in. It keeps a Node that is newer, since a watch
// from before a write also reports the states from before it.
func (m Mirror) Apply(change model.NodeChange) {
	if change.List != nil {
		clear(m)
	}
	for _, n := range change.List {
		m[n.Name] = n
	}
	if seen := change.Seen; seen.Node != nil {
		if known, ok := m[seen.Name]; !ok || seen.Version >= known.Version {
			m[seen.Name] = seen
		}
	}
	delete(m, change.Gone)
}

// Nodes returns the Nodes in order of their names.
func (m Mirror) Nodes() []model.LabelledNode {
	return sorting.Collect(maps.Values(m), func(a, b model.LabelledNode) int { return cmp.Compare(a.Name, b.Name) })
}
