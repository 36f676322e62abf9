package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent"
	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops/view"
	"bowout/agent/problem"
	"bowout/agent/text"
)

func newDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain [NODE...]",
		Short: "Take nodes out of service, or remove them",
		Long: `Cordon a node and evict its pods tier by tier. Disruption budgets hold, unless
--disable-eviction is given. The node stays out of service, across reboots,
until 'bowout restore'. Only --remove takes it out of load balancers, and heeds
settle and min-hold. A handover pauses the kubelet, so it needs root on the node
itself.

It takes the flags of kubectl drain. It goes by the settings that the node's
agent publishes, unless a flag or a variable overrides them. Several nodes are
drained one after another, and a failure stops there.

If a drain fails, times out or is interrupted, it is undone. The exit code is
then 1, or 3 if the node could not be put back into service.`,
		Example: `  bowout drain                  this node, with its kubelet's credentials
  sudo bowout drain --handover 10s
  bowout drain worker-1 worker-2 --timeout 30m
  bowout drain -l pool=blue --delete-emptydir-data --dry-run=server
  kubectl bowout drain worker-1 --context prod --remove`,
	}
	addClusterFlags(cmd, "unmanaged-pods", "emptydir-pods", "control-plane-network", "tier-rules", "settle", "min-hold", "handover", "run-dir")
	flags, output := addDrainFlags(cmd), addOutput(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadSettings(cmd, args)
		if err != nil {
			return err
		}
		order, err := flags.order(cmd, args)
		if err != nil {
			return usage(cmd, err)
		}
		if flags.disableEviction && cmd.Flags().Changed("handover") && cfg.Policy.Handover > 0 {
			return usage(cmd, errors.New("a handover is for evictions, so --handover cannot go with --disable-eviction"))
		}
		if flags.gracePeriod == 0 {
			cmd.PrintErrln("warning: --grace-period=0 gives 1s, and pods are still waited for; --skip-wait-for-delete-timeout limits that wait")
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		c := drainCommand{drainOrder: order, cmd: cmd, own: cfg, asJSON: output.json()}
		if len(args) > 1 || strings.TrimSpace(flags.selector) != "" {
			return c.drainSeveral(ctx, flags, args)
		}
		result, err := c.drainNode(ctx, cfg.NodeName, "")
		return result.finish(cmd, err, c.asJSON)
	}
	return cmd
}

// interruptible ends a context on the first signal, and leaves a second one to kill the process.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A reader that goes away must not leave the node half drained.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		select {
		case <-signals:
			cancel(problem.Wrap(problem.DrainInterrupted, errors.New("interrupted"), ""))
		case <-ctx.Done():
		}
		signal.Reset(os.Interrupt, syscall.SIGTERM)
	}()
	return ctx, func() { cancel(nil) }
}

// drainNode drains one node, or with no name this host's. heading, if any, is its first line.
func (c drainCommand) drainNode(ctx context.Context, name, heading string) (drainResult, error) {
	if c.timeout > 0 {
		c.drain.Deadline = time.Now().Add(c.timeout)
		timedOut := problem.Wrap(problem.DrainTimedOut, fmt.Errorf("the drain timed out after %s", c.timeout), "")
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, c.drain.Deadline, timedOut)
		defer cancel()
	}
	c.own.NodeName = name
	client := operatorClient(c.cmd, c.own)
	defer client.Close()
	result := newDrainResult(name, outcomeRefused)
	node, err := c.readNode(ctx, client, &result)
	if err != nil {
		return result, err
	}
	settings := settingsFor(c.cmd, c.own, node)
	result.Settings = "own"
	if settings.published {
		result.Settings = "node"
	}
	policy := settings.Policy
	policy.Command = c.pods
	policy.InPlace = "" // A command may run far from the node, and has no runtime.
	var pauser agent.Pauser
	if !c.pods.Delete {
		if pauser, err = pauserFor(c.cmd, settings.Config, node); err != nil {
			return result, err
		}
	}
	if pauser == nil {
		policy.Handover = 0
	}

	out := c.cmd.OutOrStdout()
	if c.asJSON {
		out = c.cmd.ErrOrStderr()
	}
	display := view.NewQueue(view.NewDisplay(out, terminalWidth(out), time.Now()))
	defer display.Close()
	for _, line := range []string{heading, settings.origin} {
		if line != "" {
			display.Note(pass.Note{At: time.Now(), Text: line})
		}
	}
	pods, err := client.Pods(ctx)
	if err != nil {
		return result, err
	}
	if err := c.objection(node, pods, policy); err != nil {
		return result, err
	}
	if c.dryRun != dryRunNone {
		if err = c.runDry(ctx, client, node, pods, policy, &result); err == nil {
			result.Outcome = outcomeDryRun
		}
		return result, err
	}
	err = c.run(ctx, agent.Agent{Cluster: client, Workloads: client, Pauser: pauser, Reporter: display}, client, policy, &result)
	return result, err
}

// readNode finds out which node is meant, puts its name into the result, and reads it.
func (c drainCommand) readNode(ctx context.Context, client *kube.Client, result *drainResult) (*model.Node, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	identity, err := identify(ctx, c.cmd, client)
	if identity.Node != "" {
		result.Node = identity.Node
	}
	if err != nil {
		return nil, err
	}
	if c.drain.Remove && identity.Kubelet {
		return nil, problem.Wrap(problem.RightsMissing, errors.New("a kubelet's credentials may not delete a Node"), "give --kubeconfig an administrator's")
	}
	return client.Node(ctx)
}

// run gives the loop its drain, and puts what came of it into the result.
func (c drainCommand) run(ctx context.Context, loop agent.Agent, client *kube.Client, policy plan.Policy, result *drainResult) error {
	// A pod that arrives after the objections must not lose its emptyDir data either.
	keepingData := policy
	if !c.drain.DestroysEmptyDirs() {
		keepingData.EmptyDir = plan.SkipPods
	}
	loop.Machine = engine.Options{Policy: keepingData, Manual: &c.drain, Seed: rand.Uint64()}
	var remove func(context.Context) error
	result.Outcome, result.partial = outcomeDrained, c.drain.Partial
	if c.drain.Remove {
		result.Outcome = outcomeRemoved
		last := &removal{Reporter: loop.Reporter, client: client, drain: c.drain, policy: policy}
		loop.Reporter, remove = last, last.deleteNode
	}
	done, err := loop.Drain(ctx, remove)
	result.takePods(done.Pods, err == nil)
	if result.Outcome == outcomeDrained && done.Outcome != pass.OutcomeDrained {
		result.Outcome = outcomeUnconfirmed
	}
	return err
}

// objection adds the objection of --ignore-daemonsets=false to those of any drain.
func (c drainCommand) objection(node *model.Node, pods []*model.Pod, policy plan.Policy) error {
	var daemons []string
	for _, pod := range pods {
		if c.refuseDaemons && pod.Owner.Kind == "DaemonSet" && !pod.Finished && c.pods.Includes(pod) {
			daemons = append(daemons, pod.ID())
		}
	}
	if len(daemons) > 0 {
		return fmt.Errorf("the node has DaemonSet pods, and --ignore-daemonsets is false: %s\n"+
			"Leave them with --ignore-daemonsets, or evict them with --daemonsets", text.Few(daemons))
	}
	return objection(c.drain, node, pods, policy)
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
