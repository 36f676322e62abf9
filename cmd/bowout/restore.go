package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bowout/agent"
	"bowout/agent/engine/pass"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops/fleet"
	"bowout/agent/ops/view"
	"bowout/agent/problem"
	"bowout/agent/report"
	"bowout/agent/text"
)

func newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore [NODE]",
		Short: "Put a drained node back into service",
		Long: `Take bowout's marks off a node, whichever cause set them, and no others. It
needs no agent. A condition or a notice that still stands does not drain the
node again until it next arises. A pod that a surge took from its ReplicaSet is
given back.

The exit code is 1 if the annotation bowout.dev/hold keeps the node cordoned.`,
		Example: `  bowout restore
  kubectl bowout restore worker-1 --context prod`,
		Args: atMost(1),
	}
	addClusterFlags(cmd)
	flags := cmd.Flags()
	force := flags.Bool("force", false, "also if the record cannot be read, or says that the node is going down")
	uninstall := flags.Bool("uninstall", false, "with the agent's credentials, remove every trace of bowout from the Node")
	wait := flags.Duration("wait", 15*time.Second, "how long evicted DaemonSet pods may take to come back")
	output := addOutput(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadSettings(cmd, args)
		if err != nil {
			return err
		}
		client, undo := operatorClient(cmd, cfg), model.Restore
		if *uninstall {
			client, undo, *wait = agentClient(cmd, cfg), model.Abandon, 0
		}
		ctx := cmd.Context()
		identity, err := identify(ctx, cmd, client)
		var restored agent.Restored
		if err == nil {
			restored, err = agent.Restore(ctx, client, func(node *model.Node) (model.Marks, error) {
				marks, err := undo(node, *force, time.Now())
				return marks, restoreRefusal(node, err)
			})
		}
		var leftovers []problem.Problem
		if err == nil {
			leftovers = windUpSurges(ctx, client, &restored)
			err = removeTurn(ctx, client, &restored, *uninstall)
		}
		if err == nil && !*uninstall {
			leftovers = append(leftovers, removeDrainConditions(ctx, client, cfg.RunDir, restored.Node)...)
		}
		if err == nil && *uninstall {
			err = client.RemoveConditions(ctx, report.ShutdownProtected, report.DrainInProgress, report.Drained)
		}
		if err == nil && *uninstall && restored.Node.Published.Text != "" {
			err = client.Unpublish(ctx)
		}
		if err == nil && *uninstall {
			err = removePauses(ctx, client, &restored)
		}
		if err == nil && restored.TaintLeft {
			err = problem.Wrap(problem.TaintForbidden, errors.New("the API server refused to lift the taint bowout.dev/draining, which keeps pods off the node; a kubelet's credentials never may"),
				"run 'bowout restore "+restored.Node.Name+"' as an administrator")
		}
		if err != nil {
			if output.json() {
				// The failure matters more than an error in printing it.
				_ = view.JSON(cmd.OutOrStdout(), restoreFailure{identity.Node, cmp.Or(kube.CodeOf(err), problem.RestoreFailed), err.Error()})
			}
			return err
		}
		result := describeRestore(ctx, client, restored, leftovers, *wait)
		if output.json() {
			err = view.JSON(cmd.OutOrStdout(), result)
		} else {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(result.lines, "\n"))
		}
		if err == nil && result.Held && !*uninstall {
			return errors.New("a hold keeps the node cordoned: remove it with 'kubectl annotate node " + result.Node + " bowout.dev/hold-'")
		}
		return err
	}
	return cmd
}

// removeTurn ends a reboot's turn, and so a halt. Only an uninstall also forgets the need.
func removeTurn(ctx context.Context, client *kube.Client, restored *agent.Restored, uninstall bool) error {
	change := model.TurnMarks.WithoutTurn
	if uninstall {
		change = func(m model.TurnMarks) model.TurnMarks {
			return model.TurnMarks{Paused: m.Paused, FleetPaused: m.FleetPaused}
		}
	}
	if change(restored.Node.Turn) == restored.Node.Turn {
		return nil
	}
	changed, err := client.ChangeTurn(ctx, change)
	restored.Changed = restored.Changed || changed
	return err
}

// removePauses takes this Node's share of the fleet's pause too. The other Nodes keep theirs, so the fleet stays paused.
func removePauses(ctx context.Context, client *kube.Client, restored *agent.Restored) error {
	if marks := restored.Node.Turn; !marks.Paused && !marks.FleetPaused {
		return nil
	}
	current, err := client.Node(ctx)
	if err != nil {
		return err
	}
	to := current.Turn
	to.Paused, to.FleetPaused = false, false
	_, err = client.WriteOrders(ctx, current, to)
	restored.Changed = true
	return err
}

