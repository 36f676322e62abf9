package main

import (
	"cmp"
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
	"bowout/agent/config"
	"bowout/agent/kube"
	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/report"
	"bowout/agent/report/progress"
	"bowout/agent/report/view"
	"bowout/internal/problem"
)

func newDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain [NODE]",
		Short: "Take a node out of service, or remove it",
		Long: `Cordon a node and evict its pods tier by tier. Disruption budgets always hold.
The node stays out of service, across reboots, until 'bowout restore'.
Only --remove takes it out of load balancers, and heeds settle and min-hold.
A handover pauses the kubelet, so it needs root on the node itself.

If the drain fails, times out or is interrupted, it is undone. The exit code is
then 1, or 3 if the node could not be put back into service.`,
		Example: `  bowout drain                  this node, with its kubelet's credentials
  sudo bowout drain --handover 10s
  bowout drain worker-1 --timeout 30m
  kubectl bowout drain worker-1 --context prod --remove`,
		Args: atMost(1),
	}
	addClusterFlags(cmd, "unmanaged-pods", "emptydir-pods", "control-plane-network", "tier-rules", "settle", "min-hold", "handover", "run-dir")
	var drain machine.ManualDrain
	flags := cmd.Flags()
	timeout := flags.Duration("timeout", 10*time.Minute, "undo the drain if it takes longer; 0 waits for ever")
	flags.BoolVar(&drain.Daemons, "daemonsets", false, "evict DaemonSet pods too, last")
	flags.BoolVar(&drain.Remove, "remove", false, "evict DaemonSet pods too, wait for volumes, and delete the Node")
	flags.BoolVar(&drain.Force, "force", false, "destroy emptyDir data and pods with no controller; remove a node that is not Ready")
	output := addOutput(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadSettings(cmd, args)
		if err != nil {
			return err
		}
		if *timeout < 0 {
			return usage(cmd, fmt.Errorf("--timeout is %s: it cannot be negative", *timeout))
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		if *timeout > 0 {
			drain.Deadline = time.Now().Add(*timeout)
			timedOut := problem.Wrap(problem.DrainTimedOut, fmt.Errorf("the drain timed out after %s", *timeout), "")
			ctx, stop = context.WithDeadlineCause(ctx, drain.Deadline, timedOut)
			defer stop()
		}
		drain.Daemons = drain.Daemons || drain.Remove
		result, err := drainNode(ctx, cmd, operatorClient(cmd, cfg), drain, cfg, output.json())
		return result.finish(cmd, err, output.json())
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

// drainResult is the JSON output of drain.
type drainResult struct {
	Node string `json:"node"`
	// Outcome is drained, removed, refused (nothing was changed), undone or stranded.
	Outcome  string       `json:"outcome"`
	Code     problem.Code `json:"code,omitempty"`
	Error    string       `json:"error,omitempty"`
	Blockers []string     `json:"blockers,omitempty"`
	Asked    []string     `json:"asked"`
	Left     []string     `json:"left"`

	// remaining explains those of Left that an operator would expect to be gone.
	remaining []string
}

func drainNode(ctx context.Context, cmd *cobra.Command, client *kube.Client, drain machine.ManualDrain, cfg config.Config, asJSON bool) (drainResult, error) {
	policy := cfg.Policy
	identity, err := identify(ctx, cmd, client)
	result := drainResult{Node: identity.Node, Outcome: "refused", Asked: []string{}, Left: []string{}}
	if err != nil {
		return result, err
	}
	if drain.Remove && identity.Kubelet {
		return result, problem.Wrap(problem.RightsMissing, errors.New("a kubelet's credentials may not delete a Node"), "give --kubeconfig an administrator's")
	}
	node, err := client.Node(ctx)
	if err != nil {
		return result, err
	}
	pauser, err := pauserFor(cmd, cfg, node)
	if err != nil {
		return result, err
	}
	if pauser == nil {
		policy.Handover = 0
	}
	pods, err := client.Pods(ctx)
	if err != nil {
		return result, err
	}
	if err := objection(drain, node, pods, policy); err != nil {
		return result, err
	}
	// A pod that arrives after that check must not lose its emptyDir data either.
	keepingData := policy
	keepingData.InPlace = "" // A command may run far from the node, and has no runtime.
	keepingData.SkipEmptyDir = policy.SkipEmptyDir || !drain.Force

	out := cmd.OutOrStdout()
	if asJSON {
		out = cmd.ErrOrStderr()
	}
	display := progress.NewQueue(progress.New(out, terminalWidth(out), time.Now()))
	defer display.Close()
	var reporter agent.Reporter = display
	var remove func(context.Context) error
	result.Outcome = "drained"
	if drain.Remove {
		result.Outcome = "removed"
		last := &removal{Reporter: display, client: client, drain: drain, policy: policy}
		reporter, remove = last, last.deleteNode
	}
	done, err := agent.Agent{
		Machine: machine.Options{Policy: keepingData, Manual: &drain, Seed: rand.Uint64()},
		Cluster: client, Workloads: client, Pauser: pauser, Reporter: reporter,
	}.Drain(ctx, remove)
	for _, pod := range done.Pods {
		if pod.Remains && pod.Exited.IsZero() {
			result.remaining = append(result.remaining, report.Clean(pod.ID()+": "+pod.Reason))
		}
		if pod.Verdict == plan.Leave {
			result.Left = append(result.Left, pod.ID())
		} else if !pod.Asked.IsZero() {
			result.Asked = append(result.Asked, pod.ID())
		}
	}
	return result, err
}

// objection is why the drain must not go ahead, with its code, or nil.
func objection(drain machine.ManualDrain, node *machine.Node, pods []*plan.Pod, policy plan.Policy) error {
	switch err := drain.Objection(node, pods, policy, time.Now()); {
	case err == nil:
		return nil
	case drain.Remove && !node.Ready():
		return problem.Wrap(problem.NodeNotReady, err, "")
	default:
		return problem.Wrap(problem.WouldDestroy, err, "")
	}
}

// finish prints the result, and returns the command's error.
func (r drainResult) finish(cmd *cobra.Command, err error, asJSON bool) error {
	if err != nil {
		r.Code, r.Error = cmp.Or(kube.CodeOf(err), problem.DrainFailed), err.Error()
	}
	if failure, ok := errors.AsType[*agent.DrainError](err); ok {
		r.Outcome, r.Error, r.Blockers = "undone", failure.Cause.Error(), failure.Blockers
		err = fmt.Errorf("%w\nThe drain was undone; pods that were already evicted stay evicted", failure)
		if !failure.Undone {
			r.Outcome = "stranded"
			err = &exitError{exitMarksLeft, fmt.Errorf("%w\nThe drain could not be undone: run 'bowout restore %s'", failure, r.Node)}
		}
	}
	out := cmd.OutOrStdout()
	var printed error
	var left string
	if len(r.remaining) > 0 {
		left = "These pods were left running:\n  " + strings.Join(r.remaining, "\n  ") + "\n"
	}
	switch {
	case asJSON:
		printed = view.JSON(out, r)
	case r.Outcome == "drained":
		_, printed = fmt.Fprintf(out, "Node %s is drained.\n%s'bowout restore %[1]s' puts it back into service.\n", r.Node, left)
	case r.Outcome == "removed":
		_, printed = fmt.Fprintf(out, "Node %s is removed.\n%sA running kubelet registers the Node again: stop it, or switch the machine off.\n", r.Node, left)
	}
	return cmp.Or(err, printed)
}
