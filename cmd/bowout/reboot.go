package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops/fleet"
	"bowout/agent/ops/view"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// rebootAction is what one run of `bowout reboot` does. Each but the first has a flag of its name.
type rebootAction string

const (
	actionAsk     rebootAction = "ask"
	actionWatch   rebootAction = "watch"
	actionCancel  rebootAction = "cancel"
	actionPause   rebootAction = "pause"
	actionResume  rebootAction = "resume"
	actionRelease rebootAction = "release"
)

// rebootOrder is the command line.
type rebootOrder struct {
	action rebootAction
	// names and selector are both empty if the order is about all nodes.
	names              []string
	selector           labels.Selector
	now, noWait, force bool
	timeout            time.Duration
}

func (o rebootOrder) wholeFleet() bool { return len(o.names) == 0 && o.selector == nil }

func newReboot() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reboot [NODE...]",
		Short: "Reboot nodes, one safe turn at a time",
		Long: `Ask nodes to reboot, and show their progress. Each agent drains and reboots its
own node when its window is open and it is its turn, so leaving this command
does not stop the rollout. The agents need reboots: on-request or when-needed.

A node that does not come back is a halt: no other begins its turn until that
node is well, or is released.

The exit code is 0 once every node has rebooted and is back. It is 1 at a halt,
if a node will not reboot, or if the command is left before the end.`,
		Example: `  bowout reboot worker-1 worker-2     in this order
  bowout reboot -l pool=web --now     outside the window too
  bowout reboot --all --no-wait
  bowout reboot --watch               follow a rollout, and ask for nothing
  bowout reboot --cancel --all
  bowout reboot --pause               the fleet; or name nodes
  bowout reboot --release worker-1    end its halt`,
	}
	addClusterFlags(cmd)
	var order rebootOrder
	flags := cmd.Flags()
	flags.BoolP("all", "A", false, "every node of the cluster")
	flags.StringP("selector", "l", "", "the nodes that a label `selector` picks")
	flags.BoolVar(&order.now, "now", false, "do not wait for a window; every other rule holds")
	flags.BoolVar(&order.noWait, "no-wait", false, "ask, and exit")
	flags.DurationVar(&order.timeout, "timeout", 0, "stop waiting after this long; the rollout goes on")
	flags.Bool(string(actionWatch), false, "only show the progress of the reboots that are due")
	flags.Bool(string(actionCancel), false, "remove the requests, which undoes a drain under way")
	flags.Bool(string(actionPause), false, "keep the nodes, or with none given the fleet, from rebooting")
	flags.Bool(string(actionResume), false, "undo --pause")
	flags.Bool(string(actionRelease), false, "end the nodes' halts")
	flags.BoolVar(&order.force, "force", false, "with --release, also end a turn that is not yet a halt")
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := errors.Join(order.readAction(cmd), order.readNodes(cmd, args)); err != nil {
			return usage(cmd, err)
		}
		cfg, err := loadSettings(cmd, nil)
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		run := &rebootRun{rebootOrder: order, cmd: cmd, client: operatorClient(cmd, cfg), asJSON: output.json(), mirror: fleet.Mirror{}}
		defer run.client.Close()
		return run.finish(run.carryOut(ctx))
	}
	return cmd
}

func (o *rebootOrder) readAction(cmd *cobra.Command) error {
	o.action = actionAsk
	for _, action := range []rebootAction{actionWatch, actionCancel, actionPause, actionResume, actionRelease} {
		switch on, _ := cmd.Flags().GetBool(string(action)); {
		case !cmd.Flags().Changed(string(action)):
		case !on:
			// A script that means "do not pause" must not reboot instead.
			return fmt.Errorf("--%s=false would ask for a reboot: leave it out if that is meant", action)
		case o.action != actionAsk:
			return fmt.Errorf("give --%s or --%s, not both", o.action, action)
		default:
			o.action = action
		}
	}
	waits := o.action == actionWatch || o.action == actionAsk && !o.noWait
	switch {
	case o.now && o.action != actionAsk:
		return fmt.Errorf("--now does not go with --%s", o.action)
	case o.noWait && o.action != actionAsk:
		return fmt.Errorf("--no-wait does not go with --%s", o.action)
	case o.force && o.action != actionRelease:
		return errors.New("--force goes only with --release: nothing makes a reboot break the rules")
	case o.timeout < 0:
		return errors.New("--timeout cannot be negative")
	case o.timeout > 0 && !waits:
		return errors.New("--timeout limits a wait, and this command does not wait")
	}
	return nil
}

// readNodes never falls back on this host's node, as other commands do.
func (o *rebootOrder) readNodes(cmd *cobra.Command, args []string) error {
	all, _ := cmd.Flags().GetBool("all")
	selector, _ := cmd.Flags().GetString("selector")
	selects := cmd.Flags().Changed("selector")
	switch needsNodes := o.action == actionAsk || o.action == actionCancel || o.action == actionRelease; {
	case len(args) > 0 && (all || selects), all && selects:
		return errors.New("give nodes, -l or --all, and only one of them")
	case cmd.Flags().Changed("node-name") && len(args) == 0 && !all && !selects:
		return errors.New("--node-name picks no node here: give the name as an argument")
	case len(args) == 0 && !all && !selects && needsNodes:
		return errors.New("say which nodes: by name, with -l, or with --all")
	case o.force && len(args) == 0:
		return errors.New("--force takes the nodes by name")
	case selects:
		var err error
		if o.selector, err = labels.Parse(selector); err != nil {
			return fmt.Errorf("%.60q is not a label selector: write it as for kubectl -l, such as pool=web", selector)
		}
		if o.selector.Empty() {
			return errors.New("the selector is empty: use --all for every node")
		}
	}
	for _, arg := range args {
		name := withoutKind(arg)
		if name == "" {
			return errors.New("a node's name is empty")
		}
		if !slices.Contains(o.names, name) {
			o.names = append(o.names, name)
		}
	}
	return nil
}