// windUpSurges leaves one copy of each pod that a surge took from its ReplicaSet, and returns what it could not do.
// The node stays, so the pod does too. Credentials that may not give it back evict it, if its budget allows.
func windUpSurges(ctx context.Context, client *kube.Client, restored *agent.Restored) (left []problem.Problem) {
	pods, err := client.Pods(ctx)
	if err != nil && restored.Changed {
		return []problem.Problem{problem.Warn(problem.PodsUnknown, "cannot tell whether a surge is left: "+err.Error(), "")}
	}
	for _, pod := range pods {
		if !pod.Surging || pod.Terminating() {
			continue
		}
		restored.Changed = true
		done := func(a pass.Answer) bool { return a.Kind == pass.Accepted || a.Kind == pass.NotFound }
		undo := client.Surge(ctx, pass.Surge{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Undo: true})
		if done(undo) {
			continue
		}
		eviction := client.Stop(ctx, pass.Stop{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Grace: max(pod.Grace, time.Second)})
		if !done(eviction) {
			left = append(left, problem.Warn(problem.SurgeFailed, "cannot give "+pod.ID()+" back to its ReplicaSet: "+undo.Detail,
				"run 'bowout restore "+restored.Node.Name+"' as an administrator"))
		}
	}
	return left
}

// removeDrainConditions takes back the word of a drain from a Node that has no agent left to do so.
func removeDrainConditions(ctx context.Context, client *kube.Client, runDir string, node *model.Node) []problem.Problem {
	described := fleet.DescribeFrom(agentless(runDir, node), []*model.Node{node}, time.Now())[0]
	tellsOfDrain := node.Condition(report.Drained).Status == "True" || node.Condition(report.DrainInProgress).Status == "True"
	if !tellsOfDrain || described.HasAgent {
		return nil
	}
	if err := client.RemoveConditions(ctx, report.DrainInProgress, report.Drained); err != nil {
		return []problem.Problem{problem.Warn(problem.ReportFailed, "its conditions still tell of the drain: "+err.Error(), "start the node's agent")}
	}
	return nil
}

// restoreRefusal adds a code to the error, if any, of model.Restore or model.Abandon.
func restoreRefusal(node *model.Node, err error) error {
	if err == nil {
		return nil
	}
	if _, unreadable := model.ParseRecord(node.Marks.Record); unreadable != nil {
		return problem.Wrap(problem.RecordUnreadable, err, "")
	}
	return problem.Wrap(problem.HostGoingDown, err, "")
}

// restoreFailure is the JSON output of a restore that failed. It leaves out the Node's state, which may not be known.
type restoreFailure struct {
	Node  string       `json:"node"`
	Code  problem.Code `json:"code"`
	Error string       `json:"error"`
}

// restoreResult is the output of restore.
type restoreResult struct {
	Node     string `json:"node"`
	Changed  bool   `json:"changed"`
	Cordoned bool   `json:"cordoned"`
	Held     bool   `json:"held"`
	// Code is set if a hold keeps the node cordoned.
	Code     problem.Code `json:"code,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	// Faults are Warnings with their codes.
	Faults []problem.Problem `json:"faults,omitempty"`

	lines []string
}

func (r *restoreResult) warn(code problem.Code, text string) {
	r.Warnings, r.Faults = append(r.Warnings, text), append(r.Faults, problem.Warn(code, text, ""))
}

func describeRestore(ctx context.Context, client *kube.Client, restored agent.Restored, leftovers []problem.Problem, wait time.Duration) restoreResult {
	node := restored.Node
	result := restoreResult{Node: node.Name, Changed: restored.Changed, Cordoned: node.Marks.Cordoned, Held: node.Held && node.Marks.Cordoned}
	switch {
	case result.Held:
		result.Code = problem.NodeHeld
		result.lines = []string{"Node " + node.Name + " stays cordoned."}
	case result.Cordoned:
		result.lines = []string{"Node " + node.Name + " has no marks of bowout's now.",
			"It stays cordoned, since someone else cordoned it: 'kubectl uncordon' lifts that."}
	case result.Changed:
		result.lines = []string{"Node " + node.Name + " is back in service."}
	default:
		result.lines = []string{"Node " + node.Name + " is in service already."}
	}
	for _, left := range leftovers {
		result.warn(left.Code, left.String())
	}
	if restored.SlotProblem != "" {
		result.warn(problem.SlotFailed, "its slot is still taken: "+restored.SlotProblem)
	}
	if record := restored.Record; record != nil && len(record.PerNode) > 0 && wait > 0 {
		roll, missing, err := agent.AwaitReturns(ctx, client, record, wait)
		if err != nil {
			result.warn(problem.PodsUnknown, "cannot tell whether its per-node pods came back: "+err.Error())
		}
		if len(roll.Back) > 0 {
			result.lines = append(result.lines, text.Clean(roll.String()))
		}
		for _, absence := range missing {
			result.warn(problem.PerNodePodMissing, absence.String())
		}
	}
	for _, warning := range result.Warnings {
		result.lines = append(result.lines, "warning: "+text.Clean(warning))
	}
	return result
}
