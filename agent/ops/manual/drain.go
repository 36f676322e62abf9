// Package manual does the work of bowout drain and bowout restore.
package manual

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"bowout/agent"
	"bowout/agent/config"
	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/host/kubelet"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops"
	"bowout/agent/ops/drive"
	"bowout/agent/ops/view"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// Order is what the command line asks for each node.
type Order struct {
	// Drain has no deadline yet: each node gets the whole Timeout.
	Drain   cause.ManualDrain
	Timeout time.Duration
	Pods    plan.Command
	DryRun  DryRun
	// RefuseDaemons is --ignore-daemonsets=false in a drain that leaves them.
	RefuseDaemons bool
}

// Drainer is one run of bowout drain.
type Drainer struct {
	Order
	Settings ops.Settings
	// Connect returns a client for the named node, or with no name for this host's.
	Connect func(node string) *kube.Client
	// Out takes the results, as JSON if that is set.
	Out  io.Writer
	JSON bool
	// Progress takes the lines of a drain under way. Width is nil unless it is a terminal.
	Progress io.Writer
	Width    func() int
	Warn     func(string)
}

// DrainNode drains one node, or with no name this host's. heading, if any, is its first line.
func (d Drainer) DrainNode(ctx context.Context, name, heading string) (Result, error) {
	if d.Timeout > 0 {
		d.Drain.Deadline = time.Now().Add(d.Timeout)
		timedOut := problem.Wrap(problem.DrainTimedOut, fmt.Errorf("the drain timed out after %s", d.Timeout), "")
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, d.Drain.Deadline, timedOut)
		defer cancel()
	}
	client := d.Connect(name)
	defer client.Close()
	result := newResult(name, outcomeRefused)
	node, err := d.readNode(ctx, client, &result)
	if err != nil {
		return result, err
	}
	settings := d.Settings.For(node)
	result.Settings = "own"
	if settings.Published {
		result.Settings = "node"
	}
	policy := settings.Policy
	policy.Command = d.Pods
	policy.InPlace = "" // A command may run far from the node, and has no runtime.
	var pauser agent.Pauser
	if !d.Pods.Delete {
		if pauser, err = d.pauserFor(settings.Config, node); err != nil {
			return result, err
		}
	}
	if pauser == nil {
		policy.Handover, policy.AutoHandover = 0, false
	}

	display := view.NewQueue(view.NewDisplay(d.Progress, d.Width, time.Now()))
	defer display.Close()
	for _, line := range []string{heading, settings.Origin} {
		if line != "" {
			display.Note(pass.Note{At: time.Now(), Text: line})
		}
	}
	pods, err := client.Pods(ctx)
	if err != nil {
		return result, err
	}
	if err := d.objection(node, pods, policy); err != nil {
		return result, err
	}
	if d.DryRun != DryRunNone {
		if err = d.runDry(ctx, client, node, pods, policy, &result); err == nil {
			result.Outcome = outcomeDryRun
		}
		return result, err
	}
	d.Drain.By = ops.Operator(ctx, client)
	err = d.run(ctx, agent.Command{Cluster: client, Pauser: pauser, Reporter: display}, client, policy, &result)
	return result, err
}

// readNode finds out which node is meant, puts its name into the result, and reads it.
func (d Drainer) readNode(ctx context.Context, client *kube.Client, result *Result) (*model.Node, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	identity, err := client.Identity(ctx)
	if identity.Node != "" {
		result.Node = identity.Node
	}
	if err != nil {
		return nil, err
	}
	if d.Drain.Remove && identity.Kubelet {
		return nil, problem.Wrap(problem.RightsMissing, errors.New("a kubelet's credentials may not delete a Node"), "give --kubeconfig an administrator's")
	}
	return client.Node(ctx)
}

// run gives the loop its drain, and puts what came of it into the result.
func (d Drainer) run(ctx context.Context, loop agent.Command, client *kube.Client, policy plan.Policy, result *Result) error {
	// A pod that arrives after the objections must not lose its emptyDir data either.
	keepingData := policy
	if !d.Drain.DestroysEmptyDirs() {
		keepingData.EmptyDir = plan.SkipPods
	}
	loop.Options = engine.Options{Policy: keepingData, Manual: &d.Drain, Seed: rand.Uint64()}
	var remove func(context.Context, pass.Status) error
	result.Outcome, result.partial = outcomeDrained, d.Drain.Partial
	if d.Drain.Remove {
		result.Outcome = outcomeRemoved
		remove = removal{client, d.Drain, policy}.deleteNode
	}
	done, err := drive.Drain(ctx, loop, remove)
	result.takePods(done.Pods, err == nil)
	if result.Outcome == outcomeDrained && done.Outcome != pass.OutcomeDrained {
		result.Outcome = outcomeUnconfirmed
	}
	return err
}

// objection adds the objection of --ignore-daemonsets=false to those of any drain.
func (d Drainer) objection(node *model.Node, pods []*model.Pod, policy plan.Policy) error {
	var daemons []string
	for _, pod := range pods {
		if d.RefuseDaemons && pod.Owner.Kind == "DaemonSet" && !pod.Finished && d.Pods.Includes(pod) {
			daemons = append(daemons, pod.ID())
		}
	}
	if len(daemons) > 0 {
		return fmt.Errorf("the node has DaemonSet pods, and --ignore-daemonsets is false: %s\n"+
			"Leave them with --ignore-daemonsets, or evict them with --daemonsets", text.Few(daemons))
	}
	return objection(d.Drain, node, pods, policy)
}

// objection is why the drain must not go ahead, with its code, or nil.
func objection(drain cause.ManualDrain, node *model.Node, pods []*model.Pod, policy plan.Policy) error {
	switch err := drain.Objection(node, pods, policy, time.Now()); {
	case err == nil:
		return nil
	case drain.Remove && !drain.Force && !node.Ready():
		return problem.Wrap(problem.NodeNotReady, err, "")
	default:
		return problem.Wrap(problem.WouldDestroy, err, "")
	}
}

// pauserFor returns nil if a command's drain has no handover. It never pauses one host's kubelet for another's pods.
func (d Drainer) pauserFor(cfg config.Config, node *model.Node) (pauser agent.Pauser, err error) {
	if cfg.Policy.Handover == 0 {
		return pauser, nil
	}
	if ops.IsThisHost(node) && (!cfg.Policy.AutoHandover || os.Geteuid() == 0) {
		return kubelet.PauserOfThisHost(cfg.RunDir, cfg.RuntimeSocket), nil
	}
	if cfg.Policy.AutoHandover {
		return pauser, nil
	}
	elsewhere := fmt.Errorf("a handover pauses the kubelet of this host, and %s does not report this host's boot ID", node.Name)
	if d.Settings.Flags.Changed("handover") {
		return pauser, problem.Wrap(problem.HandoverImpossible, elsewhere, "run this on the node itself, or leave out --handover")
	}
	d.Warn("the setting handover is ignored: " + elsewhere.Error())
	return pauser, nil
}