// rebootRun is one run of `bowout reboot`.
type rebootRun struct {
	rebootOrder
	cmd    *cobra.Command
	client *kube.Client
	asJSON bool

	mirror fleet.Mirror
	// version is that of the list that filled the mirror.
	version string
	result  rebootResult
}

// rebootResult is the JSON output.
type rebootResult struct {
	Action rebootAction `json:"action"`
	// Changed names the Nodes that were written to.
	Changed []string `json:"changed"`
	// Nodes are those that were asked or watched.
	Nodes []fleet.Result `json:"nodes,omitempty"`
	Halts []fleet.Halt   `json:"halts,omitempty"`
	Error string         `json:"error,omitempty"`
	Code  problem.Code   `json:"code,omitempty"`
}

func (r *rebootRun) carryOut(ctx context.Context) error {
	r.result = rebootResult{Action: r.action, Changed: []string{}}
	all, version, err := r.client.ListFleet(ctx)
	if err != nil {
		return err
	}
	r.mirror.Apply(model.NodeChange{List: all})
	r.version = version
	nodes, err := r.pick()
	if err != nil {
		return err
	}
	switch r.action {
	case actionAsk:
		return r.ask(ctx, nodes)
	case actionWatch:
		return r.watch(ctx, nodes)
	case actionCancel:
		return r.cancel(ctx, nodes)
	case actionRelease:
		return r.release(ctx, nodes)
	default:
		return r.pause(ctx, nodes, r.action == actionPause)
	}
}

// pick returns the nodes that the order is about. One wrong name stops it before anything is written.
func (r *rebootRun) pick() (nodes []*model.Node, err error) {
	var unknown []string
	for _, name := range r.names {
		if n, ok := r.mirror[name]; ok {
			nodes = append(nodes, n.Node)
		} else {
			unknown = append(unknown, name)
		}
	}
	for _, n := range r.mirror.Nodes() {
		if r.wholeFleet() || r.selector != nil && r.selector.Matches(labels.Set(n.Labels)) {
			nodes = append(nodes, n.Node)
		}
	}
	switch {
	case len(unknown) > 0:
		err = errors.New("the cluster has no Node named " + text.Few(unknown))
		if slices.Contains([]rebootAction{actionWatch, actionCancel, actionPause, actionResume, actionRelease}, rebootAction(unknown[0])) {
			err = fmt.Errorf("%w (did you mean --%s?)", err, unknown[0])
		}
	case len(nodes) > 0:
		return nodes, nil
	case r.selector != nil:
		err = errors.New("no Node matches " + r.selector.String())
	default:
		err = errors.New("the cluster has no Nodes")
	}
	return nil, problem.Wrap(problem.NodeMissing, err, "nothing was changed")
}

// write makes the edits in order, and stops at the first that fails.
func (r *rebootRun) write(ctx context.Context, edits []fleet.Edit) error {
	for _, edit := range edits {
		err := r.writeOne(ctx, edit)
		switch {
		case problem.CodeOf(err) == problem.NodeMissing:
			r.mirror.Apply(model.NodeChange{Gone: edit.Node.Name})
		case err != nil && ctx.Err() != nil:
			err = problem.Wrap(problem.RolloutLeft, errors.New("interrupted while writing to Node "+edit.Node.Name), "")
			fallthrough
		case err != nil:
			return fmt.Errorf("%w\n%s", err, r.writtenSoFar())
		}
	}
	return nil
}

func (r *rebootRun) writtenSoFar() string {
	switch {
	case len(r.result.Changed) == 0:
		return "No other node was changed"
	case r.action == actionAsk:
		return "These were asked, and will reboot unless you run bowout reboot --cancel for them: " + text.Few(r.result.Changed)
	}
	return "Run the command again for the rest. Changed so far: " + text.Few(r.result.Changed)
}

func (r *rebootRun) writeOne(ctx context.Context, edit fleet.Edit) error {
	const tries = 5
	for n, try := edit.Node, 1; ; try++ {
		to := edit.Apply(n.Turn)
		if to == n.Turn {
			return nil
		}
		current, err := r.client.WriteOrders(ctx, n, to)
		r.mirror.Apply(model.NodeChange{Seen: current})
		if err == nil {
			r.result.Changed = append(r.result.Changed, n.Name)
		}
		if !errors.Is(err, kube.ErrNodeChanged) || try == tries {
			return err
		}
		n = current.Node
	}
}

// say prints a line for people, which with -o json goes to standard error.
func (r *rebootRun) say(line string) {
	out := r.cmd.OutOrStdout()
	if r.asJSON {
		out = r.cmd.ErrOrStderr()
	}
	_, _ = fmt.Fprintln(out, text.Clean(line)) // a reader that has gone away changes nothing
}

func (r *rebootRun) finish(err error) error {
	if !r.asJSON {
		return err
	}
	if err != nil {
		r.result.Error, r.result.Code = err.Error(), kube.CodeOf(err)
	}
	return errors.Join(err, view.JSON(r.cmd.OutOrStdout(), r.result))
}
