package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"bowout/agent"
	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/ops/drive"
)

// drawOperator schedules what an operator does during the run.
func (w *world) drawOperator() {
	if w.chance(0.25) {
		w.after(w.between(1, 25), w.runDrainCommand)
	}
	switch w.rand.IntN(12) {
	case 0:
		w.after(w.between(0, 20), func() { w.node.cordon(w) })
	case 1:
		w.after(w.between(2, 35), func() { w.node.uncordon(w) })
	case 2:
		w.after(w.between(0, 35), func() { w.node.hold(w) })
	case 3:
		w.after(w.between(2, 35), func() { w.node.register(w) })
	case 4:
		w.after(w.between(2, 35), func() { w.runRestoreCommand(false) })
	case 5:
		w.after(w.between(0, 35), func() { w.node.setLabel(w) })
	case 6:
		at := w.between(2, 30)
		w.after(at, func() { w.node.removeLabel(w) })
		w.after(at+w.between(0, 5), func() { w.node.setLabel(w) })
	}
	if len(w.budgets) > 0 && w.chance(0.15) {
		w.after(w.between(2, 35), func() { w.deleteBudget(w.budgets[0]) })
	}
}

// runDrainCommand runs the engine of `bowout drain` beside the agent.
func (w *world) runDrainCommand() {
	timeout := w.between(2, 20)
	drain := cause.ManualDrain{Deadline: time.Now().Add(timeout), Daemons: !w.api.kubelet && w.chance(0.3), Force: w.chance(0.5)}
	w.logf("bowout drain %+v", drain)
	p, ctx := w.newProcess("command")
	p.manual = &drain
	ctx, cancel := context.WithTimeout(ctx, timeout)
	w.commands++
	w.history.manual = true
	policy := w.options.Policy
	policy.Handover = 0 // the command runs on another machine
	command := agent.Command{Options: engine.Options{Policy: policy, Manual: &drain}, Cluster: p, Reporter: p}
	go func() {
		defer cancel()
		_, err := drive.Drain(ctx, command, nil)
		w.submit("exit", func() {
			w.logf("bowout drain ended: %v", err)
			w.commands--
			w.seen[map[bool]string{true: "manual drain done", false: "manual drain undone"}[err == nil]] = true
			p.kill()
		})
	}()
}

// runRestoreCommand runs the engine of `bowout restore`. Unless it is forced, it may refuse or fail.
func (w *world) runRestoreCommand(force bool) {
	w.logf("bowout restore, force %t", force)
	p, ctx := w.newProcess("restore")
	p.restore = true
	w.commands++
	w.history.operatorInterfered = true
	go func() {
		restored, err := drive.Restore(ctx, p, func(node *model.Node) (model.Marks, error) {
			return model.Restore(node, force, time.Now())
		})
		w.submit("restore exit", func() {
			w.logf("bowout restore ended: %v", err)
			w.commands--
			w.see("bowout restore", restored.Changed)
			if force && err != nil {
				w.fail(5, "bowout restore failed: %v", err)
			}
			p.kill()
		})
	}()
}

// restoreManualDrain is the only help that a node may need: a manual drain stands until it is restored.
func (w *world) restoreManualDrain() {
	record, _ := model.ParseRecord(w.node.Marks.Record)
	if record != nil && slices.ContainsFunc(record.Causes, func(c model.Cause) bool { return c.Done }) {
		w.runRestoreCommand(true)
	}
}

func (p *process) Node(ctx context.Context) (*model.Node, error) {
	node := request(ctx, p, "node", nil, func() *model.Node { return new(p.w.node.Node) },
		func(pass.AnswerKind) *model.Node { return nil })
	if node == nil {
		return nil, errors.New("no answer")
	}
	return node, nil
}

// Pods completes drive.Restorer. Only the wait after a restore calls it, and the model skips that.
func (p *process) Pods(context.Context) ([]*model.Pod, error) { return nil, errors.ErrUnsupported }
