package cleanup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops/drive"
	"bowout/agent/problem"
	"bowout/systemd"
)

// RestoreEarlierDrain puts back into service a node that was drained for a shutdown and came
// back with dry-run on. Without this, to turn dry-run on and reboot would leave it cordoned.
func RestoreEarlierDrain(ctx context.Context, cluster drive.Restorer, bootID string, log *logrus.Logger) {
	afterBoot := func(n *model.Node) (model.Marks, error) {
		marks, wait := model.AfterBoot(n, bootID, time.Now())
		if wait || marks != n.Marks && (systemd.System{}).GoingDown(ctx) {
			return marks, errors.New("the host is going down, or its kubelet has not reported Ready in this boot")
		}
		return marks, nil
	}
	leftAlone := log.WithField("code", string(problem.OutOfService))
	for pause, warned := 250*time.Millisecond, false; ; pause = min(2*pause, 5*time.Second) {
		restored, err := drive.Restore(ctx, cluster, afterBoot)
		switch {
		case err == nil && (restored.TaintLeft || needsAgent(restored.Node)):
			leftAlone.Warnf("node %s has marks from before dry-run was on, which only an agent without it ends; bowout restore takes them off", restored.Node.Name)
			return
		case err == nil && restored.Changed:
			log.Infof("took the marks of an earlier drain off node %s", restored.Node.Name)
			return
		case err == nil, kube.CodeOf(err) == problem.NodeMissing:
			return
		case restored.Record != nil && !warned && ctx.Err() == nil:
			warned = true
			leftAlone.Infof("node %s has the marks of an earlier drain, which come off as soon as they can: %v", restored.Node.Name, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// needsAgent reports whether a Node has a cause or a turn that no command is there to end.
func needsAgent(n *model.Node) bool {
	record, _ := model.ParseRecord(n.Marks.Record) // The engine tells of one that cannot be read.
	byAgent := func(c model.Cause) bool { return model.TraitsOf(c.Kind).Writer == model.ByAgent }
	return n.Turn.Turn != "" || record != nil && slices.ContainsFunc(record.Causes, byAgent)
}
