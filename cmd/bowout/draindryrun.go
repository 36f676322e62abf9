package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"bowout/agent"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// runDry is the drain of --dry-run. It asks the planner once, and with server has
// the API server judge each request. It changes nothing.
func (c drainCommand) runDry(ctx context.Context, client *kube.Client, n *model.Node, pods []*model.Pod, policy plan.Policy, result *drainResult) error {
	if c.dryRun == dryRunServer {
		if err := client.DryRunCordon(ctx, n.Name); err != nil {
			return err
		}
	}
	entries := plan.Make(pods, policy, c.drain.Situation(n), time.Now()).Entries
	slices.SortStableFunc(entries, func(a, b plan.Entry) int { return cmp.Compare(a.Tier, b.Tier) })
	result.steps = []string{"would cordon " + n.Name}
	for _, entry := range entries {
		id := entry.Pod.ID()
		result.steps = append(result.steps, text.Clean(dryRunStep(entry)))
		switch entry.Verdict {
		case model.Leave:
			result.Left = append(result.Left, id)
		case model.Evict:
			result.Asked = append(result.Asked, id)
			if c.dryRun == dryRunServer {
				result.Blockers = append(result.Blockers, refusalOf(ctx, client, entry)...)
			}
		default:
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if len(result.Blockers) > 0 {
		refused := agent.DrainError{Cause: errors.New("the API server would not stop these pods now; nothing was changed"), Blockers: result.Blockers}
		return problem.Wrap(problem.DrainFailed, errors.New(refused.Error()), "")
	}
	if c.drain.Remove {
		result.steps = append(result.steps, "would delete Node "+n.Name)
		if c.dryRun == dryRunServer {
			return client.DryRunDeleteNode(ctx, n.Name)
		}
	}
	return nil
}

func dryRunStep(entry plan.Entry) string {
	switch id := entry.Pod.ID(); {
	case entry.Verdict == model.Leave:
		return "would leave " + id + ": " + entry.Reason
	case entry.Verdict != model.Evict:
		return "would wait for " + id + ": " + entry.Reason
	case entry.Method == model.Deletion:
		return fmt.Sprintf("would delete %s in tier %s, with %s of grace", id, entry.Tier, entry.Grace)
	default:
		return fmt.Sprintf("would evict %s in tier %s, with %s of grace", id, entry.Tier, entry.Grace)
	}
}

// refusalOf returns one line if the API server would not stop a pod, and otherwise none.
func refusalOf(ctx context.Context, client *kube.Client, entry plan.Entry) []string {
	pod := entry.Pod
	stop := pass.Stop{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Grace: entry.Grace, Delete: entry.Method == model.Deletion}
	answer := client.DryRunStop(ctx, stop)
	if answer.Kind == pass.NamespaceTerminating {
		stop.Delete = true // as the drain would
		answer = client.DryRunStop(ctx, stop)
	}
	switch {
	case answer.Kind == pass.Accepted || answer.Kind == pass.NotFound || answer.Kind == pass.Replaced:
		return nil
	case answer.Budget != "":
		return []string{pod.ID() + ": disruption budget " + answer.Budget + " allows no disruption"}
	}
	return []string{pod.ID() + ": " + answer.Detail}
}
