package drive

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"bowout/agent/engine/marks"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/recovery"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// Restorer is the API server, as far as an operator's restore needs it.
type Restorer interface {
	Node(ctx context.Context) (*model.Node, error)
	Pods(ctx context.Context) ([]*model.Pod, error)
	Mark(ctx context.Context, mark pass.Mark) pass.Marked
	ChangeTurn(ctx context.Context, change func(model.TurnMarks) model.TurnMarks) (bool, error)
	Survey(ctx context.Context, survey pass.Survey) pass.Surveyed
}

// Restored is the outcome of a restore.
type Restored struct {
	// Node is as it stands afterwards.
	Node *model.Node
	// Changed is false if the Node had none of bowout's marks.
	Changed bool
	// Record is the one that was undone, if it could be read.
	Record *model.Record
	// TaintLeft is true if the credentials could lift every mark but that.
	TaintLeft bool
	// SlotProblem says why the node's slot could not be freed.
	SlotProblem string
}

// Restore gives a Node the marks that want returns for it, and frees its slot.
func Restore(ctx context.Context, cluster Restorer, want func(*model.Node) (model.Marks, error)) (Restored, error) {
	current, err := cluster.Node(ctx)
	if err != nil {
		return Restored{}, err
	}
	result := Restored{Node: current}
	result.Record, _ = model.ParseRecord(current.Marks.Record) // want decides about one that cannot be read
	if err := result.write(ctx, cluster, want); err != nil {
		return result, err
	}
	if result.Node.Marks.Record == "" && result.Node.Turn.HasSlot() {
		if _, err := cluster.ChangeTurn(ctx, model.TurnMarks.WithoutSlot); err != nil {
			result.SlotProblem = err.Error()
		}
	}
	return result, nil
}

// write drives the agent's writer until the Node has its marks. An operator is
// waiting, so it gives up at once on anything but a conflict or a forbidden taint.
func (r *Restored) write(ctx context.Context, cluster Restorer, want func(*model.Node) (model.Marks, error)) error {
	const mostConflicts = 10
	var writer marks.Writer
	p := pass.New(rand.Uint64(), time.Now())
	for conflicts := 0; !r.Changed; {
		to, err := want(r.Node)
		if err != nil {
			return err
		}
		to.Tainted = to.Tainted || r.TaintLeft && r.Node.Marks.Tainted
		p.Now = time.Now()
		if writer.Write(p, r.Node, to, false) {
			return nil
		}
		decision := p.End(r.Node.Name)
		if len(decision.Effects) == 0 {
			select {
			case <-time.After(time.Until(decision.Wake)):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			continue
		}
		marked := cluster.Mark(ctx, decision.Effects[0].(pass.Mark))
		switch result := writer.Answered(p, marked); {
		case result == marks.Written:
			r.Node, r.Changed = marked.Node, true
		case result == marks.Mutated:
			return problem.Wrap(problem.MarksMutated, errors.New("an admission webhook changed the marks that were written to Node "+r.Node.Name),
				"see which are left with kubectl get node "+r.Node.Name+" -o yaml")
		case result == marks.TaintDenied && !r.TaintLeft:
			r.TaintLeft = true
		case result == marks.Conflict && conflicts < mostConflicts:
			r.Node = marked.Node
			conflicts++
		default:
			return errors.New("cannot write to Node " + r.Node.Name + ": " + marked.Answer.Detail)
		}
	}
	return nil
}

// AwaitDaemonPods waits for the per-node pods that a drain evicted to be ready
// again, for at most timeout, and explains those that are not.
func AwaitDaemonPods(ctx context.Context, cluster Restorer, record *model.Record, timeout time.Duration) (recovery.DaemonPodReturns, []pass.MissingWorkload, error) {
	poll := time.NewTicker(time.Second / 2)
	defer poll.Stop()
	for until := time.Now().Add(timeout); ; {
		pods, err := cluster.Pods(ctx)
		if err != nil {
			return recovery.DaemonPodReturns{}, nil, err
		}
		if returns := recovery.CheckDaemonPodsReturned(record, pods); returns.Complete() || time.Now().After(until) {
			return returns, append(returns.Unready, cluster.Survey(ctx, returns.Survey).Missing...), nil
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return recovery.DaemonPodReturns{}, nil, context.Cause(ctx)
		}
	}
}
