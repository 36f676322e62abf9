package manual

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops/drive"
	"bowout/agent/problem"
	"bowout/agent/sorting"
	"bowout/agent/text"
)

// DryRun is the value of --dry-run.
type DryRun string

// The modes of --dry-run.
const (
	DryRunNone   DryRun = "none"
	DryRunClient DryRun = "client"
	DryRunServer DryRun = "server"
)

func (d *DryRun) String() string { return string(*d) }

// Type names the value in the help.
func (*DryRun) Type() string { return "mode" }

// Set also takes true and false, as kubectl does.
func (d *DryRun) Set(text string) error {
	switch on, err := strconv.ParseBool(text); {
	case err == nil && on:
		*d = DryRunClient
	case err == nil:
		*d = DryRunNone
	case DryRun(text) == DryRunNone || DryRun(text) == DryRunClient || DryRun(text) == DryRunServer:
		*d = DryRun(text)
	default:
		return errors.New("use none, client or server")
	}
	return nil
}

// runDry is the drain of --dry-run. It asks the planner once, and with server has
// the API server judge each request. It changes nothing.
func (d Drainer) runDry(ctx context.Context, client *kube.Client, n *model.Node, pods []*model.Pod, policy plan.Policy, result *Result) error {
	if d.DryRun == DryRunServer {
		if err := client.DryRunCordon(ctx, n.Name); err != nil {
			return err
		}
	}
	entries := plan.Make(pods, policy, d.Drain.Situation(n), time.Now()).Entries
	sorting.By(entries, func(a, b plan.Entry) int { return cmp.Compare(a.Tier, b.Tier) })
	result.steps = []string{"would cordon " + n.Name}
	for _, entry := range entries {
		id := entry.Pod.ID()
		result.steps = append(result.steps, text.Clean(dryRunStep(entry)))
		switch entry.Verdict {
		case model.Leave:
			result.Left = append(result.Left, id)
		case model.Evict:
			result.Asked = append(result.Asked, id)
			if d.DryRun == DryRunServer {
				result.Blockers = append(result.Blockers, refusalOf(ctx, client, entry)...)
			}
		default:
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if len(result.Blockers) > 0 {
		refused := drive.DrainError{Cause: errors.New("the API server would not stop these pods now; nothing was changed"), Blockers: result.Blockers}
		return problem.Wrap(problem.DrainFailed, errors.New(refused.Error()), "")
	}
	if d.Drain.Remove {
		result.steps = append(result.steps, "would delete Node "+n.Name)
		if d.DryRun == DryRunServer {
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
