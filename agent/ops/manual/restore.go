package manual

import (
	"context"
	"errors"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops/drive"
	"bowout/agent/ops/fleet"
	"bowout/agent/problem"
	"bowout/agent/report"
	"bowout/agent/text"
)

// RestoreOptions are the flags of bowout restore.
type RestoreOptions struct {
	Force, Uninstall bool
	// Wait is how long evicted per-node pods may take to come back.
	Wait   time.Duration
	RunDir string
}

// Restore puts the client's node back into service.
func Restore(ctx context.Context, client *kube.Client, options RestoreOptions) (RestoreResult, error) {
	undo := model.Restore
	if options.Uninstall {
		undo, options.Wait = model.Abandon, 0
	}
	restored, err := drive.Restore(ctx, client, func(node *model.Node) (model.Marks, error) {
		marks, err := undo(node, options.Force, time.Now())
		return marks, restoreRefusal(node, err)
	})
	if err != nil {
		return RestoreResult{}, err
	}
	leftovers := windUpSurges(ctx, client, &restored)
	if err := removeTurn(ctx, client, &restored, options.Uninstall); err != nil {
		return RestoreResult{}, err
	}
	if !options.Uninstall {
		leftovers = append(leftovers, removeDrainConditions(ctx, client, options.RunDir, restored.Node)...)
	} else if err := removeTraces(ctx, client, &restored); err != nil {
		return RestoreResult{}, err
	}
	if restored.TaintLeft {
		return RestoreResult{}, problem.Wrap(problem.TaintForbidden,
			errors.New("the API server refused to lift the taint bowout.dev/draining, which keeps pods off the node; a kubelet's credentials never may"),
			"run 'bowout restore "+restored.Node.Name+"' as an administrator")
	}
	return describeRestore(ctx, client, restored, leftovers, options.Wait), nil
}

// removeTraces takes off the Node what only an uninstall does.
func removeTraces(ctx context.Context, client *kube.Client, restored *drive.Restored) error {
	if err := client.RemoveConditions(ctx, append(report.OwnDrainConditions(restored.Node), report.ShutdownProtected)...); err != nil {
		return err
	}
	if restored.Node.Published.Text != "" {
		if err := client.Unpublish(ctx); err != nil {
			return err
		}
	}
	return removePauses(ctx, client, restored)
}

// removeTurn ends a reboot's turn, and so a halt. Only an uninstall also forgets the need.
func removeTurn(ctx context.Context, client *kube.Client, restored *drive.Restored, uninstall bool) error {
	change := model.TurnMarks.WithoutTurn
	if uninstall {
		change = func(m model.TurnMarks) model.TurnMarks {
			return model.TurnMarks{Autoscalers: m.LetAutoscalersBack().Autoscalers, Paused: m.Paused, FleetPaused: m.FleetPaused, Parking: m.Parking}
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
func removePauses(ctx context.Context, client *kube.Client, restored *drive.Restored) error {
	if marks := restored.Node.Turn; marks.Paused == "" && marks.FleetPaused == "" && marks.Parking == "" {
		return nil
	}
	current, err := client.Node(ctx)
	if err != nil {
		return err
	}
	to := current.Turn
	to.Paused, to.FleetPaused, to.Parking = "", "", ""
	_, err = client.WriteOrders(ctx, current, to)
	restored.Node.Turn, restored.Changed = to, true
	return err
}

// windUpSurges leaves one copy of each pod that a surge took from its ReplicaSet, and returns what it could not do.
// The node stays, so the pod does too. Credentials that may not give it back evict it, if its budget allows.
func windUpSurges(ctx context.Context, client *kube.Client, restored *drive.Restored) (left []problem.Problem) {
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
	described := fleet.DescribeHere(runDir, node, time.Now())
	own := report.OwnDrainConditions(node)
	tellsOfDrain := slices.ContainsFunc(own, func(kind string) bool { return node.Condition(kind).Status == "True" })
	if !tellsOfDrain || described.HasAgent {
		return nil
	}
	if err := client.RemoveConditions(ctx, own...); err != nil {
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

// RestoreResult is the output of restore.
type RestoreResult struct {
	Node     string `json:"node"`
	Changed  bool   `json:"changed"`
	Cordoned bool   `json:"cordoned"`
	Held     bool   `json:"held"`
	// Code is set if a hold keeps the node cordoned.
	Code     problem.Code `json:"code,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	// Faults are Warnings with their codes.
	Faults []problem.Problem `json:"faults,omitempty"`

	// Lines are for people.
	Lines []string `json:"-"`
}

func (r *RestoreResult) warn(code problem.Code, text string) {
	r.Warnings, r.Faults = append(r.Warnings, text), append(r.Faults, problem.Warn(code, text, ""))
}

func describeRestore(ctx context.Context, client *kube.Client, restored drive.Restored, leftovers []problem.Problem, wait time.Duration) RestoreResult {
	node := restored.Node
	result := RestoreResult{Node: node.Name, Changed: restored.Changed, Cordoned: node.Marks.Cordoned, Held: node.Held && node.Marks.Cordoned}
	switch {
	case result.Held:
		result.Code = problem.NodeHeld
		result.Lines = []string{"Node " + node.Name + " stays cordoned."}
	case result.Cordoned:
		result.Lines = []string{"Node " + node.Name + " has no marks of bowout's now.",
			"It stays cordoned, since someone else cordoned it: 'kubectl uncordon' lifts that."}
	case result.Changed:
		result.Lines = []string{"Node " + node.Name + " is back in service."}
	default:
		result.Lines = []string{"Node " + node.Name + " is in service already."}
	}
	if node.Turn.Parking.Holds(time.Now()) {
		result.Lines = append(result.Lines, "It is still parked: 'bowout unpark "+node.Name+"' ends that.")
	}
	for _, left := range leftovers {
		result.warn(left.Code, left.String())
	}
	if restored.SlotProblem != "" {
		result.warn(problem.SlotFailed, "its slot is still taken: "+restored.SlotProblem)
	}
	if record := restored.Record; record != nil && len(record.PerNode) > 0 && wait > 0 {
		returns, missing, err := drive.AwaitDaemonPods(ctx, client, record, wait)
		if err != nil {
			result.warn(problem.PodsUnknown, "cannot tell whether its per-node pods came back: "+err.Error())
		}
		if len(returns.Back) > 0 {
			result.Lines = append(result.Lines, text.Clean(returns.String()))
		}
		for _, workload := range missing {
			result.warn(problem.PerNodePodMissing, workload.String())
		}
	}
	for _, warning := range result.Warnings {
		result.Lines = append(result.Lines, "warning: "+text.Clean(warning))
	}
	return result
}
